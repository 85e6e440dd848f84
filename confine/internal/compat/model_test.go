package compat

import (
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestModelWatcher(t *testing.T) {
	const unreachable = 0
	for _, c := range []struct {
		name     string
		statuses []int
		// pause follows each answer.
		pause       time.Duration
		retryAfter  string
		lastRefusal int
		gaveUp      bool
	}{
		{name: "two refusals", statuses: []int{401, 403}, lastRefusal: 403},
		{name: "three refusals", statuses: []int{401, 403, unreachable}, lastRefusal: 502, gaveUp: true},
		{name: "a success starts the count again", statuses: []int{401, 401, 200, 401}, lastRefusal: 401},
		{name: "a success clears the refusal", statuses: []int{503, 200}},
		{name: "other answers change nothing", statuses: []int{401, 401, 404, 302, 401}, lastRefusal: 401, gaveUp: true},
		{name: "what passes is waited out", statuses: []int{429, 429, 429, 502, 529}, pause: time.Minute, lastRefusal: 529},
		{name: "but not for ever", statuses: []int{429, 529, 429, 429}, pause: 2 * time.Minute, lastRefusal: 429, gaveUp: true},
		{name: "a success starts the time again", statuses: []int{429, 429, 200, 429, 429}, pause: 4 * time.Minute, lastRefusal: 429},
		{name: "a client that never pauses", statuses: slices.Repeat([]int{429}, maxPassing), lastRefusal: 429, gaveUp: true},
		{name: "a long command after a refusal", statuses: []int{429}, pause: time.Hour, retryAfter: "1", lastRefusal: 429},
		{name: "a wait past the limit", statuses: []int{429}, pause: time.Hour, retryAfter: "7200", lastRefusal: 429, gaveUp: true},
		{name: "a success ends that wait", statuses: []int{429, 200}, pause: 4 * time.Minute, retryAfter: "7200"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var gaveUp atomic.Bool
				watcher := ModelWatcher{GiveUp: func() { gaveUp.Store(true) }}
				for _, status := range c.statuses {
					if status == unreachable {
						watcher.Unreachable(errors.New("no route"))
					} else {
						watcher.Answered(status, http.Header{"Retry-After": {c.retryAfter}})
					}
					time.Sleep(c.pause)
				}
				if got, _ := watcher.Finish(); got != c.lastRefusal || gaveUp.Load() != c.gaveUp {
					t.Errorf("last refusal %d, gave up %t; want %d, %t", got, gaveUp.Load(), c.lastRefusal, c.gaveUp)
				}
			})
		})
	}
}
