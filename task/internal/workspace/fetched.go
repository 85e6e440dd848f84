package workspace

import (
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// A record follows the local target. This file refuses what would go wrong while the user has only fetched the server's.

// RequirePulled refuses if a remote's copy of the target has squashed or rebased the work of a task, or of one below it, and the
// target has yet to get that. git would merge from before that work, and so bring back what the task has deleted since.
func (s *Store) RequirePulled(ctx context.Context, objects *gitsafe.Store, r record.Record, remote history.RefTip) error {
	local, err := s.Repo.Ref(r.Target)
	if err != nil || local.IsZero() {
		return err
	}
	if isPulled, err := history.Contains(objects, local, remote.Commit); err != nil || isPulled {
		return err
	}
	for seen := []string{}; !slices.Contains(seen, r.Name); {
		seen = append(seen, r.Name)
		isTaken, err := s.hasUnpulledCopy(ctx, objects, r, local, remote.Commit)
		if err != nil {
			return err
		}
		if isTaken {
			return notPulled(history.UpstreamName(remote.Ref)+" has taken work of "+r.Name, r.Target)
		}
		parent, err := s.ReadParent(r)
		if err != nil || parent == nil {
			return err
		}
		r = parent.Record
	}
	return nil
}

// hasUnpulledCopy reports whether fetched has a task's work in other commits than the task's, and local lacks those.
func (s *Store) hasUnpulledCopy(ctx context.Context, objects *gitsafe.Store, r record.Record, local, fetched gitsafe.Hash) (bool, error) {
	if !objects.Has(r.Head) {
		return false, nil
	}
	f := &follower{store: s, objects: objects, record: r.Clone()}
	isFound, err := f.lookForWork(ctx, fetched)
	if err != nil || !isFound {
		return false, err
	}
	landed := f.record.Landed
	if isOriginal, err := history.Contains(objects, fetched, landed.Head); err != nil || isOriginal {
		return false, err
	}
	isPulled, err := history.Contains(objects, local, landed.Commit)
	return !isPulled, err
}

// requirePulledSource is for a sync from a remote's copy of the target.
func (s *syncer) requirePulledSource(ctx context.Context) error {
	t := s.tx.task
	for _, remote := range s.fetched {
		if remote.Commit == s.from.Commit {
			return t.store.RequirePulled(ctx, t.objects, s.before, remote)
		}
	}
	return nil
}

// requireNoFetchedCommits is for a rebase, which would make the task's own copies of those that it has from a remote's target.
func (s *syncer) requireNoFetchedCommits() error {
	t := s.tx.task
	others := history.Except(s.ahead, s.before.Origins.Own)
	if len(others) == 0 {
		return nil
	}
	for _, remote := range s.fetched {
		unpulled, err := history.Only(t.objects, remote.Commit, s.from.Commit)
		if err != nil {
			return err
		}
		if len(history.Among(others, unpulled)) > 0 {
			return notPulled("a rebase would copy what "+s.before.Name+" has from "+history.UpstreamName(remote.Ref), s.before.Target)
		}
	}
	return nil
}

func notPulled(text, target string) error {
	branch := history.ShortName(target)
	return problem.Refusal(text+", and "+branch+" does not have that yet", "pull it into "+branch+", and run the command again")
}
