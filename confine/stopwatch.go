package confine

import "time"

const (
	// tick is how often a stopwatch must be read.
	tick = 100 * time.Millisecond
	// longestLap is the most that passes between two readings while this process runs.
	longestLap = 3 * tick
)

// A stopwatch leaves out the time for which this process was suspended, as by
// Ctrl-Z. No clock of the kernel's does that, and a process is not told when it
// stops. So the stopwatch is read at every tick, and takes a gap for a suspension.
type stopwatch struct {
	lastRead time.Time
	elapsed  time.Duration
}

// advance brings elapsed up to now. It reports whether there was a suspension since the last call.
func (w *stopwatch) advance(now time.Time) (wasSuspended bool) {
	lap := now.Sub(w.lastRead)
	w.lastRead = now
	if lap > longestLap {
		w.elapsed += tick / 2 // on average, the suspension began half way to the next tick
		return true
	}
	w.elapsed += lap
	return false
}
