package workspace

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/taskr-dev/taskr/task/internal/history"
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
// nothing, unless the record is damaged: then it makes a new one from the branch.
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
	}
	if err != nil {
		openLock.Release()
		return nil, err
	}
	return s.newTask(r, openLock)
}

// rebuildRecord takes the task's branch for its work, and the branch that is checked out here for its target.
func (s *Store) rebuildRecord(name string) (record.Record, error) {
	r := record.New(name, s.Repo, s.Settings.User.Isolation(), time.Now())
	objects, err := s.Repo.OpenStore("")
	if err != nil {
		return r, err
	}
	defer objects.Close()
	head, err := s.Repo.Ref("HEAD")
	if err != nil {
		return r, err
	}
	tip, err := s.Repo.Ref(r.Branch())
	if err != nil {
		return r, err
	}
	r.Head = cmp.Or(tip, head)
	r.Origins = nil // to be worked out as for an old record
	r.Tree, err = history.TreeOf(objects, r.Head)
	if err != nil {
		return r, err
	}
	r.Start, err = history.ForkPoint(objects, r.Head, head)
	if err != nil {
		return r, err
	}
	r.StartTree, err = history.TreeOf(objects, r.Start)
	if err != nil {
		return r, err
	}
	return r, r.Write(s.Dir.Task(name))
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

// Ignored lists the worktree's ignored files, and the directories that are ignored whole.
func (e *Exclusive) Ignored(ctx context.Context) (paths []string, err error) {
	err = e.transact(ctx, func(tx *Tx) error {
		paths, err = tx.worktree().Ignored()
		return err
	})
	return paths, err
}
