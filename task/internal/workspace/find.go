package workspace

import (
	"context"
	"sync"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// A search is for the first commit on the line of tip, and after searched, that has a task's
// work up to a commit: that commit itself, or its changes since an earlier landing.
type search struct {
	earlier             history.Landing
	work, tip, searched gitsafe.Hash
	// below, if set, has the work of the task's parent, as a pull request's branch has that.
	below gitsafe.Hash
	proof proof
}

// proof is what it takes for a commit to count as some work. Each includes those before it.
type proof int

const (
	hasChanges proof = iota
	// cameByGit leaves out what taskr has landed, which it knows to be another's.
	cameByGit
	hasNoOthers
)

// find returns zero if there is no such commit.
func (f *follower) find(ctx context.Context, s search) (gitsafe.Hash, error) {
	if !f.objects.Has(s.work) {
		return gitsafe.Hash{}, nil
	}
	hasCommit, err := history.Contains(f.objects, s.tip, s.work)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	if hasCommit {
		return history.Arrival(f.objects, s.tip, s.work)
	}
	revealed, _, err := s.earlier.Reveal(f.objects, s.work, s.tip)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	fork, err := history.ForkPoint(f.objects, revealed, s.tip, s.earlier.Head, s.below, f.record.After.Base)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	return f.findChanges(ctx, s, fork)
}

// findChanges looks for what the work has changed since a fork.
func (f *follower) findChanges(ctx context.Context, s search, fork gitsafe.Hash) (gitsafe.Hash, error) {
	changes, err := history.Changes(f.objects, fork, s.work)
	if err != nil || len(changes) == 0 {
		return gitsafe.Hash{}, err
	}
	line, err := history.Line(f.objects, s.tip, s.work, s.searched)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	line = line[max(0, len(line)-maxCommitsSearched):]
	f.commitsSearched = max(f.commitsSearched, len(line))

	merges := 0
	forkArrival := sync.OnceValues(func() (gitsafe.Hash, error) { return f.findFork(ctx, s, fork) })
	for _, commit := range line {
		likeness, err := f.compare(commit, changes)
		if err != nil {
			return commit, err
		}
		if likeness == history.Unlike {
			continue
		}
		arrival, err := forkArrival()
		if err != nil {
			return commit, err
		}
		counts, err := f.counts(s, commit, arrival)
		switch {
		case err != nil:
			return commit, err
		case counts && likeness == history.Same:
			return commit, nil
		case !counts, merges == maxMergesForEachPart:
			continue
		}
		merges++
		hasAll, err := f.mergeAddsNothing(ctx, s, commit)
		if err != nil || hasAll {
			return commit, err
		}
	}
	return gitsafe.Hash{}, nil
}

// counts reports whether a commit that is like some work may be that work. The target got what that builds on with forkArrival.
func (f *follower) counts(s search, commit, forkArrival gitsafe.Hash) (bool, error) {
	// Work that goes back to an earlier version is like the commit that landed that version.
	isNoLater, err := history.Contains(f.objects, forkArrival, commit)
	if err != nil || (isNoLater && commit != forkArrival) {
		return false, err
	}
	if s.proof < cameByGit {
		return true, nil
	}
	isAnothers, err := history.CameByTaskr(f.store.Repo, f.objects, f.record.Target, commit)
	if err != nil || isAnothers || s.proof < hasNoOthers {
		return !isAnothers, err
	}
	return f.hasOnly(commit, s.work)
}

// hasOnly reports whether a commit makes no change that some work lacks.
func (f *follower) hasOnly(commit, work gitsafe.Hash) (bool, error) {
	itsChanges, err := history.ChangesBy(f.objects, commit)
	if err != nil {
		return false, err
	}
	workTree, err := history.TreeOf(f.objects, work)
	if err != nil {
		return false, err
	}
	likeness, err := history.Compare(f.objects, workTree, itsChanges)
	return likeness != history.Unlike, err
}

// findFork returns the commit with which the target got what some work builds on, as a squash or a copy. It returns zero if there is none.
func (f *follower) findFork(ctx context.Context, s search, fork gitsafe.Hash) (gitsafe.Hash, error) {
	hasEarlier, err := history.Contains(f.objects, s.tip, s.earlier.Commit)
	if err != nil || hasEarlier {
		return s.earlier.Commit, err
	}
	hasFork, err := history.Contains(f.objects, s.tip, fork)
	if err != nil || hasFork {
		return gitsafe.Hash{}, err
	}
	withoutParent := &follower{store: f.store, objects: f.objects}
	return withoutParent.find(ctx, search{work: fork, tip: s.tip})
}

func (f *follower) compare(commit gitsafe.Hash, changes []gitsafe.Change) (history.Likeness, error) {
	touches, err := f.store.index.Touches(f.objects, commit, changes)
	if err != nil || !touches {
		return history.Unlike, err
	}
	tree, err := history.TreeOf(f.objects, commit)
	if err != nil {
		return history.Unlike, err
	}
	return history.Compare(f.objects, tree, changes)
}

func (f *follower) mergeAddsNothing(ctx context.Context, s search, commit gitsafe.Hash) (bool, error) {
	tree, err := history.TreeOf(f.objects, commit)
	if err != nil {
		return false, err
	}
	work, standIn, err := s.earlier.Reveal(f.objects, s.work, commit)
	if err != nil {
		return false, err
	}
	standIn, err = history.WithAncestors(f.objects, standIn, s.below, f.record.After.Base)
	if err != nil {
		return false, err
	}
	merged, err := f.store.Git.Merge(ctx, f.objects, sandboxgit.Side{Label: "target", Commit: standIn}, sandboxgit.Side{Label: "work", Commit: work})
	return merged.Tree == tree && len(merged.Conflicts) == 0, err
}
