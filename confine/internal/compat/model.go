package compat

import (
	"net/http"
	"sync"
)

// maxRefusals is how many refusals, with no success between them, mean that retrying is futile.
const maxRefusals = 3

// ModelWatcher follows the answers of an agent's model. Agents retry a rejected
// key or an unreachable host for minutes, and the watcher cuts that wait short.
type ModelWatcher struct {
	// GiveUp, if set, is called once retrying is futile.
	GiveUp func()

	mu          sync.Mutex
	lastRefusal int
	refusals    int
}

// Answered records the HTTP status of one answer.
func (w *ModelWatcher) Answered(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case isLasting(status):
		w.lastRefusal = status
		w.refusals++
		if w.refusals >= maxRefusals && w.GiveUp != nil {
			w.GiveUp()
		}
	case status >= http.StatusInternalServerError:
		w.lastRefusal = status // an overload passes, and agents wait it out
	case status < http.StatusMultipleChoices:
		w.lastRefusal = 0
		w.refusals = 0
	}
}

// isLasting reports whether a status is a refusal that a prompt retry will not cure.
func isLasting(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests, http.StatusBadGateway:
		return true
	default:
		return false
	}
}

// LastRefusal returns the status of the latest refusal or server error,
// or 0 if a request has succeeded since.
func (w *ModelWatcher) LastRefusal() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lastRefusal
}
