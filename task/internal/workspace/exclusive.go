package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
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
func (e *Exclusive) WouldStayMerged(ctx context.Context) (merged bool, err error) {
	err = e.transact(ctx, func(tx *Tx) error {
		if tx.Record.State != record.Merged {
			return nil
		}
		merged, err = tx.filesAreUnchanged()
		return err
	})
	return merged, err
}

// filesAreUnchanged compares the worktree with the last snapshot, and keeps nothing of what it reads.
func (tx *Tx) filesAreUnchanged() (bool, error) {
	t := tx.task
	// The stat cache says what is unchanged since the last snapshot. If it vouches for all, that is quick.
	drift, err := tx.worktree().Drift()
	if err != nil || drift == (worktree.Drift{}) {
		return err == nil, err
	}
	if err := os.MkdirAll(t.store.Dir.Scratch(), 0o700); err != nil {
		return false, fmt.Errorf("make a scratch directory: %w", err)
	}
	path, err := os.MkdirTemp(t.store.Dir.Scratch(), "")
	if err != nil {
		return false, fmt.Errorf("make a scratch directory: %w", err)
	}
	defer os.RemoveAll(path)
	scratch := statedir.Task(path)
	trial := tx.worktreeConfig()
	trial.Meta = scratch.Sandbox().Meta()
	trial.Store, err = t.origin.OpenStore(scratch.Objects(), t.dir.Objects())
	if err != nil {
		return false, err
	}
	defer trial.Store.Close()
	tree, err := worktree.Open(trial).Snapshot(tx.Record.Tree)
	return tree == tx.Record.Tree, err
}

// Ignored lists the worktree's ignored files, and the directories that are ignored whole.
func (e *Exclusive) Ignored(ctx context.Context) (paths []string, err error) {
	err = e.transact(ctx, func(tx *Tx) error {
		paths, err = tx.worktree().Ignored()
		return err
	})
	return paths, err
}
