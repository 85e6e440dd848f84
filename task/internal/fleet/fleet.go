// Package fleet runs many tasks at once, and decides what a batch file still asks of each.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskr-dev/taskr/task/internal/event"
)

const (
	defaultPause = 30 * time.Second
	// maxPauses in a row come to about an hour, by default.
	maxPauses = 7
)

// ErrNotBegun is for a task whose turn had not come when the fleet was stopped.
var ErrNotBegun = errors.New("the batch was stopped before it began")

// Ending says how one run of a task bears on the others.
type Ending int

const (
	// Done means that the task is over, whether or not it passed.
	Done Ending = iota
	// RateLimited means that all must pause, and the task is then to run again.
	RateLimited
)

// Fleet schedules tasks.
type Fleet struct {
	// Jobs is how many run at once.
	Jobs int
	// Pause is the first wait after a rate limit. It doubles while that lasts.
	Pause  time.Duration
	Events event.Sink
	// After names, by task, the one that has to be over before it takes a job. There must be no cycle.
	After map[string]string

	mu          sync.Mutex
	pausedUntil time.Time
	pauses      int
}

// Runner runs the i-th task once. An error stops the whole fleet.
type Runner func(ctx context.Context, i int) (Ending, error)

// Run calls run for each of the names, and over once a task will not run again.
// Tasks whose turn comes after ctx has ended are still given to run, with that context.
func (f *Fleet) Run(ctx context.Context, names []string, run Runner, over func(i int)) error {
	for _, name := range names {
		f.Events.For(name).Phase(event.Queued, 0)
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(f.Jobs)
	isOver := map[string]chan struct{}{}
	for _, name := range names {
		isOver[name] = make(chan struct{})
	}
	var children sync.WaitGroup
	for i, name := range names {
		work := func() error {
			defer close(isOver[name])
			defer over(i)
			for {
				f.waitOutPause(ctx, name)
				ending, err := run(ctx, i)
				if err != nil || !f.shouldRunAgain(ending) {
					return err
				}
			}
		}
		if parentIsOver, hasParent := isOver[f.After[name]]; hasParent {
			children.Go(func() {
				<-parentIsOver
				workers.Go(work)
			})
		} else {
			workers.Go(work)
		}
	}
	children.Wait()
	return workers.Wait()
}

func (f *Fleet) waitOutPause(ctx context.Context, name string) {
	for ctx.Err() == nil {
		f.mu.Lock()
		left := time.Until(f.pausedUntil)
		f.mu.Unlock()
		if left <= 0 {
			return
		}
		f.Events.For(name).Phase(event.Paused, 0)
		select {
		case <-ctx.Done():
		case <-time.After(left):
		}
	}
}

// shouldRunAgain pauses the whole fleet after a rate limit, until that has gone on for too long.
func (f *Fleet) shouldRunAgain(ending Ending) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if ending != RateLimited {
		f.pauses = 0
		return false
	}
	if time.Now().Before(f.pausedUntil) {
		return true // another task has met the same limit
	}
	if f.pauses == maxPauses {
		return false
	}
	wait := cmp.Or(f.Pause, defaultPause) << f.pauses
	f.pauses++
	f.pausedUntil = time.Now().Add(wait)
	f.Events.Notice(fmt.Sprint("the provider is rate-limiting; the batch pauses for ", wait))
	return true
}
