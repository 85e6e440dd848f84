package proxy

import (
	"sync"
	"time"
)

// While npm has requests queued, it answers each refused tunnel by asking for
// another, without end. It gives up only if the proxy hangs up on it, so the
// proxy does that after maxRefusals within floodWindow.
const (
	maxRefusals = 100
	floodWindow = 10 * time.Second
)

// A floodDetector counts the tunnels that were not opened.
type floodDetector struct {
	mu          sync.Mutex
	windowStart time.Time
	failures    int
}

// recordFailure counts one, and reports whether there were too many of late.
func (f *floodDetector) recordFailure() (flooded bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.windowStart) > floodWindow {
		f.windowStart = time.Now()
		f.failures = 0
	}
	f.failures++
	return f.failures > maxRefusals
}
