package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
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
	return Network{
		Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		Dial:   (&net.Dialer{Timeout: dialTimeout}).DialContext,
		Parent: parent,
	}
}

// A refusal is a destination that the rules do not allow.
type refusal struct{ target string }

func (r *refusal) Error() string { return "taskr: " + r.target + " is not granted" }

// A route is a checked way to a destination: a parent proxy, or addresses.
type route struct {
	target    string
	parent    *url.URL
	addresses []netip.AddrPort
}

// plan checks a destination. A name is resolved only after a rule has matched
// it, so that lookups carry nothing out.
func (p *Proxy) plan(ctx context.Context, scheme, address string) (route, error) {
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	host = canonical(host)
	literal, notLiteral := netip.ParseAddr(host)
	if err != nil || portErr != nil || notLiteral != nil && !isName(host) {
		return route{}, errors.New("taskr: malformed destination")
	}
	r := route{target: net.JoinHostPort(host, strconv.Itoa(int(port)))}
	named := func(host string) bool {
		return slices.ContainsFunc(p.Rules, func(rule Rule) bool { return rule.names(host, int(port)) })
	}
	if !slices.ContainsFunc(p.Rules, func(rule Rule) bool { return rule.covers(host, int(port)) }) {
		return r, p.refuse(r.target)
	}
	if r.parent, err = p.Parent(&url.URL{Scheme: scheme, Host: r.target}); err != nil {
		return r, err
	}
	ips := []netip.Addr{literal}
	if notLiteral != nil {
		// Behind a parent proxy, outside names often resolve only there.
		if ips, err = p.Resolve(ctx, host); err != nil && r.parent == nil {
			return r, err
		}
	}
	for _, ip := range ips {
		if ip = ip.Unmap(); !public(ip) && !named(host) && !named(ip.String()) {
			return r, p.refuse(r.target)
		}
		r.addresses = append(r.addresses, netip.AddrPortFrom(ip, uint16(port)))
	}
	return r, nil
}

func (p *Proxy) refuse(target string) error {
	p.Refused(target)
	return &refusal{target}
}

func (p *Proxy) open(ctx context.Context, r route) (net.Conn, error) {
	if r.parent != nil {
		return p.tunnel(ctx, r.parent, r.target)
	}
	err := errors.New("no address")
	for i, address := range r.addresses {
		attempt, cancel := context.WithTimeout(ctx, dialTimeout/time.Duration(min(len(r.addresses)-i, 10)))
		var conn net.Conn
		conn, err = p.Dial(attempt, "tcp", address.String())
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// tunnel asks the parent proxy to connect.
func (p *Proxy) tunnel(ctx context.Context, parent *url.URL, target string) (net.Conn, error) {
	if defaultPort(parent.Scheme) == "" {
		return nil, fmt.Errorf("taskr: cannot chain through a %s proxy; set HTTPS_PROXY to an HTTP one", parent.Scheme)
	}
	conn, err := p.Dial(ctx, "tcp", net.JoinHostPort(parent.Hostname(), cmp.Or(parent.Port(), defaultPort(parent.Scheme))))
	if err != nil {
		return nil, err
	}
	if parent.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: parent.Hostname()})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if password, _ := parent.User.Password(); parent.User != nil {
		request.Header.Set("Proxy-Authorization", basic(parent.User.Username(), password))
	}
	_ = conn.SetDeadline(time.Now().Add(dialTimeout))
	reader := bufio.NewReader(conn)
	var response *http.Response
	if err = request.Write(conn); err == nil {
		response, err = http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	}
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("taskr: your proxy answered %s", response.Status)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	if reader.Buffered() > 0 {
		return &greeted{conn, reader}, nil
	}
	return conn, nil
}

// greeted is a connection whose first bytes have been read ahead.
type greeted struct {
	net.Conn
	reader *bufio.Reader
}

func (g *greeted) Read(p []byte) (int, error) { return g.reader.Read(p) }

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}
