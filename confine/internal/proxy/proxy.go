// Package proxy is a sandbox's only way to the network: an HTTP proxy that
// lets granted destinations through, and endpoints that add a credential.
package proxy

import (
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
	serve(ctx, listener, func(w http.ResponseWriter, r *http.Request) {
		if p.Secret != "" && !equal(r.Header.Get("Proxy-Authorization"), basic(User, p.Secret)) {
			w.Header().Set("Proxy-Authenticate", `Basic realm="taskr"`)
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if r.Method == http.MethodConnect {
			p.connect(ctx, w, r)
			return
		}
		port, absolute := map[string]string{"http": "80", "https": "443"}[r.URL.Scheme]
		if !absolute {
			http.Error(w, "taskr: this is a proxy; ask for an absolute URL", http.StatusBadRequest)
			return
		}
		if r.URL.Port() != "" {
			port = r.URL.Port()
		}
		way, err := p.plan(r.Context(), r.URL.Scheme, net.JoinHostPort(r.URL.Hostname(), port))
		if err != nil {
			fail(w, r, err)
			return
		}
		forward.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), routeKey{}, way)))
	})
}

func (p *Proxy) connect(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	way, err := p.plan(ctx, "https", r.Host)
	var server net.Conn
	if err == nil {
		server, err = p.open(ctx, way)
	}
	if err != nil {
		fail(w, r, err)
		return
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		server.Close()
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	_, _ = io.CopyN(server, buffered, int64(buffered.Reader.Buffered()))
	defer client.Close()
	if limited, ok := client.(*limitedConn); ok {
		join(ctx, limited.TCPConn, server)
	}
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

func serve(ctx context.Context, listener net.Listener, handler http.HandlerFunc) {
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: MaxHeaderBytes, ReadHeaderTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: log.New(io.Discard, "", 0),
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	_ = server.Serve(limit(listener))
}
