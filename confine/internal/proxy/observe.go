package proxy

import (
	"errors"
	"io"
	"net/http"
)

// observe has an answer's body copied to the endpoint's observer as it is read.
func (e *Endpoint) observe(r *http.Response) {
	if e.Observe != nil && r.StatusCode == http.StatusOK {
		r.Body = observedBody{body: r.Body, observer: e.Observe()}
	}
}

type observedBody struct {
	body     io.ReadCloser
	observer io.WriteCloser
}

func (b observedBody) Read(p []byte) (int, error) { return io.TeeReader(b.body, b.observer).Read(p) }

func (b observedBody) Close() error { return errors.Join(b.observer.Close(), b.body.Close()) }
