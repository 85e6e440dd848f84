package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// Scratch is a place for objects that nothing will refer to, such as those of a dry run.
type Scratch struct {
	// Objects also reads the repository's.
	Objects *gitsafe.Store
	dir     statedir.Task
}

// NewScratch returns a place that can also read the objects of some tasks.
func (s *Store) NewScratch(tasks ...string) (*Scratch, error) {
	path, err := s.Dir.NewScratch()
	if err != nil {
		return nil, err
	}
	scratch := &Scratch{dir: statedir.Task(path)}
	var lent []string
	for _, name := range tasks {
		lent = append(lent, s.Dir.Task(name).Objects())
	}
	scratch.Objects, err = s.Repo.OpenStore(scratch.dir.Objects(), slices.Compact(lent)...)
	if err != nil {
		os.RemoveAll(path)
		return nil, err
	}
	return scratch, nil
}

// Close deletes the objects.
func (s *Scratch) Close() {
	s.Objects.Close()
	_ = worktree.RemoveAll(string(s.dir)) // gc takes what is left
}

// Trial returns the record as a snapshot would leave it, and changes nothing
// outside scratch, which must be able to read the task's objects.
func (t *Task) Trial(ctx context.Context, scratch *Scratch) (r record.Record, err error) {
	err = t.transact(ctx, func(tx *Tx) error {
		r = tx.Record
		if !r.Pending.IsZero() || !statedir.Exists(t.dir.Work()) {
			return nil // its files would be written from its branch
		}
		trial, err := tx.inScratch(scratch)
		if err != nil {
			return err
		}
		if err := trial.followPrunedHistory(); err != nil {
			return err
		}
		s := newSnapshot(trial)
		head, err := s.makeCommit(ctx)
		if err != nil {
			return err
		}
		if err := s.record(head); err != nil {
			return err
		}
		_, err = trial.followTarget(ctx, func(_, _ gitsafe.Hash, _ string) error { return nil })
		r = trial.Record
		return err
	})
	return r, err
}

// inScratch returns a Tx that stores its objects and its stat cache in scratch. It must not be saved.
func (tx *Tx) inScratch(scratch *Scratch) (*Tx, error) {
	task := *tx.task
	task.objects = scratch.Objects
	trial := &Tx{Record: tx.Record.Clone(), task: &task}
	places := scratch.dir.Sandbox()
	cache, err := os.ReadFile(task.dir.Sandbox().StatCache())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the stat cache of %s: %w", task.name, err)
	}
	if err := os.MkdirAll(places.Meta(), 0o700); err != nil {
		return nil, fmt.Errorf("copy the stat cache of %s: %w", task.name, err)
	}
	if err := statedir.WriteFile(places.StatCache(), cache, 0o600); err != nil {
		return nil, err
	}
	config := trial.worktreeConfig()
	config.Meta = places.Meta()
	trial.work = worktree.Open(config)
	return trial, nil
}
