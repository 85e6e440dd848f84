package proxy

import (
	"sync"
	"time"
)

// While npm has requests queued, it answers each refused tunnel by asking for
// another, without end. It gives up only if the proxy hangs up on it.
const (
	maxRefusals = 100
	floodWindow = 10 * time.Second
)

// A flood counts the tunnels that were not opened.
type flood struct {
	mu    sync.Mutex
	since time.Time
	count int
}

// add reports whether there were too many of late.
func (f *flood) add() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.since) > floodWindow {
		f.since, f.count = time.Now(), 0
	}
	f.count++
	return f.count > maxRefusals
}
