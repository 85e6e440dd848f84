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

// standIn resolves from a table, and takes every connection to one test server.
type standIn struct {
	server string
	parent *url.URL
	mu     sync.Mutex
	log    []string
}

func (s *standIn) note(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = append(s.log, text)
}

func (s *standIn) network() Network {
	return Network{
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			s.note("resolve")
			ip, ok := map[string]string{"inner": "10.0.0.1", "loop": "127.0.0.1", "link": "fe80::1", "mapped": "::ffff:192.168.0.1"}[strings.Split(host, ".")[0]]
			if !ok {
				ip = "203.0.113.1"
			}
			return []netip.Addr{netip.MustParseAddr(ip)}, nil
		},
		Dial: func(_ context.Context, network, address string) (net.Conn, error) {
			s.note(address)
			return net.Dial(network, s.server)
		},
		Parent: func(*url.URL) (*url.URL, error) { return s.parent, nil },
	}
}

func start(t *testing.T, serve func(context.Context, net.Listener)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go serve(t.Context(), listener)
	return listener.Addr().String()
}

func server(t *testing.T, handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.Listener.Addr().String()
}

func exchange(t *testing.T, address, request string) string {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, strings.ReplaceAll(request, "\n", "\r\n"))
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func rules(t *testing.T, texts string) (parsed []Rule) {
	for _, text := range strings.Fields(texts) {
		rule, err := ParseRule(text)
		if err != nil {
			t.Fatal(err)
		}
		parsed = append(parsed, rule)
	}
	return parsed
}

const get = " HTTP/1.1\nHost: x\nConnection: close\n\n"

func TestOnlyGrantedDestinations(t *testing.T) {
	origin := server(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") })
	for _, c := range []struct{ grants, target, want string }{
		{"a.test", "a.test:443", "resolve 203.0.113.1:443"},
		{"A.test.", "a.TEST.:80", "resolve 203.0.113.1:80"},
		{"a.test", "a.test:22", "refused"},
		{"a.test", "b.a.test:443", "refused"},
		{"*.a.test", "b.a.test:443", "resolve 203.0.113.1:443"},
		{"*.a.test", "a.test:443", "refused"},
		{"*.a.test", "evila.test:443", "refused"},
		{"*:443", "inner.test:443", "resolve refused"},
		{"*:443", "loop.test:443", "resolve refused"},
		{"*:443", "link.test:443", "resolve refused"},
		{"*:443", "mapped.test:443", "resolve refused"},
		{"*:443", "10.0.0.1:443", "refused"},
		{"inner.test", "inner.test:443", "resolve 10.0.0.1:443"},
		{"*:443 10.0.0.1", "inner.test:443", "resolve 10.0.0.1:443"},
	} {
		for _, request := range []string{"GET http://%s/" + get, "CONNECT %s" + get + "GET /" + get} {
			s := &standIn{server: origin}
			p := &Proxy{Network: s.network(), Rules: rules(t, c.grants), Refused: func(string) { s.note("refused") }}
			answer := exchange(t, start(t, p.Serve), fmt.Sprintf(request, c.target))
			if got := strings.Join(s.log, " "); got != c.want || strings.Contains(answer, "reached") == strings.Contains(c.want, "refused") {
				t.Errorf("%+v: %q, answer %q", c, got, answer)
			}
		}
	}
}

func TestHangsUpOnAFloodOfRefusals(t *testing.T) {
	s := &standIn{server: server(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") })}
	address := start(t, (&Proxy{Network: s.network(), Rules: rules(t, "a.test"), Refused: func(string) {}}).Serve)
	for i := range maxRefusals + 1 {
		if answer := exchange(t, address, "CONNECT b.test:443"+get); strings.Contains(answer, " 403 ") != (i < maxRefusals) {
			t.Fatalf("request %d: %q", i, answer)
		}
	}
	if answer := exchange(t, address, "CONNECT a.test:443"+get+"GET /"+get); !strings.Contains(answer, "reached") {
		t.Errorf("a granted host: %q", answer)
	}
}

func TestParentSecretAndHeaderLimit(t *testing.T) {
	s := &standIn{parent: &url.URL{Scheme: "http", Host: "corp.test:3128", User: url.UserPassword("me", "pw")}}
	s.server = server(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		s.note(fmt.Sprint(r.Method, " ", r.Host, " ", r.Header.Get("Proxy-Authorization") == basic("me", "pw")))
	})
	address := start(t, (&Proxy{Network: s.network(), Rules: rules(t, "a.test"), Secret: "s"}).Serve)
	signed := strings.Replace(get, "Host", "Proxy-Authorization: "+basic(User, "s")+"\nHost", 1)
	for _, c := range [][2]string{
		{"GET http://a.test/" + get, " 407 "}, {"GET http://a.test/" + signed, " 200 "}, {"CONNECT a.test:443" + signed, " 200 "},
		{"GET http://a.test/" + strings.Repeat("x", MaxHeaderBytes+5000) + signed, " 431 "},
	} {
		if answer := exchange(t, address, c[0]); !strings.Contains(answer, c[1]) {
			t.Errorf("%.40q: %q", c[0], answer)
		}
	}
	if got := strings.Join(s.log, ","); got != "resolve,corp.test:3128,GET a.test true,resolve,corp.test:3128,CONNECT a.test:443 true" {
		t.Error(got)
	}
}

func TestEndpointKeepsItsCredential(t *testing.T) {
	s := &standIn{server: server(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer real", " ", r.Header.Get("Authorization"), " http://up.test", r.URL.Path)
	})}
	e := &Endpoint{Network: s.network(), Upstream: &url.URL{Scheme: "http", Host: "up.test", Path: "/npm"}, Header: "Authorization", Value: "Bearer real", Secret: "fake", Registry: true}
	address := start(t, e.Serve)
	signed := strings.Replace(get, "Host", "X-Api-Key: fake\nHost", 1)
	for request, want := range map[string]string{
		"GET /npm/a" + signed: "true Bearer fake http://" + address + "/npm/a", "GET /fake/npm/a" + get: "true Bearer fake", "GET /npm/a" + get: " 401 ",
		"PUT /npm/a" + signed: " 403 ", "GET /other" + signed: " 403 ", "GET /npm/../other" + signed: " 403 ",
		"GET http://elsewhere.test/npm/a" + signed: "true Bearer fake",
	} {
		if answer := exchange(t, address, request); !strings.Contains(answer, want) || strings.Contains(answer, "real") {
			t.Errorf("%q: %q", request, answer)
		}
	}
	if strings.Contains(strings.Join(s.log, " "), "elsewhere") {
		t.Error(s.log)
	}
}

func TestRegistriesAtTheirOwnAddresses(t *testing.T) {
	s := &standIn{server: server(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "reached %s as %q", r.Host, strings.ToUpper(r.Header.Get("Authorization")))
	})}
	endpoint := func(path, token string) *Endpoint {
		return &Endpoint{Network: s.network(), Upstream: &url.URL{Scheme: "http", Host: "up.test", Path: path}, Header: "Authorization", Value: token, Secret: "fake", Registry: true}
	}
	registries, _, err := NewRegistries([]*Endpoint{endpoint("/npm", "outer"), endpoint("/npm/acme/", "inner")})
	if err != nil {
		t.Fatal(err)
	}
	closed := start(t, (&Proxy{Network: s.network(), Registries: registries, Refused: func(string) {}}).Serve)
	open := start(t, (&Proxy{Network: s.network(), Registries: registries, Rules: rules(t, "*.test *:81")}).Serve)
	locked := start(t, (&Proxy{Network: s.network(), Registries: registries, Secret: "s"}).Serve)
	for _, c := range []struct{ proxy, method, host, path, want string }{
		{closed, "GET", "up.test:80", "/npm/a", `reached up.test as "OUTER"`},
		{closed, "GET", "UP.test.:80", "/npm/acme/a", `reached up.test as "INNER"`},
		{closed, "PUT", "up.test:80", "/npm/a", "read-only"},
		{closed, "GET", "up.test:80", "/npm/../other", "not granted"},
		{closed, "GET", "up.test:81", "/npm/a", "not granted"},
		{open, "GET", "up.test:80", "/npmx", `as ""`},
		{open, "GET", "up.test:81", "/npm/a", `as ""`},
		{open, "GET", "other.test:80", "/npm/a", `as ""`},
		{locked, "GET", "up.test:80", "/npm/a", " 407 "},
	} {
		for _, request := range []string{c.method + " http://" + c.host + c.path + get, "CONNECT " + c.host + get + c.method + " " + c.path + get} {
			if answer := exchange(t, c.proxy, request); !strings.Contains(answer, c.want) {
				t.Errorf("%q: %q", request, answer)
			}
		}
	}
}

func TestEndpointStreams(t *testing.T) {
	s := &standIn{server: server(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		for word := make([]byte, 4); ; _ = http.NewResponseController(w).Flush() {
			if _, err := io.ReadFull(r.Body, word); err != nil {
				return
			}
			_, _ = w.Write(word)
		}
	})}
	e := &Endpoint{Network: s.network(), Upstream: &url.URL{Scheme: "http", Host: "up.test"}, Header: "X-Api-Key", Value: "real", Secret: "fake"}
	reader, writer := io.Pipe()
	defer writer.Close()
	go func() { _, _ = io.WriteString(writer, "ping") }()
	response, err := http.Post("http://"+start(t, e.Serve)+"/fake/v1", "text/plain", reader)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	word := make([]byte, 4)
	if _, err := io.ReadFull(response.Body, word); string(word) != "ping" {
		t.Fatal(string(word), err)
	}
}

func FuzzParseRule(f *testing.F) {
	f.Add("*.example.org:8443", "a.example.org")
	f.Fuzz(func(t *testing.T, text, host string) {
		if rule, err := ParseRule(text); err == nil && !strings.HasPrefix(rule.host, "*") && host != rule.host && rule.covers(host, rule.ports[0]) {
			t.Fatalf("%q covers %q", text, host)
		}
	})
}
