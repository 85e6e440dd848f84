package workspace

import (
	"context"
	"errors"

	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// Exclusive is a task that nobody else has open, so that its files can be deleted.
type Exclusive struct {
	*Task
	runLock *lock.Held
}

// Seize opens a task alone. It is refused while anybody uses the task. It writes
// nothing, unless the task is damaged: then it makes a new record from what is left.
func (s *Store) Seize(name string) (*Exclusive, error) {
	runLock, err := s.lockRun(name)
	if err != nil {
		return nil, err
	}
	t, err := s.openAlone(name)
	if err != nil {
		runLock.Release()
		return nil, err
	}
	return &Exclusive{Task: t, runLock: runLock}, nil
}

func (s *Store) openAlone(name string) (*Task, error) {
	if err := s.requireIdle(name); err != nil {
		return nil, err
	}
	openLock, err := s.Dir.OpenLock(name).Try()
	if errors.Is(err, lock.ErrHeld) {
		return nil, problem.Refusal("task "+name+" is in use by another taskr", "wait for its `taskr gate`, `taskr run` or `taskr diff` to end")
	}
	if err != nil {
		return nil, err
	}
	r, err := s.Read(name)
	if errors.Is(err, record.ErrDamaged) {
		r, err = s.rebuildRecord(name)
	} else if err == nil && errors.Is(s.checkHistory(r), record.ErrDamaged) {
		r, err = s.beginAtHead(r)
	}
	if err != nil {
		openLock.Release()
		return nil, err
	}
	return s.newTask(r, openLock)
}

// Close gives up the task's locks.
func (e *Exclusive) Close() {
	e.Task.Close()
	e.runLock.Release()
}

// WouldStayMerged reports whether the task would be Merged after a snapshot, without taking one.
func (e *Exclusive) WouldStayMerged(ctx context.Context) (bool, error) {
	scratch, err := e.store.NewScratch(e.name)
	if err != nil {
		return false, err
	}
	defer scratch.Close()
	r, err := e.Trial(ctx, scratch)
	return r.State == record.Merged, err
}
