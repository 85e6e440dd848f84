package workspace

import (
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// takenByServer is for a sync from a remote's copy of the target, which may have squashed the work of the task or of one below it.
// No record knows of that until the user pulls. It returns the task's commits whose work that copy has.
func (s *syncer) takenByServer(ctx context.Context) ([]gitsafe.Hash, error) {
	isFetched, err := s.isFromRemoteTarget()
	if err != nil || !isFetched {
		return nil, err
	}
	t := s.tx.task
	var taken []gitsafe.Hash
	var seen []string
	var childsBase gitsafe.Hash
	for r := s.before; !slices.Contains(seen, r.Name); {
		seen = append(seen, r.Name)
		head, err := s.workOnServer(ctx, r)
		if err != nil {
			return nil, err
		}
		if head == r.Head && !childsBase.IsZero() { // the child may have an earlier state of it
			head = childsBase
		}
		hasIt, err := history.Contains(t.objects, s.before.Head, head)
		if err != nil {
			return nil, err
		}
		if hasIt {
			taken = append(taken, head)
		}
		parent, err := t.store.ReadParent(r)
		if err != nil || parent == nil {
			return taken, err
		}
		childsBase = r.After.Base
		r = parent.Record
	}
	return taken, nil
}

func (s *syncer) isFromRemoteTarget() (bool, error) {
	repo := s.tx.task.origin
	if s.isHome {
		return false, nil
	}
	for _, ref := range history.RemoteCopies(repo, s.before.Target) {
		if tip, err := repo.Ref(ref); err != nil || tip == s.from.Commit {
			return err == nil, err
		}
	}
	return false, nil
}

// workOnServer returns the last commit of a task whose work the sync's source has and the target lacks, or else zero.
func (s *syncer) workOnServer(ctx context.Context, r record.Record) (gitsafe.Hash, error) {
	t := s.tx.task
	if !t.objects.Has(r.Head) {
		return gitsafe.Hash{}, nil
	}
	f := &follower{store: t.store, objects: t.objects, record: r.Clone()}
	isFound, err := f.lookForWork(ctx, s.from.Commit)
	if err != nil || !isFound {
		return gitsafe.Hash{}, err
	}
	// After an earlier sync from there, git finds the right base by itself.
	hasLanding, err := history.Contains(t.objects, s.before.Head, f.record.Landed.Commit)
	if err != nil || hasLanding {
		return gitsafe.Hash{}, err
	}
	return f.record.Landed.Head, nil
}
