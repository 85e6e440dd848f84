package main

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// serve is the script command `serve VARIABLE model|DIR [tls]`. It starts a
// mock of a model or a server of files, and puts its host and port in the
// variable. The script and the server talk through files in $WORK:
//
//	requests  gets a line for each request
//	routes    gets a line for each request to a model: its address, keys, X-Team header and model
//	status    while it holds a number, that is the server's answer
//	command   is what the model wants to have run
//	reply     is what it says after that, if not "done"
//	hold      while it holds a word, the model does not answer a tool's result
//
// With tls it stands for a remote host: its address is not in NO_PROXY, and
// its certificate and key are $WORK/ca.pem and $WORK/ca.key.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	m := &mock{work: ts.Getenv("WORK")}
	if args[1] != "model" {
		m.root = ts.MkAbs(args[1])
	}
	var err error
	m.requests, err = os.OpenFile(filepath.Join(m.work, "requests"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	ts.Check(err)
	ts.Defer(func() { m.requests.Close() })
	m.routes, err = os.OpenFile(filepath.Join(m.work, "routes"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	ts.Check(err)
	ts.Defer(func() { m.routes.Close() })

	server := httptest.NewUnstartedServer(m)
	if args[len(args)-1] == "tls" {
		certificate, err := tls.LoadX509KeyPair(filepath.Join(m.work, "ca.pem"), filepath.Join(m.work, "ca.key"))
		ts.Check(err)
		server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
		ts.Check(server.Listener.Close())
		server.Listener, err = net.Listen("tcp", "127.0.0.2:0")
		ts.Check(err)
		server.StartTLS()
	} else {
		server.Start()
	}
	ts.Defer(server.Close)
	ts.Setenv(args[0], server.Listener.Addr().String())
}

type mock struct {
	work     string
	root     string // of the files to serve; empty for a model
	requests *os.File
	routes   *os.File
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	key := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key") + r.Header.Get("X-Goog-Api-Key")
	fmt.Fprintf(m.requests, "%s %s key=%s %s\n", r.Method, r.URL.Path, key, body)
	m.noteRoute(r, body)

	if status, err := strconv.Atoi(m.instruction("status")); err == nil {
		// It quotes the key, as vendors do, so that a test sees whether that reaches the sandbox.
		http.Error(w, `{"error":{"message":"refused `+key+`"}}`, status)
		return
	}
	if m.root == "" {
		for m.instruction("hold") != "" && endsWithToolResult(body) && r.Context().Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
		answerAsModel(w, r, body, m.instruction("command"), cmp.Or(m.instruction("reply"), "done"))
		return
	}
	m.serveFile(w, r)
}

// noteRoute records what must be the same with and without taskr.
func (m *mock) noteRoute(r *http.Request, body []byte) {
	if m.root != "" || r.Method != http.MethodPost {
		return
	}
	var request struct{ Model string }
	_ = json.Unmarshal(body, &request) // Google's has the model in its path
	line := r.RequestURI
	for _, name := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key", "X-Team"} {
		if value := r.Header.Get(name); value != "" {
			line += fmt.Sprintf(" %s=%s", name, value)
		}
	}
	fmt.Fprintf(m.routes, "%s model=%s\n", line, request.Model)
}

// instruction returns the text of a file in $WORK, or "" if the script has not written it.
func (m *mock) instruction(name string) string {
	text, err := os.ReadFile(filepath.Join(m.work, name))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(text))
}

// serveFile answers for a directory with its index.json, as a package registry
// does. The word HOST in there becomes the server's address.
func (m *mock) serveFile(w http.ResponseWriter, r *http.Request) {
	document, err := os.ReadFile(filepath.Join(m.root, r.URL.Path, "index.json"))
	if err != nil {
		http.FileServer(http.Dir(m.root)).ServeHTTP(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, strings.ReplaceAll(string(document), "HOST", r.Host))
}
