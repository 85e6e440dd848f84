package proxy

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// Registries are endpoints that a proxy serves at their upstreams' own addresses.
type Registries struct {
	endpoints   []*Endpoint
	certificate tls.Certificate
}

// NewRegistries also returns the DER certificate that clients must trust. It
// names the upstreams and can sign for no other host, and its key stays in memory.
func NewRegistries(endpoints []*Endpoint) (Registries, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Registries{}, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "taskr registries"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	for _, e := range endpoints {
		if ip := net.ParseIP(e.Upstream.Hostname()); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
			template.DNSNames = append(template.DNSNames, "localhost") // which npm checks for in a tunnel to an address
		} else {
			template.DNSNames = append(template.DNSNames, e.Upstream.Hostname())
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	// Where one registry lies below another, the inner one's credential applies.
	endpoints = slices.SortedStableFunc(slices.Values(endpoints), func(a, b *Endpoint) int { return cmp.Compare(len(b.Upstream.Path), len(a.Upstream.Path)) })
	return Registries{endpoints, tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}}, der, err
}

// holding returns the index of the registry that an address lies in, or -1.
func (r Registries) holding(u *url.URL) int {
	return slices.IndexFunc(r.endpoints, func(e *Endpoint) bool {
		return e.Upstream.Scheme == u.Scheme && destination(e.Upstream) == destination(u) && e.contains(u.Path)
	})
}

// at returns the address of a registry on the host and port that a tunnel asks for, or nil.
func (r Registries) at(target string) *url.URL {
	for _, e := range r.endpoints {
		if destination(e.Upstream) == destination(&url.URL{Host: target}) {
			return e.Upstream
		}
	}
	return nil
}

// answer ends a tunnel here, and gives relay each request in it as one for origin.
func (r Registries) answer(ctx context.Context, client net.Conn, origin *url.URL, relay http.HandlerFunc) {
	if origin.Scheme == "https" {
		client = tls.Server(client, &tls.Config{Certificates: []tls.Certificate{r.certificate}})
	}
	ctx, done := context.WithCancel(ctx)
	defer done()
	server := newServer(ctx, func(w http.ResponseWriter, request *http.Request) {
		request.URL.Scheme, request.URL.Host, request.Host = origin.Scheme, origin.Host, origin.Host
		relay(w, request)
	})
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			done()
		}
	}
	_ = server.Serve(&single{Conn: client})
	<-ctx.Done()
}

// single is a listener with one connection, which outlives it.
type single struct {
	net.Conn
	taken bool
}

func (s *single) Accept() (net.Conn, error) {
	if s.taken {
		return nil, net.ErrClosed
	}
	s.taken = true
	return s.Conn, nil
}

func (s *single) Addr() net.Addr { return s.LocalAddr() }
func (s *single) Close() error   { return nil }
