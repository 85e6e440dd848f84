package proxy

import (
	"context"
	"net"
	"net/http"
)

// Local answers a sandbox in this process.
type Local struct {
	Handler http.Handler
	// Secret is the only path that is served. It keeps out other programs that can reach the port.
	Secret string
}

// Serve answers requests until ctx ends.
func (l Local) Serve(ctx context.Context, listener net.Listener) {
	serve(ctx, listener, func(w http.ResponseWriter, r *http.Request) {
		if !secretsEqual(r.URL.Path, "/"+l.Secret) {
			http.Error(w, "taskr: this address belongs to another run", http.StatusUnauthorized)
			return
		}
		l.Handler.ServeHTTP(w, r)
	})
}
