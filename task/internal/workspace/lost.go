package workspace

import (
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// Nothing is kept of a task that is removed after it has landed. If its target then
// loses that landing, as by a reset, only the list of landings knows of the work.

// A lostTask is such a task.
type lostTask struct {
	trace  Trace
	record record.Record
}

// findLost returns the last task that has landed under some description, or nil if that is not lost, or git has pruned its work.
func (s *Store) findLost(ctx context.Context, objects *gitsafe.Store, matches func(Logged) bool) (*lostTask, error) {
	log, err := s.Landings()
	if err != nil {
		return nil, err
	}
	for _, entry := range slices.Backward(log) {
		if entry.IsTask && matches(entry) {
			return s.recallIfLost(ctx, objects, entry.Trace(log))
		}
	}
	return nil, nil
}

func (s *Store) recallIfLost(ctx context.Context, objects *gitsafe.Store, trace Trace) (*lostTask, error) {
	if trace.Last.IsProposal || !objects.Has(trace.Last.Commit) {
		return nil, nil
	}
	r, err := s.recordOfLanded(objects, trace)
	if err != nil {
		return nil, err
	}
	f := &follower{store: s, objects: objects, record: r}
	if err := f.follow(ctx); err != nil || f.record.State == record.Merged {
		return nil, err
	}
	return &lostTask{trace: trace, record: f.record}, nil
}

// lostParent returns a task's parent if that is lost, and otherwise nil.
func (s *Store) lostParent(ctx context.Context, objects *gitsafe.Store, r record.Record) (*Parent, error) {
	if r.After.Name == "" {
		return nil, nil
	}
	isParents := func(entry Logged) bool { return entry.Name == r.After.Name && entry.Created.Equal(r.After.Created) }
	lost, err := s.findLost(ctx, objects, isParents)
	if err != nil || lost == nil {
		return nil, err
	}
	return &Parent{Record: lost.record, IsRemoved: true}, nil
}

// bringBackLost reports whether a name is free and was that of a lost task, which then has a record again.
func (s *Store) bringBackLost(ctx context.Context, name string) (bool, error) {
	if s.Has(name) {
		return false, nil
	}
	scratch, err := s.NewScratch()
	if err != nil {
		return false, err
	}
	defer scratch.Close()
	lost, err := s.findLost(ctx, scratch.Objects, func(entry Logged) bool { return entry.Name == name })
	if err != nil || lost == nil {
		return false, err
	}
	return true, s.BringBack(ctx, scratch.Objects, lost.trace)
}
