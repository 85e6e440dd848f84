package workspace

import (
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// This file is about landings that their branch has lost, of which only the list of landings still knows.

// lastTrace returns the last task that matches. It is nil if there is none, if that was only proposed, or if git has pruned its landing.
func (s *Store) lastTrace(objects *gitsafe.Store, matches func(Logged) bool) (*Trace, error) {
	log, err := s.Landings()
	if err != nil {
		return nil, err
	}
	for _, entry := range slices.Backward(log) {
		if !entry.IsTask || !matches(entry) {
			continue
		}
		if entry.Landing.IsProposal || !objects.Has(entry.Landing.Commit) {
			break
		}
		trace := entry.Trace(log)
		return &trace, nil
	}
	return nil, nil
}

func (s *Store) parentsTrace(objects *gitsafe.Store, after record.After) (*Trace, error) {
	if after.Name == "" {
		return nil, nil
	}
	return s.lastTrace(objects, func(entry Logged) bool { return entry.Name == after.Name && entry.Created.Equal(after.Created) })
}

// lostParent is for a task of whose parent nothing was kept, since that had landed. It returns nil unless the landing is gone.
func (s *Store) lostParent(ctx context.Context, objects *gitsafe.Store, r record.Record) (*Parent, error) {
	trace, err := s.parentsTrace(objects, r.After)
	if err != nil || trace == nil {
		return nil, err
	}
	parent, err := s.Recall(ctx, *trace)
	if err != nil || parent.State == record.Merged {
		return nil, err
	}
	return &Parent{Record: parent, IsRemoved: true}, nil
}

// bringBackLost gives a record again to a task of which nothing was kept, if its landing is gone and its name is free.
func (s *Store) bringBackLost(ctx context.Context, name string) (isBack bool, err error) {
	objects, err := s.Repo.OpenStore("")
	if err != nil {
		return false, err
	}
	defer objects.Close()
	trace, err := s.lastTrace(objects, func(entry Logged) bool { return entry.Name == name })
	if err != nil || trace == nil || s.Has(name) {
		return false, err
	}
	r, err := s.Recall(ctx, *trace)
	if err != nil || r.State == record.Merged {
		return false, err
	}
	return true, s.BringBack(ctx, objects, *trace)
}

// hasAmendedParent reports whether tip has what the user has made of the parent's landing. That stands
// for the parent, although it lacks some of its changes: to land the parent again would undo the user's.
func (s *Store) hasAmendedParent(objects *gitsafe.Store, r, parent record.Record, tip gitsafe.Hash) (bool, error) {
	trace, err := s.parentsTrace(objects, r.After)
	if err != nil || trace == nil {
		return false, err
	}
	landing := trace.Last
	buildsOnLanding, err := history.Contains(objects, landing.Head, r.After.Base)
	if err != nil || (!buildsOnLanding && parent.Head != landing.Head) {
		return false, err
	}
	return s.HasAmended(objects, landing, tip)
}

// HasAmended reports whether tip has, in the place of a landing, what amends and rebases have made of that, and no revert of it.
func (s *Store) HasAmended(objects *gitsafe.Store, landing history.Landing, tip gitsafe.Hash) (bool, error) {
	if tip.IsZero() {
		return false, nil
	}
	since, err := history.Only(objects, tip, landing.Commit)
	if err != nil {
		return false, err
	}
	moves := slices.Concat(s.Repo.Reflog(landing.Ref), s.Repo.Reflog("HEAD"))
	amended, err := history.FindAmended(objects, since, landing.Commit, moves)
	if err != nil || amended.IsZero() {
		return false, err
	}
	revert, err := s.index.FindRevert(objects, since, []gitsafe.Hash{amended})
	return revert.IsZero(), err
}
