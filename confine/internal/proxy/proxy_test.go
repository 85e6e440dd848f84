package proxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
)

func TestOnlyGrantedDestinations(t *testing.T) {
	origin := startOrigin(t, sayReached)
	for _, c := range []struct{ grants, target, history string }{
		{"a.test", "a.test:443", "resolve, 203.0.113.1:443"},
		{"A.test.", "a.TEST.:80", "resolve, 203.0.113.1:80"},
		{"a.test", "a.test:22", "refused"},
		{"a.test", "b.a.test:443", "refused"},
		{"*.a.test", "b.a.test:443", "resolve, 203.0.113.1:443"},
		{"*.a.test", "a.test:443", "refused"},
		{"*.a.test", "evila.test:443", "refused"},
		{"*:443", "inner.test:443", "resolve, refused"},
		{"*:443", "loop.test:443", "resolve, refused"},
		{"*:443", "link.test:443", "resolve, refused"},
		{"*:443", "mapped.test:443", "resolve, refused"},
		{"*:443", "10.0.0.1:443", "refused"},
		{"inner.test", "inner.test:443", "resolve, 10.0.0.1:443"},
		{"*:443 10.0.0.1", "inner.test:443", "resolve, 10.0.0.1:443"},
	} {
		for _, request := range bothWays("GET", c.target, "/") {
			fake := &fakeNetwork{serverAddress: origin}
			proxy := &Proxy{
				Network: fake.network(),
				Rules:   parseRules(t, c.grants),
				Refused: func(string) { fake.record("refused") },
			}
			answer := exchange(t, startServing(t, proxy.Serve), request)
			reached := strings.Contains(answer, "reached")
			shouldReach := !strings.Contains(c.history, "refused")
			if got := fake.history(); got != c.history || reached != shouldReach {
				t.Errorf("%+v: history %q, answer %q", c, got, answer)
			}
		}
	}
}

func TestHangsUpOnAFloodOfRefusals(t *testing.T) {
	fake := &fakeNetwork{serverAddress: startOrigin(t, sayReached)}
	proxy := &Proxy{Network: fake.network(), Rules: parseRules(t, "a.test"), Refused: func(string) {}}
	address := startServing(t, proxy.Serve)

	ungranted := rawRequest("CONNECT", "b.test:443")
	for range maxRefusals {
		expectAnswer(t, address, ungranted, " 403 ")
	}
	if answer := exchange(t, address, ungranted); answer != "" {
		t.Errorf("got %q, want a hangup", answer)
	}
	granted := rawRequest("CONNECT", "a.test:443") + rawRequest("GET", "/")
	expectAnswer(t, address, granted, "reached")
}

func TestParentSecretAndHeaderLimit(t *testing.T) {
	fake := &fakeNetwork{parent: &url.URL{Scheme: "http", Host: "corp.test:3128", User: url.UserPassword("me", "pw")}}
	fake.serverAddress = startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		loggedIn := r.Header.Get("Proxy-Authorization") == basicAuth("me", "pw")
		fake.record(fmt.Sprintf("%s %s login=%t", r.Method, r.Host, loggedIn))
	})
	proxy := &Proxy{Network: fake.network(), Rules: parseRules(t, "a.test"), Secret: "s"}
	address := startServing(t, proxy.Serve)
	login := "Proxy-Authorization: " + basicAuth(User, "s")
	tooLong := "http://a.test/" + strings.Repeat("x", MaxHeaderBytes+5000)

	expectAnswer(t, address, rawRequest("GET", "http://a.test/"), " 407 ")
	expectAnswer(t, address, rawRequest("GET", "http://a.test/", login), " 200 ")
	expectAnswer(t, address, rawRequest("CONNECT", "a.test:443", login), " 200 ")
	expectAnswer(t, address, rawRequest("GET", tooLong, login), " 431 ")

	const want = "resolve, corp.test:3128, GET a.test login=true, " +
		"resolve, corp.test:3128, CONNECT a.test:443 login=true"
	if got := fake.history(); got != want {
		t.Errorf("history %q, want %q", got, want)
	}
}

func TestSOCKSParent(t *testing.T) {
	parent := startServing(t, func(_ context.Context, listener net.Listener) {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		greeting := make([]byte, len("\x05\x01\x00"))
		request := make([]byte, len("\x05\x01\x00\x03\x06a.test\x01\xbb"))
		_, _ = io.ReadFull(conn, greeting)
		fmt.Fprint(conn, "\x05\x00")
		_, _ = io.ReadFull(conn, request)
		fmt.Fprintf(conn, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00reached %s", request[5:11])
	})
	fake := &fakeNetwork{serverAddress: parent, parent: &url.URL{Scheme: "socks5h", Host: "corp.test:1080"}}
	proxy := &Proxy{Network: fake.network(), Rules: parseRules(t, "a.test")}
	expectAnswer(t, startServing(t, proxy.Serve), rawRequest("CONNECT", "a.test:443"), "reached a.test")
}

// The loopback is the sandbox's own. Only a grant by name leads to the host's.
func TestLoopbackStaysInside(t *testing.T) {
	for _, c := range []struct{ grants, target, history string }{
		{"*:81", "127.0.0.2:81", "inside [127.0.0.2:81], refused"},
		{"*:81", "[::]:81", "inside [127.0.0.1:81 [::1]:81], refused"},
		{"*:81", "app.localhost:81", "inside [127.0.0.1:81 [::1]:81], refused"},
		{"127.0.0.2:81", "127.0.0.2:81", "127.0.0.2:81"},
	} {
		for _, request := range bothWays("GET", c.target, "/") {
			fake := &fakeNetwork{serverAddress: startOrigin(t, sayReached)}
			proxy := &Proxy{Network: fake.network(), Rules: parseRules(t, c.grants), Refused: func(string) { fake.record("refused") }}
			proxy.DialOwn = func(_ context.Context, addresses []netip.AddrPort) (net.Conn, error) {
				fake.record(fmt.Sprint("inside ", addresses))
				return nil, net.ErrClosed
			}
			exchange(t, startServing(t, proxy.Serve), request)
			if got := fake.history(); got != c.history {
				t.Errorf("%+v: history %q", c, got)
			}
		}
	}
}

// newRegistry returns an endpoint for a path of up.test, whose secret is "fake".
func newRegistry(fake *fakeNetwork, path, authorization string) *Endpoint {
	return &Endpoint{
		Network:  fake.network(),
		Upstream: &url.URL{Scheme: "http", Host: "up.test", Path: path},
		Header:   "Authorization",
		Value:    authorization,
		Secret:   "fake",
		Registry: true,
	}
}

func TestEndpointKeepsItsCredential(t *testing.T) {
	// The upstream quotes the credential in a header and in its body, and links to itself.
	fake := &fakeNetwork{serverAddress: startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		received := r.Header.Get("Authorization")
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Echo", received)
		fmt.Fprintf(w, "accepted=%t %s http://up.test%s", received == "Bearer real", received, r.URL.Path)
	})}
	address := startServing(t, newRegistry(fake, "/npm", "Bearer real").Serve)

	const key = "X-Api-Key: fake"
	const accepted = "accepted=true Bearer fake"
	for _, c := range []struct{ request, want string }{
		{rawRequest("GET", "/npm/a", key), fmt.Sprintf("%s http://%s/npm/a", accepted, address)},
		{rawRequest("GET", "/fake/npm/a"), accepted},
		{rawRequest("GET", "/npm/a"), " 401 "},
		{rawRequest("PUT", "/npm/a", key), " 403 "},
		{rawRequest("GET", "/other", key), " 403 "},
		{rawRequest("GET", "/npm/../other", key), " 403 "},
		{rawRequest("GET", "http://elsewhere.test/npm/a", key), accepted},
	} {
		answer := expectAnswer(t, address, c.request, c.want)
		if strings.Contains(answer, "real") {
			t.Errorf("%q revealed the credential: %q", c.request, answer)
		}
	}
	if history := fake.history(); strings.Contains(history, "elsewhere") {
		t.Errorf("the credential went to another host: %s", history)
	}
}

func TestRegistriesAtTheirOwnAddresses(t *testing.T) {
	// In upper case the credential escapes redaction, so the test can see which was sent.
	fake := &fakeNetwork{serverAddress: startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "reached %s as %q", r.Host, strings.ToUpper(r.Header.Get("Authorization")))
	})}
	registries, err := NewRegistries([]*Endpoint{
		newRegistry(fake, "/npm", "outer"),
		newRegistry(fake, "/npm/acme/", "inner"),
	})
	check(t, err)
	for _, endpoint := range registries.endpoints {
		endpoint.NPM = true
	}
	noGrants := &Proxy{Network: fake.network(), Registries: registries, Refused: func(string) {}}
	withGrants := &Proxy{Network: fake.network(), Registries: registries, Rules: parseRules(t, "*.test *:81")}
	withSecret := &Proxy{Network: fake.network(), Registries: registries, Secret: "s"}

	for _, c := range []struct {
		proxy                    *Proxy
		method, host, path, want string
	}{
		{noGrants, "GET", "up.test:80", "/npm/a", `reached up.test as "OUTER"`},
		{noGrants, "GET", "UP.test.:80", "/npm/acme/a", `reached up.test as "INNER"`},
		{noGrants, "PUT", "up.test:80", "/npm/a", "read-only"},
		{noGrants, "GET", "up.test:80", "/npm/../other", "not granted"},
		{noGrants, "GET", "up.test:81", "/npm/a", "not granted"},
		{noGrants, "GET", "up.test:80", "/projects/7/@acme/lib/-/@acme/lib-1.0.0.tgz", `as "INNER"`},
		{noGrants, "GET", "up.test:80", "/npm/lib/-/lib-1.0.0.tgz", `as "OUTER"`},
		{noGrants, "GET", "up.test:80", "/project/-/archive/project-main.tgz", "not granted"},
		{noGrants, "GET", "up.test:80", "/project/-/archive.tgz", "not granted"},
		{noGrants, "GET", "up.test:80", "/users%3F/lib/-/lib-1.tgz", "not granted"},
		{noGrants, "GET", "up.test:80", "/a/../lib/-/lib-1.tgz", "not granted"},
		{noGrants, "GET", "up.test:80", "/lib/-/lib-1.tgz?path=users", "not granted"},
		{withGrants, "GET", "other.test:80", "/lib/-/lib-1.tgz", `as ""`},
		{withGrants, "GET", "up.test:80", "/npmx", `as ""`},
		{withGrants, "GET", "up.test:81", "/npm/a", `as ""`},
		{withGrants, "GET", "other.test:80", "/npm/a", `as ""`},
		{withSecret, "GET", "up.test:80", "/npm/a", " 407 "},
	} {
		address := startServing(t, c.proxy.Serve)
		for _, request := range bothWays(c.method, c.host, c.path) {
			expectAnswer(t, address, request, c.want)
		}
	}
}

// The answer must arrive while the request's body is still open.
func TestEndpointStreams(t *testing.T) {
	const word = "ping"
	fake := &fakeNetwork{serverAddress: startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		controller := http.NewResponseController(w)
		if err := controller.EnableFullDuplex(); err != nil {
			t.Error(err)
		}
		for {
			if _, err := io.CopyN(w, r.Body, int64(len(word))); err != nil {
				return
			}
			if err := controller.Flush(); err != nil {
				return
			}
		}
	})}
	endpoint := &Endpoint{
		Network:  fake.network(),
		Upstream: &url.URL{Scheme: "http", Host: "up.test"},
		Header:   "X-Api-Key",
		Value:    "real",
		Secret:   "fake",
	}
	neverEnds, writer := io.Pipe()
	defer writer.Close()
	body := io.MultiReader(strings.NewReader(word), neverEnds)

	response, err := http.Post(fmt.Sprintf("http://%s/fake/v1", startServing(t, endpoint.Serve)), "text/plain", body)
	check(t, err)
	defer response.Body.Close()
	echoed := make([]byte, len(word))
	_, err = io.ReadFull(response.Body, echoed)
	check(t, err)
	if string(echoed) != word {
		t.Errorf("got %q, want %q", echoed, word)
	}
}

// A rule without a wildcard covers no host but its own.
func FuzzParseRule(f *testing.F) {
	f.Add("*.example.org:8443", "a.example.org")
	f.Add("example.org", "a.example.org")
	f.Fuzz(func(t *testing.T, text, host string) {
		rule, err := ParseRule(text)
		if err != nil || strings.HasPrefix(rule.host, "*") {
			return
		}
		if host != rule.host && rule.covers(host, rule.ports[0]) {
			t.Fatalf("%q covers %q", text, host)
		}
	})
}
