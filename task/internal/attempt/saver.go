package attempt

import (
	"context"
	"time"

	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/transcript"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// savePause is the least time between two writes of the record by a saver.
const savePause = 200 * time.Millisecond

// A saver keeps a running agent's summary in the task's record, where `taskr show`
// finds it and a kill does not lose it. The agent never waits for the record's lock.
type saver struct {
	latest   chan transcript.Summary
	finished chan struct{}
	done     chan error
}

func newSaver() *saver {
	return &saver{latest: make(chan transcript.Summary, 1), finished: make(chan struct{}), done: make(chan error)}
}

// run needs a goroutine of its own. Until finish has returned, nothing else may use the task.
func (s *saver) run(ctx context.Context, task *workspace.Owned) {
	var err error // each write makes up for those before it
	for summary := range s.latest {
		if summary == task.Record().Transcript {
			continue
		}
		err = task.Apply(ctx, func(r *record.Record) { r.Transcript = summary })
		select {
		case <-time.After(savePause):
		case <-s.finished:
		}
	}
	s.done <- err
}

// offer replaces any summary that still waits. It is for one goroutine at a time.
func (s *saver) offer(summary transcript.Summary) {
	select {
	case <-s.latest:
	default:
	}
	s.latest <- summary
}

// finish returns once the last summary is saved.
func (s *saver) finish(last transcript.Summary) error {
	s.offer(last)
	close(s.latest)
	close(s.finished)
	return <-s.done
}
