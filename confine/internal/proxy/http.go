package proxy

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"
)

// The limits of one listener. Connections beyond MaxConnections wait.
const (
	MaxHeaderBytes = 64 << 10
	MaxConnections = 512
)

// serve answers HTTP requests until ctx ends.
func serve(ctx context.Context, listener net.Listener, handler http.HandlerFunc) {
	server := newServer(ctx, handler)
	stop := context.AfterFunc(ctx, func() { server.Close() })
	defer stop()
	_ = server.Serve(limitConnections(listener)) // it always ends with an error
}

func newServer(ctx context.Context, handler http.HandlerFunc) *http.Server {
	return &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    MaxHeaderBytes,
		ReadHeaderTimeout: time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          silentLog(),
	}
}

func newTransport() *http.Transport {
	return &http.Transport{
		DisableCompression:  true,
		MaxIdleConnsPerHost: 32,
		TLSHandshakeTimeout: dialTimeout,
		ForceAttemptHTTP2:   true,
	}
}

func newReverseProxy(transport *http.Transport, rewrite func(*httputil.ProxyRequest)) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Transport:    transport,
		Rewrite:      rewrite,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { writeError(w, err) },
		ErrorLog:     silentLog(),
		BufferPool:   copyBuffers{},
	}
}

// silentLog keeps net/http's complaints about clients off the user's terminal.
func silentLog() *log.Logger { return log.New(io.Discard, "", 0) }

// writeError answers 403 for a destination that is not granted, and 502 otherwise.
func writeError(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if _, refused := errors.AsType[*refusalError](err); refused {
		status = http.StatusForbidden
	}
	http.Error(w, err.Error(), status)
}

func isHTTP(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

func defaultPort(scheme string) string {
	switch scheme {
	case "http":
		return "80"
	case "https":
		return "443"
	default:
		return ""
	}
}

// destination returns a URL's canonical HOST:PORT.
func destination(u *url.URL) string {
	return net.JoinHostPort(canonicalHost(u.Hostname()), cmp.Or(u.Port(), defaultPort(u.Scheme)))
}

func basicAuth(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// secretsEqual compares in constant time.
func secretsEqual(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// copyBuffers lends buffers that are large enough to keep up with the loopback.
type copyBuffers struct{}

const copyBufferSize = 256 << 10

var copyBufferPool sync.Pool

func (copyBuffers) Get() []byte {
	if buffer, ok := copyBufferPool.Get().(*[copyBufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, copyBufferSize)
}

func (copyBuffers) Put(buffer []byte) { copyBufferPool.Put((*[copyBufferSize]byte)(buffer)) }
