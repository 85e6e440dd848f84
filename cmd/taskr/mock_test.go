package main

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// serve VARIABLE model|DIR [tls] starts a server, and puts its host and port in the
// variable. It logs each request to $WORK/requests. While $WORK/status holds a
// number, that is its answer. The model always has $WORK/command run.
// With tls it stands for a remote host: its address is not in NO_PROXY, and its
// certificate and key are $WORK/ca.pem and $WORK/ca.key.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	work, dir := ts.Getenv("WORK"), ts.MkAbs(args[1])
	log, err := os.OpenFile(work+"/requests", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	ts.Check(err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		key := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key") + r.Header.Get("X-Goog-Api-Key")
		fmt.Fprintf(log, "%s %s key=%s %s\n", r.Method, r.URL.Path, key, body)
		forced, _ := os.ReadFile(work + "/status")
		command, _ := os.ReadFile(work + "/command")
		if status, err := strconv.Atoi(strings.TrimSpace(string(forced))); err == nil {
			http.Error(w, `{"error":{"message":"refused `+key+`"}}`, status)
		} else if args[1] == "model" {
			answerAsModel(w, r, body, strings.TrimSpace(string(command)))
		} else if document, err := os.ReadFile(dir + r.URL.Path + "/index.json"); err == nil {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, strings.ReplaceAll(string(document), "HOST", r.Host))
		} else {
			http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
		}
	}))
	if args[len(args)-1] == "tls" {
		certificate, err := tls.LoadX509KeyPair(work+"/ca.pem", work+"/ca.key")
		ts.Check(errors.Join(err, server.Listener.Close()))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
		server.Listener, err = net.Listen("tcp", "127.0.0.2:0")
		ts.Check(err)
		server.StartTLS()
	} else {
		server.Start()
	}
	ts.Defer(func() { server.Close(); log.Close() })
	ts.Setenv(args[0], server.Listener.Addr().String())
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// answerAsModel has one rule: after a tool's result it answers with text, and otherwise with one shell call.
func answerAsModel(w http.ResponseWriter, r *http.Request, body []byte, command string) {
	var request struct{ Tools, Messages, Input, Contents []json.RawMessage }
	_ = json.Unmarshal(body, &request)
	last := ""
	for _, turn := range append(append(request.Messages, request.Input...), request.Contents...) {
		var head struct{ Role, Type string }
		if _ = json.Unmarshal(turn, &head); head.Role == "user" || head.Type == "function_call_output" {
			last = string(turn)
		}
	}
	calls := strings.Contains(string(body), `"tools"`) && !strings.Contains(last, `"tool_result"`) &&
		!strings.Contains(last, `"function_call_output"`) && !strings.Contains(last, `"functionResponse"`)
	w.Header().Set("Content-Type", "text/event-stream")
	event := func(kind, fields string) { fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fields) }
	id := fmt.Sprint("id", len(body))
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"done"}`, "end_turn"
		if tool := "bash"; calls {
			if strings.Contains(string(body), `"name":"Bash"`) {
				tool = "Bash"
			}
			block, stop = `{"type":"tool_use","id":"`+id+`","name":"`+tool+`","input":{}}`, "tool_use"
			delta = `{"type":"input_json_delta","partial_json":` + quote(`{"description":"work","command":`+quote(command)+`}`) + `}`
		}
		event("message_start", `,"message":{"id":"`+id+`","type":"message","role":"assistant","model":"m","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`)
		event("content_block_start", `,"index":0,"content_block":`+block)
		event("content_block_delta", `,"index":0,"delta":`+delta)
		event("content_block_stop", `,"index":0`)
		event("message_delta", `,"delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":1}`)
		event("message_stop", "")
	case strings.HasSuffix(path, "/responses"):
		item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"done"}]}`
		if calls {
			item = `{"type":"function_call","name":"exec_command","call_id":"` + id + `","arguments":` + quote(`{"cmd":`+quote(command)+`}`) + `}`
		}
		event("response.created", `,"response":{"id":"`+id+`"}`)
		event("response.output_item.done", `,"item":`+item)
		event("response.completed", `,"response":{"id":"`+id+`"}`)
	case strings.HasSuffix(path, ":streamGenerateContent"):
		part := `{"text":"done"}`
		if calls {
			part = `{"functionCall":{"name":"run_shell_command","args":{"command":` + quote(command) + `}}}`
		}
		fmt.Fprintf(w, "data: {\"candidates\":[{\"content\":{\"role\":\"model\",\"parts\":[%s]},\"finishReason\":\"STOP\"}]}\n\n", part)
	default:
		http.NotFound(w, r)
	}
}
