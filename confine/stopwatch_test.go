package confine

import (
	"testing"
	"time"
)

func TestStopwatchLeavesOutASuspension(t *testing.T) {
	now := time.Now()
	watch := stopwatch{lastRead: now}
	for _, lap := range []time.Duration{tick, 2 * tick, time.Hour, tick} {
		now = now.Add(lap)
		if got := watch.advance(now); got != (lap == time.Hour) {
			t.Errorf("a lap of %s: suspended is %t", lap, got)
		}
	}
	if watch.elapsed < 4*tick || watch.elapsed > 5*tick {
		t.Errorf("four ticks and a suspension took %s", watch.elapsed)
	}
}
