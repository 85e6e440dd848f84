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
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Registries are endpoints that a proxy serves at their upstreams' own
// addresses. The proxy ends the client's TLS itself, to add the credential.
type Registries struct {
	endpoints   []*Endpoint
	certificate tls.Certificate
}

// NewRegistries creates a certificate for the upstreams. It can sign for no
// other host, and its key stays in memory.
func NewRegistries(endpoints []*Endpoint) (Registries, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Registries{}, fmt.Errorf("create a key for the private registries: %w", err)
	}
	template := certificateTemplate(endpoints)
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Registries{}, fmt.Errorf("create a certificate for the private registries: %w", err)
	}
	// Where one registry lies below another, the inner one's credential applies.
	longestPathFirst := slices.Clone(endpoints)
	slices.SortStableFunc(longestPathFirst, func(a, b *Endpoint) int {
		return cmp.Compare(len(b.Upstream.Path), len(a.Upstream.Path))
	})
	return Registries{
		endpoints:   longestPathFirst,
		certificate: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key},
	}, nil
}

func certificateTemplate(endpoints []*Endpoint) *x509.Certificate {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "taskr registries"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	for _, e := range endpoints {
		name := e.Upstream.Hostname()
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
			name = "localhost" // which npm checks for in a tunnel to an address
		}
		template.DNSNames = append(template.DNSNames, name)
	}
	return template
}

// Certificate returns the certificate that clients must trust, in DER form.
func (r Registries) Certificate() []byte { return r.certificate.Certificate[0] }

// endpointFor returns the registry that a URL lies in, or else one that it is a tarball of, or nil.
func (r Registries) endpointFor(u *url.URL) *Endpoint {
	var sameOrigin []*Endpoint
	for _, e := range r.endpoints {
		if e.Upstream.Scheme == u.Scheme && destination(e.Upstream) == destination(u) {
			sameOrigin = append(sameOrigin, e)
		}
	}
	for _, e := range sameOrigin {
		if e.containsPath(u.Path) {
			return e
		}
	}
	if len(sameOrigin) > 0 && sameOrigin[0].serves(u) {
		return sameOrigin[0]
	}
	return nil
}

// npmTarballPattern matches the end of a path such as /lib/-/lib-1.0.0.tgz or /lib/-/@acme/lib-1.0.0.tgz.
const npmTarballPattern = `^(?:/[\w@.~+-]+)*/([\w.~-]+)/-/(?:@[\w.~-]+/)?([\w.~+-]+)\.tgz$`

var npmTarball = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(npmTarballPattern) })

// isNPMTarball reports whether a URL can be nothing but a package. GitLab and
// Azure keep those outside the registry's path, and npm sends its token there too.
func isNPMTarball(u *url.URL) bool {
	match := npmTarball().FindStringSubmatch(u.Path)
	if match == nil || u.RawQuery != "" || path.Clean(u.Path) != u.Path {
		return false
	}
	name, file := match[1], match[2]
	return strings.HasPrefix(file, name+"-")
}

// upstreamAt returns the URL of a registry at the HOST:PORT that a tunnel asks for, or nil.
func (r Registries) upstreamAt(target string) *url.URL {
	for _, e := range r.endpoints {
		if destination(e.Upstream) == destination(&url.URL{Host: target}) {
			return e.Upstream
		}
	}
	return nil
}

// serveTunnel plays the server at the far end of a tunnel. It passes each request
// in the tunnel to relay, addressed to origin, until the client is done.
func (r Registries) serveTunnel(ctx context.Context, client net.Conn, origin *url.URL, relay http.HandlerFunc) {
	if origin.Scheme == "https" {
		client = tls.Server(client, &tls.Config{Certificates: []tls.Certificate{r.certificate}})
	}
	ctx, done := context.WithCancel(ctx)
	defer done()
	server := newServer(ctx, func(w http.ResponseWriter, request *http.Request) {
		request.URL.Scheme = origin.Scheme
		request.URL.Host = origin.Host
		request.Host = origin.Host
		relay(w, request)
	})
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			done()
		}
	}
	// Serve fails at its second Accept, while the connection is still being served.
	_ = server.Serve(&oneConnListener{conn: client})
	<-ctx.Done()
}

// A oneConnListener yields one connection. Closing it leaves that connection open.
type oneConnListener struct {
	conn     net.Conn
	accepted bool
}

func (l *oneConnListener) Accept() (net.Conn, error) {
	if l.accepted {
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneConnListener) Addr() net.Addr { return l.conn.LocalAddr() }
func (l *oneConnListener) Close() error   { return nil }
