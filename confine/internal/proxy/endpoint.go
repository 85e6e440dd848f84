package proxy

import (
	"bytes"
	"context"
	"io"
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
// A client proves that it belongs to the run with the secret: as its key, or
// as the first element of the path.
type Endpoint struct {
	Network
	Upstream      *url.URL
	Header, Value string
	Secret        string
	// Registry allows only reads. At a local address, the links in its JSON answers lead there.
	Registry bool
	// Answered, if set, learns each status. It is 0 if the upstream was not reached.
	Answered func(status int)
}

const maxDocument = 256 << 20

var keyHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key"}

// Serve answers requests until ctx ends.
func (e *Endpoint) Serve(ctx context.Context, listener net.Listener) {
	handler := e.handler(ctx, "http://"+listener.Addr().String())
	serve(ctx, listener, func(w http.ResponseWriter, r *http.Request) {
		if e.admit(r) {
			handler(w, r)
		} else {
			http.Error(w, "taskr: this endpoint belongs to another run", http.StatusUnauthorized)
		}
	})
}

// handler is for clients that belong to the run. They reach it at local, or if that is empty at the upstream's address.
func (e *Endpoint) handler(ctx context.Context, local string) http.HandlerFunc {
	transport := newTransport()
	context.AfterFunc(ctx, transport.CloseIdleConnections)
	transport.DialContext = e.Dial
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return e.Parent(r.URL) }
	forward := reverseProxy(transport, e.rewrite)
	forward.FlushInterval = -1
	forward.ModifyResponse = func(r *http.Response) error { return e.screen(r, local) }
	forward.ErrorHandler = func(w http.ResponseWriter, r *http.Request, err error) {
		if e.Answered != nil && r.Context().Err() == nil {
			e.Answered(0)
		}
		fail(w, r, err)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case e.Registry && r.Method != http.MethodGet && r.Method != http.MethodHead:
			// npm shows a refusal's reason only in this form.
			http.Error(w, `{"error":"taskr: the registry is read-only inside the sandbox"}`, http.StatusForbidden)
		// TRACE would echo the credential.
		case r.Method == http.MethodTrace || r.Method == http.MethodConnect || !e.contains(r.URL.Path):
			http.Error(w, "taskr: not a request for this upstream", http.StatusForbidden)
		default:
			_ = http.NewResponseController(w).EnableFullDuplex()
			forward.ServeHTTP(w, r)
		}
	}
}

func (e *Endpoint) admit(r *http.Request) bool {
	if first, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/"); equal(first, e.Secret) {
		r.URL.Path, r.URL.RawPath = "/"+rest, strings.TrimPrefix(r.URL.RawPath, "/"+first)
		return true
	}
	return slices.ContainsFunc(keyHeaders, func(name string) bool {
		return equal(strings.TrimPrefix(r.Header.Get(name), "Bearer "), e.Secret)
	})
}

func (e *Endpoint) contains(name string) bool {
	return strings.HasPrefix(path.Clean("/"+name)+"/", strings.TrimSuffix(e.Upstream.Path, "/")+"/")
}

func (e *Endpoint) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = e.Upstream.Scheme, e.Upstream.Host, ""
	for _, name := range keyHeaders {
		r.Out.Header.Del(name)
	}
	r.Out.Header.Del("Accept-Encoding") // screen must be able to read the answer
	r.Out.Header.Set(e.Header, e.Value)
}

// screen takes the credential out of an answer that quotes it, as errors do.
func (e *Endpoint) screen(r *http.Response, local string) error {
	if e.Answered != nil {
		e.Answered(r.StatusCode)
	}
	credential := e.Value[strings.LastIndexByte(e.Value, ' ')+1:]
	origin := e.Upstream.Scheme + "://" + e.Upstream.Host
	inHeaders := strings.NewReplacer(credential, e.Secret)
	if local != "" {
		inHeaders = strings.NewReplacer(credential, e.Secret, origin+"/", local+"/"+e.Secret+"/")
	}
	r.Header.Del("Set-Cookie")
	for _, values := range r.Header {
		for i, value := range values {
			values[i] = inHeaders.Replace(value)
		}
	}
	document := e.Registry && strings.Contains(r.Header.Get("Content-Type"), "json")
	if !document && r.StatusCode < http.StatusBadRequest || r.Request.Method == http.MethodHead {
		return nil
	}
	defer r.Body.Close()
	body, err := io.ReadAll(io.LimitReader(r.Body, maxDocument))
	body = bytes.ReplaceAll(body, []byte(credential), []byte(e.Secret))
	if document && local != "" {
		body = bytes.ReplaceAll(body, []byte(origin+"/"), []byte(local+"/"))
	}
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	r.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return err
}
