package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Endpoint forwards to one upstream and adds a credential on the way.
type Endpoint struct {
	Network  Network
	Upstream *url.URL
	// Header is set to Value, which is or ends in the credential. Without
	// a Header, Value takes the place of Secret in the client's own headers.
	Header string
	Value  string
	// Headers are set after that. They may hold further secrets.
	Headers http.Header
	// ClientCertificates identify the user to an upstream that asks.
	ClientCertificates []tls.Certificate
	// Secret stands in for the credential inside the sandbox. A client proves
	// that it belongs to the run by sending it as its key, or as the first
	// element of the path.
	Secret string
	// Registry allows only reads. If the endpoint is served at a local address,
	// the links in its JSON answers are changed to lead there.
	Registry bool
	// GoPrivate holds the patterns of the Go modules that no other proxy may be asked for.
	GoPrivate string
	// NPM also lets through the tarballs that the upstream's host keeps outside the upstream's path.
	NPM bool
	// Certificates holds, as PEM, authorities that may vouch for the upstream beside the system's.
	Certificates string
	// Watcher may be nil.
	Watcher Watcher
	// Observe, if set, returns a writer for a copy of the body of each answer with status 200.
	Observe func() io.WriteCloser
	// Admit, if set, is asked before each request is passed on.
	Admit func() bool
}

// A Watcher learns what became of each request to an upstream.
type Watcher interface {
	Answered(status int, header http.Header)
	Unreachable(err error)
}

// maxRedactedBody limits the answers that are read into memory.
const maxRedactedBody = 256 << 20

// keyHeaders are the headers in which clients send their key.
var keyHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key"}

// Serve answers requests at a local address until ctx ends.
func (e *Endpoint) Serve(ctx context.Context, listener net.Listener) {
	local := url.URL{Scheme: "http", Host: listener.Addr().String()}
	handler := e.handler(ctx, local.String())
	serve(ctx, listener, func(w http.ResponseWriter, r *http.Request) {
		secretInPath := e.cutSecretFromPath(r.URL)
		if !secretInPath && !e.secretInHeader(r.Header) {
			http.Error(w, "taskr: this endpoint belongs to another run", http.StatusUnauthorized)
			return
		}
		handler(w, r)
	})
}

// cutSecretFromPath removes the path's first element if that is the secret.
func (e *Endpoint) cutSecretFromPath(u *url.URL) (found bool) {
	first, rest, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/")
	if !secretsEqual(first, e.Secret) {
		return false
	}
	u.Path = "/" + rest
	u.RawPath = strings.TrimPrefix(u.RawPath, "/"+first)
	return true
}

func (e *Endpoint) secretInHeader(header http.Header) bool {
	for _, name := range keyHeaders {
		key := strings.TrimPrefix(header.Get(name), "Bearer ")
		if secretsEqual(key, e.Secret) {
			return true
		}
	}
	return false
}

// handler forwards the requests of clients that are known to belong to the run.
// They reach it at localOrigin or, if that is empty, at the upstream's own address.
func (e *Endpoint) handler(ctx context.Context, localOrigin string) http.HandlerFunc {
	transport := newTransport()
	transport.DialContext = e.Network.Dial
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return e.Network.Parent(r.URL) }
	transport.TLSClientConfig = e.tlsConfig()
	context.AfterFunc(ctx, transport.CloseIdleConnections)

	forward := newReverseProxy(transport, e.addCredential)
	forward.FlushInterval = -1 // models stream their answers
	forward.ModifyResponse = func(response *http.Response) error {
		if e.Watcher != nil {
			e.Watcher.Answered(response.StatusCode, response.Header)
		}
		e.observe(response)
		e.redactHeaders(response.Header, localOrigin)
		return e.redactBody(response, localOrigin)
	}
	forward.ErrorHandler = func(w http.ResponseWriter, r *http.Request, err error) {
		clientGaveUp := r.Context().Err() != nil
		if e.Watcher != nil && !clientGaveUp {
			e.Watcher.Unreachable(err)
		}
		writeError(w, err)
	}

	return func(w http.ResponseWriter, r *http.Request) {
		isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
		if e.Registry && !isRead {
			// npm shows a refusal's reason only in this form.
			http.Error(w, `{"error":"taskr: the registry is read-only inside the sandbox"}`, http.StatusForbidden)
			return
		}
		if e.GoPrivate != "" && strings.HasPrefix(r.URL.Path, goFallbackPrefix) {
			e.serveGoFallback(w, r)
			return
		}
		// TRACE would echo the credential.
		if r.Method == http.MethodTrace || r.Method == http.MethodConnect || !e.serves(r.URL) {
			http.Error(w, "taskr: not a request for this upstream", http.StatusForbidden)
			return
		}
		if e.Admit != nil && !e.Admit() {
			http.Error(w, "taskr: this run may make no more requests", http.StatusForbidden)
			return
		}
		// An answer may begin while the request is still being sent.
		_ = http.NewResponseController(w).EnableFullDuplex()
		forward.ServeHTTP(w, r)
	}
}

// tlsConfig returns nil where the defaults will do.
func (e *Endpoint) tlsConfig() *tls.Config {
	if e.Certificates == "" && len(e.ClientCertificates) == 0 {
		return nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(e.Certificates))
	return &tls.Config{RootCAs: roots, Certificates: e.ClientCertificates}
}

// serves reports whether a URL on the upstream's host gets the credential.
func (e *Endpoint) serves(u *url.URL) bool {
	return e.containsPath(u.Path) || (e.NPM && isNPMTarball(u))
}

// containsPath reports whether a request's path lies at or below the upstream's.
func (e *Endpoint) containsPath(requested string) bool {
	cleaned := path.Clean("/" + requested)
	base := strings.TrimSuffix(e.Upstream.Path, "/")
	return cleaned == base || strings.HasPrefix(cleaned, base+"/")
}

// addCredential addresses a request to the upstream, with the real credential
// in place of the client's.
func (e *Endpoint) addCredential(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme = e.Upstream.Scheme
	r.Out.URL.Host = e.Upstream.Host
	r.Out.Host = ""
	for _, name := range keyHeaders {
		r.Out.Header.Del(name)
		scheme, hasSecret := strings.CutSuffix(r.In.Header.Get(name), e.Secret)
		if hasSecret && e.Header == "" && e.Value != "" {
			r.Out.Header.Set(name, scheme+e.Value)
		}
	}
	r.Out.Header.Del("Accept-Encoding") // redactBody must be able to read the answer
	if e.Header != "" {
		r.Out.Header.Set(e.Header, e.Value)
	}
	maps.Copy(r.Out.Header, e.Headers.Clone())
	if e.Upstream.RawQuery != "" && !e.Registry {
		query := r.Out.URL.Query()
		maps.Copy(query, e.Upstream.Query())
		r.Out.URL.RawQuery = query.Encode()
	}
}

// minHeaderSecret is the length below which the value of a further header is no
// secret. Replacing such a word would only garble the answer.
const minHeaderSecret = 8

// redactions pairs each secret that the upstream is sent with the stand-in.
func (e *Endpoint) redactions() []string {
	var pairs []string
	if e.Value != "" {
		pairs = append(pairs, withoutScheme(e.Value), e.Secret)
	}
	for name := range e.Headers {
		if secret := withoutScheme(e.Headers.Get(name)); len(secret) >= minHeaderSecret {
			pairs = append(pairs, secret, e.Secret)
		}
	}
	return pairs
}

// withoutScheme returns a header's value without a word such as "Bearer ".
func withoutScheme(value string) string { return value[strings.LastIndexByte(value, ' ')+1:] }

// upstreamRoot returns what every link to the upstream begins with.
func (e *Endpoint) upstreamRoot() string {
	return fmt.Sprintf("%s://%s/", e.Upstream.Scheme, e.Upstream.Host)
}

// redactHeaders drops cookies and replaces the credential. It also makes
// redirects lead to localOrigin, if there is one.
func (e *Endpoint) redactHeaders(header http.Header, localOrigin string) {
	pairs := e.redactions()
	if localOrigin != "" {
		pairs = append(pairs, e.upstreamRoot(), fmt.Sprintf("%s/%s/", localOrigin, e.Secret))
	}
	replacer := strings.NewReplacer(pairs...)
	header.Del("Set-Cookie")
	for name, values := range header {
		// A local server's key may be as short as "x", which a media type holds too.
		if name == "Content-Type" || name == "Content-Length" {
			continue
		}
		for i, value := range values {
			values[i] = replacer.Replace(value)
		}
	}
}

// redactBody replaces the credential in error messages, which often quote it,
// and in a registry's JSON. Every other body is streamed unchanged.
func (e *Endpoint) redactBody(r *http.Response, localOrigin string) error {
	if r.Request.Method == http.MethodHead {
		return nil
	}
	isError := r.StatusCode >= http.StatusBadRequest
	isRegistryJSON := e.Registry && strings.Contains(r.Header.Get("Content-Type"), "json")
	if !isError && !isRegistryJSON {
		return nil
	}
	defer r.Body.Close()
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRedactedBody))
	if err != nil {
		return fmt.Errorf("taskr: read the answer of %s: %w", e.Upstream.Host, err)
	}
	for pair := range slices.Chunk(e.redactions(), 2) {
		body = bytes.ReplaceAll(body, []byte(pair[0]), []byte(pair[1]))
	}
	if isRegistryJSON && localOrigin != "" {
		body = bytes.ReplaceAll(body, []byte(e.upstreamRoot()), []byte(localOrigin+"/"))
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.ContentLength = int64(len(body))
	r.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return nil
}
