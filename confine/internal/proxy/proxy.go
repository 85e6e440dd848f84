// Package proxy is a sandbox's only way to the network: an HTTP proxy that
// lets granted destinations through, and endpoints that add a credential.
package proxy

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
)

// User is the name that goes with a proxy's secret.
const User = "taskr"

// Proxy serves HTTP and CONNECT requests.
type Proxy struct {
	Network Network
	Rules   []Rule
	// Registries are reached without a rule.
	Registries Registries
	// DialOwn, if set, connects to one of the sandbox's own listeners, which need no rule.
	DialOwn func(ctx context.Context, addresses []netip.AddrPort) (net.Conn, error)
	// Secret, if set, is the password that every request must give.
	Secret string
	// Refused is told the HOST:PORT of each destination that the rules do not allow.
	Refused func(target string)
}

// A proxyServer is a Proxy at work on one listener.
type proxyServer struct {
	proxy      *Proxy
	forward    *httputil.ReverseProxy
	registries map[*Endpoint]http.HandlerFunc
	flood      floodDetector
}

// Serve answers requests until ctx ends.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) {
	transport := p.routedTransport()
	defer transport.CloseIdleConnections()
	s := &proxyServer{
		proxy:      p,
		forward:    newReverseProxy(transport, func(*httputil.ProxyRequest) {}),
		registries: map[*Endpoint]http.HandlerFunc{},
	}
	for _, endpoint := range p.Registries.endpoints {
		s.registries[endpoint] = endpoint.handler(ctx, "")
	}
	serve(ctx, listener, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !p.isAuthorized(r):
			w.Header().Set("Proxy-Authenticate", `Basic realm="taskr"`)
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method == http.MethodConnect:
			s.connect(ctx, w, r)
		default:
			s.relay(w, r)
		}
	})
}

func (p *Proxy) isAuthorized(r *http.Request) bool {
	return p.Secret == "" || secretsEqual(r.Header.Get("Proxy-Authorization"), basicAuth(User, p.Secret))
}

// routeKey is the context key under which relay hands a request's route to the transport.
type routeKey struct{}

// routeOf returns a request's route. Without one it returns a route that leads nowhere.
func routeOf(ctx context.Context) route {
	if checked, ok := ctx.Value(routeKey{}).(route); ok {
		return checked
	}
	return route{}
}

// routedTransport returns a transport that connects only along the route in a
// request's context, whatever the request's URL says.
func (p *Proxy) routedTransport() *http.Transport {
	transport := newTransport()
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return routeOf(r.Context()).parent, nil }
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		checked := routeOf(ctx)
		if checked.parent != nil {
			return p.Network.Dial(ctx, network, address) // the address is the parent's
		}
		return p.dialRoute(ctx, checked)
	}
	return transport
}

// relay forwards a request for an absolute URL.
func (s *proxyServer) relay(w http.ResponseWriter, r *http.Request) {
	if !isHTTP(r.URL) {
		http.Error(w, "taskr: this is a proxy; ask for an absolute URL", http.StatusBadRequest)
		return
	}
	if endpoint := s.proxy.Registries.endpointFor(r.URL); endpoint != nil {
		s.registries[endpoint](w, r)
		return
	}
	checked, err := s.proxy.findRoute(r.Context(), r.URL.Scheme, destination(r.URL))
	if err != nil {
		writeError(w, err)
		return
	}
	routed := context.WithValue(r.Context(), routeKey{}, checked)
	s.forward.ServeHTTP(w, r.WithContext(routed))
}

// connect answers a CONNECT request.
func (s *proxyServer) connect(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	registries := s.proxy.Registries
	if origin := registries.upstreamAt(r.Host); origin != nil {
		withTunnel(w, func(client *net.TCPConn, buffered *bufio.Reader) {
			registries.serveTunnel(ctx, &bufferedConn{Conn: client, reader: buffered}, origin, s.relay)
		})
		return
	}
	server, err := s.dialTarget(ctx, r.Host)
	if err != nil {
		flooded := s.flood.recordFailure()
		if flooded {
			panic(http.ErrAbortHandler) // net/http's way to hang up
		}
		writeError(w, err)
		return
	}
	defer server.Close()
	withTunnel(w, func(client *net.TCPConn, buffered *bufio.Reader) {
		// Pass on what the client sent ahead. If that fails, so does join.
		_, _ = io.CopyN(server, buffered, int64(buffered.Buffered()))
		join(ctx, client, server)
	})
}

func (s *proxyServer) dialTarget(ctx context.Context, target string) (net.Conn, error) {
	checked, err := s.proxy.findRoute(ctx, "https", target)
	if err != nil {
		return nil, err
	}
	return s.proxy.dialRoute(ctx, checked)
}

// withTunnel accepts a CONNECT request, and closes the tunnel when use returns.
// The reader holds what the client has sent beyond its request.
func withTunnel(w http.ResponseWriter, use func(client *net.TCPConn, buffered *bufio.Reader)) {
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	if limited, ok := client.(*limitedConn); ok {
		use(limited.TCPConn, buffered.Reader)
	}
}
