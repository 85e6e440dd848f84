package proxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fakeNetwork resolves names from a table, and takes every connection to one
// test server. It records each lookup and each address that is dialled.
type fakeNetwork struct {
	serverAddress string
	parent        *url.URL

	mu     sync.Mutex
	events []string
}

func (f *fakeNetwork) record(event string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, event)
}

func (f *fakeNetwork) history() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.events, ", ")
}

func (f *fakeNetwork) network() Network {
	const publicAddress = "203.0.113.1"
	privateAddresses := map[string]string{
		"inner.test":  "10.0.0.1",
		"loop.test":   "127.0.0.1",
		"link.test":   "fe80::1",
		"mapped.test": "::ffff:192.168.0.1",
	}
	return Network{
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			f.record("resolve")
			ip, isPrivate := privateAddresses[host]
			if !isPrivate {
				ip = publicAddress
			}
			return []netip.Addr{netip.MustParseAddr(ip)}, nil
		},
		Dial: func(_ context.Context, network, address string) (net.Conn, error) {
			f.record(address)
			return net.Dial(network, f.serverAddress)
		},
		Parent: func(*url.URL) (*url.URL, error) { return f.parent, nil },
	}
}

// startServing runs a proxy or an endpoint until the test ends, and returns its address.
func startServing(t *testing.T, serve func(context.Context, net.Listener)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	go serve(t.Context(), listener)
	return listener.Addr().String()
}

// startOrigin runs the server that a fakeNetwork leads to, and returns its address.
func startOrigin(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func sayReached(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }

// rawRequest returns the text of a request after which the server closes the connection.
func rawRequest(method, target string, headers ...string) string {
	lines := []string{fmt.Sprintf("%s %s HTTP/1.1", method, target), "Host: x", "Connection: close"}
	lines = append(lines, headers...)
	return strings.Join(lines, "\r\n") + "\r\n\r\n"
}

// bothWays returns the two texts that send a request through a proxy: with an
// absolute URL, and inside a tunnel.
func bothWays(method, hostPort, path string) []string {
	absolute := fmt.Sprintf("http://%s%s", hostPort, path)
	return []string{
		rawRequest(method, absolute),
		rawRequest("CONNECT", hostPort) + rawRequest(method, path),
	}
}

// exchange sends a text, and returns all that comes back.
func exchange(t *testing.T, address, request string) string {
	conn, err := net.Dial("tcp", address)
	check(t, err)
	defer conn.Close()
	// A server that refuses may hang up at any point. What it has said by then is the answer.
	_, _ = io.WriteString(conn, request)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func expectAnswer(t *testing.T, address, request, wantPart string) (answer string) {
	t.Helper()
	answer = exchange(t, address, request)
	if !strings.Contains(answer, wantPart) {
		t.Errorf("%.200q gave %q, want %q in it", request, answer, wantPart)
	}
	return answer
}

// parseRules reads grants that are separated by spaces.
func parseRules(t *testing.T, grants string) []Rule {
	var rules []Rule
	for _, text := range strings.Fields(grants) {
		rule, err := ParseRule(text)
		check(t, err)
		rules = append(rules, rule)
	}
	return rules
}
