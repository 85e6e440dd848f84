// Package proxy is a sandbox's only way to the network: an HTTP proxy that
// lets granted destinations through, and endpoints that add a credential.
package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"
)

// Limits of one listener. Further connections wait.
const (
	MaxHeaderBytes = 64 << 10
	MaxConnections = 512
)

// User is the name that goes with a proxy's secret.
const User = "taskr"

// Proxy serves HTTP and CONNECT requests.
type Proxy struct {
	Network
	Rules []Rule
	// Registries need no rule.
	Registries Registries
	// Secret, if set, is the password that every request must give.
	Secret  string
	Refused func(target string)
}

type routeKey struct{}

// Serve answers requests until ctx ends.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) {
	transport := newTransport()
	defer transport.CloseIdleConnections()
	routeOf := func(ctx context.Context) route { r, _ := ctx.Value(routeKey{}).(route); return r }
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return routeOf(r.Context()).parent, nil }
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if r := routeOf(ctx); r.parent == nil {
			return p.open(ctx, r)
		}
		return p.Dial(ctx, network, address)
	}
	forward := reverseProxy(transport, func(*httputil.ProxyRequest) {})
	var failed flood
	var registries []http.HandlerFunc
	for _, e := range p.Registries.endpoints {
		registries = append(registries, e.handler(ctx, ""))
	}
	relay := func(w http.ResponseWriter, r *http.Request) {
		if defaultPort(r.URL.Scheme) == "" {
			http.Error(w, "taskr: this is a proxy; ask for an absolute URL", http.StatusBadRequest)
		} else if i := p.Registries.holding(r.URL); i >= 0 {
			registries[i](w, r)
		} else if way, err := p.plan(r.Context(), r.URL.Scheme, destination(r.URL)); err != nil {
			fail(w, r, err)
		} else {
			forward.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), routeKey{}, way)))
		}
	}
	serve(ctx, listener, func(w http.ResponseWriter, r *http.Request) {
		if p.Secret != "" && !equal(r.Header.Get("Proxy-Authorization"), basic(User, p.Secret)) {
			w.Header().Set("Proxy-Authenticate", `Basic realm="taskr"`)
			w.WriteHeader(http.StatusProxyAuthRequired)
		} else if r.Method != http.MethodConnect {
			relay(w, r)
		} else if origin := p.Registries.at(r.Host); origin != nil {
			establish(w, func(client *net.TCPConn, ahead *bufio.Reader) {
				p.Registries.answer(ctx, &greeted{client, ahead}, origin, relay)
			})
		} else {
			p.connect(ctx, w, r, &failed)
		}
	})
}

func (p *Proxy) connect(ctx context.Context, w http.ResponseWriter, r *http.Request, failed *flood) {
	way, err := p.plan(ctx, "https", r.Host)
	var server net.Conn
	if err == nil {
		server, err = p.open(ctx, way)
	}
	if err != nil {
		if failed.add() {
			panic(http.ErrAbortHandler) // net/http's way to hang up
		}
		fail(w, r, err)
		return
	}
	defer server.Close()
	establish(w, func(client *net.TCPConn, ahead *bufio.Reader) {
		_, _ = io.CopyN(server, ahead, int64(ahead.Buffered()))
		join(ctx, client, server)
	})
}

// establish grants a CONNECT request, and closes the tunnel when use returns.
func establish(w http.ResponseWriter, use func(client *net.TCPConn, ahead *bufio.Reader)) {
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	if limited, ok := client.(*limitedConn); ok {
		use(limited.TCPConn, buffered.Reader)
	}
}

func defaultPort(scheme string) string {
	return map[string]string{"http": "80", "https": "443"}[scheme]
}

func destination(u *url.URL) string {
	return net.JoinHostPort(canonical(u.Hostname()), cmp.Or(u.Port(), defaultPort(u.Scheme)))
}

func fail(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if _, refused := errors.AsType[*refusal](err); refused {
		status = http.StatusForbidden
	}
	http.Error(w, err.Error(), status)
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func newTransport() *http.Transport {
	return &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 32, TLSHandshakeTimeout: dialTimeout, ForceAttemptHTTP2: true}
}

func reverseProxy(transport *http.Transport, rewrite func(*httputil.ProxyRequest)) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Transport: transport, Rewrite: rewrite, ErrorHandler: fail,
		ErrorLog: log.New(io.Discard, "", 0), BufferPool: buffers{},
	}
}

func newServer(ctx context.Context, handler http.HandlerFunc) *http.Server {
	return &http.Server{
		Handler: handler, MaxHeaderBytes: MaxHeaderBytes, ReadHeaderTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: log.New(io.Discard, "", 0),
	}
}

func serve(ctx context.Context, listener net.Listener, handler http.HandlerFunc) {
	server := newServer(ctx, handler)
	defer context.AfterFunc(ctx, func() { server.Close() })()
	_ = server.Serve(limit(listener))
}
