package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const dialTimeout = 30 * time.Second

// Network is the host's way out. Tests replace it.
type Network struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	// Parent returns the user's own proxy for a destination, or nil.
	Parent func(*url.URL) (*url.URL, error)
}

// HostNetwork returns the machine's resolver and dialer.
func HostNetwork(parent func(*url.URL) (*url.URL, error)) Network {
	dialer := &net.Dialer{Timeout: dialTimeout}
	return Network{
		Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		Dial:   dialer.DialContext,
		Parent: parent,
	}
}

// A refusalError is a destination that the rules do not allow.
type refusalError struct{ target string }

func (e *refusalError) Error() string { return "taskr: " + e.target + " is not granted" }

// A route is a checked way to a destination.
type route struct {
	target string // HOST:PORT
	// parent is the user's proxy. Without one, addresses are dialled. They are
	// the ones that were checked, so a second lookup cannot change them.
	parent    *url.URL
	addresses []netip.AddrPort
	// isOwn says that the addresses are on the sandbox's loopback, and only its own listeners count.
	isOwn bool
}

// findRoute checks a destination against the rules.
//
// A name is resolved only after a rule has matched it, so that lookups cannot
// carry data out. A wildcard reaches only public addresses: any other needs a
// rule that gives the host or that address exactly.
func (p *Proxy) findRoute(ctx context.Context, scheme, address string) (route, error) {
	host, port, err := parseDestination(address)
	if err != nil {
		return route{}, err
	}
	target := net.JoinHostPort(host, strconv.Itoa(port))
	if own := loopbackAddresses(host, port); own != nil && p.DialOwn != nil && !p.anyRuleNames(host, port) {
		return route{target: target, addresses: own, isOwn: true}, nil
	}
	if !p.anyRuleCovers(host, port) {
		return route{}, p.refuse(target)
	}
	parent, err := p.Network.Parent(&url.URL{Scheme: scheme, Host: target})
	if err != nil {
		return route{}, fmt.Errorf("taskr: choose your proxy for %s: %w", target, err)
	}
	ips, err := p.resolve(ctx, host)
	// Behind a parent proxy, outside names often resolve only there.
	if err != nil && parent == nil {
		return route{}, err
	}
	checked := route{target: target, parent: parent}
	for _, ip := range ips {
		ip = ip.Unmap()
		allowed := isPublic(ip) || p.anyRuleNames(host, port) || p.anyRuleNames(ip.String(), port)
		if !allowed {
			return route{}, p.refuse(target)
		}
		checked.addresses = append(checked.addresses, netip.AddrPortFrom(ip, uint16(port)))
	}
	return checked, nil
}

// parseDestination splits HOST:PORT, and makes the host canonical.
func parseDestination(address string) (host string, port int, err error) {
	errMalformed := errors.New("taskr: malformed destination")
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, errMalformed
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return "", 0, errMalformed
	}
	host = canonicalHost(host)
	if !isAddress(host) && !isHostName(host) {
		return "", 0, errMalformed
	}
	return host, int(number), nil
}

func (p *Proxy) anyRuleCovers(host string, port int) bool {
	return slices.ContainsFunc(p.Rules, func(rule Rule) bool { return rule.covers(host, port) })
}

func (p *Proxy) anyRuleNames(host string, port int) bool {
	return slices.ContainsFunc(p.Rules, func(rule Rule) bool { return rule.names(host, port) })
}

func (p *Proxy) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip}, nil
	}
	return p.Network.Resolve(ctx, host)
}

func (p *Proxy) refuse(target string) error {
	p.Refused(target)
	return &refusalError{target: target}
}

// dialRoute connects through the parent proxy, or to the first address that answers.
func (p *Proxy) dialRoute(ctx context.Context, r route) (net.Conn, error) {
	if r.parent != nil {
		return p.dialThroughParent(ctx, r.parent, r.target)
	}
	if r.isOwn {
		conn, err := p.DialOwn(ctx, r.addresses)
		if err != nil {
			return nil, p.refuse(r.target)
		}
		return conn, nil
	}
	lastErr := errors.New("no address")
	for i, address := range r.addresses {
		// The more addresses remain, the less time each gets, down to a tenth.
		shares := min(len(r.addresses)-i, 10)
		attempt, cancel := context.WithTimeout(ctx, dialTimeout/time.Duration(shares))
		conn, err := p.Network.Dial(attempt, "tcp", address.String())
		cancel()
		if err == nil {
			return conn, nil
		}
		lastErr = err
	}
	return nil, lastErr
}

func (p *Proxy) dialThroughParent(ctx context.Context, parent *url.URL, target string) (net.Conn, error) {
	if parent.Scheme == "socks5" || parent.Scheme == "socks5h" {
		return p.dialThroughSOCKS(ctx, parent, target)
	}
	if !isHTTP(parent) {
		return nil, fmt.Errorf("taskr: cannot chain through a %s proxy; set HTTPS_PROXY to an HTTP or SOCKS5 one", parent.Scheme)
	}
	port := cmp.Or(parent.Port(), defaultPort(parent.Scheme))
	conn, err := p.Network.Dial(ctx, "tcp", net.JoinHostPort(parent.Hostname(), port))
	if err != nil {
		return nil, fmt.Errorf("taskr: connect to your proxy: %w", err)
	}
	if parent.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: parent.Hostname()})
	}
	tunnel, err := requestTunnel(conn, parent.User, target)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return tunnel, nil
}

// requestTunnel sends CONNECT to a proxy. The login may be nil.
func requestTunnel(conn net.Conn, login *url.Userinfo, target string) (net.Conn, error) {
	request := &http.Request{
		Method: http.MethodConnect,
		URL:    &url.URL{Opaque: target},
		Host:   target,
		Header: http.Header{},
	}
	if login != nil {
		password, _ := login.Password() // none is the same as an empty one
		request.Header.Set("Proxy-Authorization", basicAuth(login.Username(), password))
	}
	// A deadline fails only on a closed connection, which the next use reports.
	_ = conn.SetDeadline(time.Now().Add(dialTimeout))
	if err := request.Write(conn); err != nil {
		return nil, fmt.Errorf("taskr: ask your proxy for a tunnel: %w", err)
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return nil, fmt.Errorf("taskr: read your proxy's answer: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("taskr: your proxy answered %s", response.Status)
	}
	_ = conn.SetDeadline(time.Time{})
	if reader.Buffered() > 0 {
		return &bufferedConn{Conn: conn, reader: reader}, nil
	}
	return conn, nil
}

// A bufferedConn is a connection whose first bytes are already in a reader's buffer.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c *bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
