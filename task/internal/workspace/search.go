package workspace

import (
	"context"
	"slices"
	"sync"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// The limits of one search for a task's work on its target.
const (
	maxOwnCommitsSought  = 10
	maxCommitsSearched   = 1000
	maxMergesForEachPart = 3
)

// lookForWork records the most of the task's work that has got onto the target without taskr.
//
// Each part is looked for as a change to the last that was found. Taken by itself,
// work that has since dropped one of its files would be found in a commit that still has that.
func (f *follower) lookForWork(ctx context.Context, tip gitsafe.Hash) (isFound bool, err error) {
	r := &f.record
	landed, err := f.findProposals(ctx, tip)
	if err != nil {
		return false, err
	}
	own, err := f.ownCommits(landed.Head)
	if err != nil {
		return false, err
	}
	for _, commit := range own {
		found, err := f.find(ctx, landed, commit, tip, r.Searched)
		if err != nil {
			return false, err
		}
		if !found.IsZero() {
			landed = history.Landing{Head: commit, Commit: found, Ref: r.Target}
		}
	}
	if landed == r.Landed {
		return false, nil
	}
	// What the task has since may be only a sync.
	if landed.Head != r.Head && slices.Contains(own, r.Head) {
		hasAll, err := f.mergeAddsNothing(ctx, landed, r.Head, landed.Commit)
		if err != nil {
			return false, err
		}
		if hasAll {
			landed.Head = r.Head
		}
	}

	var open []history.Landing
	for _, proposal := range r.Proposals {
		goesFurther, err := history.Contains(f.objects, proposal.Head, landed.Head)
		if err != nil {
			return false, err
		}
		if goesFurther && proposal.Head != landed.Head {
			open = append(open, proposal)
		}
	}
	r.LandElsewhere(landed, open)
	f.hasNews = true
	return true, nil
}

// ownCommits returns the latest of the task's finished commits above one, oldest first.
func (f *follower) ownCommits(above gitsafe.Hash) ([]gitsafe.Hash, error) {
	r := f.record
	origins, err := OriginsOf(f.store.Repo, f.objects, r)
	if err != nil {
		return nil, err
	}
	line, err := history.Line(f.objects, r.Head, r.Start, above)
	if err != nil {
		return nil, err
	}
	own := history.Except(history.Among(line, origins.Own), origins.Marked)
	if RequireFinished(r) != nil {
		own = history.Except(own, []gitsafe.Hash{r.Head})
	}
	return own[max(0, len(own)-maxOwnCommitsSought):], nil
}

// findProposals returns the landing of the last proposal that the target has, or else the task's last landing.
func (f *follower) findProposals(ctx context.Context, tip gitsafe.Hash) (history.Landing, error) {
	r := f.record
	landed := r.Landed
	// A pull request's branch has commits of its own, which build on each other.
	onBranch := r.Landed
	for i, proposal := range r.Proposals {
		commits := []gitsafe.Hash{proposal.Commit}
		var err error
		if isLastOnItsBranch(r.Proposals, i) {
			commits, err = f.proposedCommits(proposal)
			if err != nil {
				return landed, err
			}
		}
		for _, commit := range commits {
			found, err := f.find(ctx, onBranch, commit, tip, r.Searched)
			if err != nil {
				return landed, err
			}
			if !found.IsZero() {
				onBranch = history.Landing{Head: commit, Commit: found}
				landed = history.Landing{Head: proposal.Head, Commit: found, Ref: r.Target}
				break
			}
		}
	}
	return landed, nil
}

func isLastOnItsBranch(proposals []history.Landing, i int) bool {
	return !slices.ContainsFunc(proposals[i+1:], func(later history.Landing) bool { return later.Ref == proposals[i].Ref })
}

// followProposals takes the tip of a pull request's branch for its last proposal, if the user has amended, rebased or signed that.
func (f *follower) followProposals(targetTip gitsafe.Hash) error {
	r := &f.record
	for i, proposal := range r.Proposals {
		if !isLastOnItsBranch(r.Proposals, i) {
			continue
		}
		tip, err := f.tipIfRewritten(proposal, targetTip)
		if err != nil {
			return err
		}
		if !tip.IsZero() {
			proposal.Commit = tip
			r.Proposals = append(r.Proposals, proposal)
			f.hasNews = true
		}
	}
	return nil
}

func (f *follower) tipIfRewritten(proposal history.Landing, targetTip gitsafe.Hash) (gitsafe.Hash, error) {
	tips, err := history.Tips(f.store.Repo, proposal.Ref)
	if err != nil || !slices.Contains(tips, proposal.Commit) {
		return gitsafe.Hash{}, err
	}
	tip := tips[0]
	// Otherwise the branch has it still, or was reset to before it, or to the target.
	for _, pair := range [][2]gitsafe.Hash{{tip, proposal.Commit}, {proposal.Commit, tip}, {targetTip, tip}} {
		if contains, err := history.Contains(f.objects, pair[0], pair[1]); err != nil || contains {
			return gitsafe.Hash{}, err
		}
	}
	// Or it is back on an earlier line of the task's proposals, as a remote has kept that.
	others, err := history.Only(f.objects, tip, proposal.Commit)
	isAmongThem := func(earlier history.Landing) bool { return slices.Contains(others, earlier.Commit) }
	if err != nil || slices.ContainsFunc(f.record.Proposals, isAmongThem) {
		return gitsafe.Hash{}, err
	}
	return tip, nil
}

// proposedCommits returns a proposal's commit, and the tips of its branch, here and upstream, to which reviewers may have added.
func (f *follower) proposedCommits(proposal history.Landing) ([]gitsafe.Hash, error) {
	commits := []gitsafe.Hash{proposal.Commit}
	for _, ref := range []string{proposal.Ref, f.store.Repo.Upstream(proposal.Ref)} {
		tip, err := f.store.Repo.Ref(ref)
		if err != nil {
			return nil, err
		}
		hasIt, err := history.Contains(f.objects, tip, proposal.Commit)
		if err != nil {
			return nil, err
		}
		if hasIt && !slices.Contains(commits, tip) {
			commits = append(commits, tip)
		}
	}
	return commits, nil
}

// find returns the first commit on the line of tip, and after searched, that has a task's work up to
// a commit: that commit itself, or its changes since an earlier landing. It returns zero if there is none.
func (f *follower) find(ctx context.Context, earlier history.Landing, work, tip, searched gitsafe.Hash) (gitsafe.Hash, error) {
	if !f.objects.Has(work) {
		return gitsafe.Hash{}, nil
	}
	hasCommit, err := history.Contains(f.objects, tip, work)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	if hasCommit {
		return history.Arrival(f.objects, tip, work)
	}
	revealed, _, err := earlier.Reveal(f.objects, work, tip)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	fork, err := history.ForkPoint(f.objects, revealed, tip, earlier.Head, f.record.After.Base)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	changes, err := history.Changes(f.objects, fork, work)
	if err != nil || len(changes) == 0 {
		return gitsafe.Hash{}, err
	}
	line, err := history.Line(f.objects, tip, work, searched)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	line = line[max(0, len(line)-maxCommitsSearched):]
	f.commitsSearched = max(f.commitsSearched, len(line))

	merges := 0
	forkArrival := sync.OnceValues(func() (gitsafe.Hash, error) { return f.findFork(ctx, earlier, fork, tip) })
	for _, commit := range line {
		likeness, err := f.compare(commit, changes)
		if err != nil {
			return commit, err
		}
		if likeness == history.Unlike {
			continue
		}
		// Work that goes back to an earlier version is like the commit that landed that version.
		arrival, err := forkArrival()
		if err != nil {
			return commit, err
		}
		isEarlier, err := history.Contains(f.objects, arrival, commit)
		if err != nil {
			return commit, err
		}
		switch {
		case isEarlier && commit != arrival:
			continue
		case likeness == history.Same:
			return commit, nil
		case merges == maxMergesForEachPart:
			continue
		}
		merges++
		hasAll, err := f.mergeAddsNothing(ctx, earlier, work, commit)
		if err != nil || hasAll {
			return commit, err
		}
	}
	return gitsafe.Hash{}, nil
}

// findFork returns the commit with which tip got what some work builds on, as a squash or a copy. It returns zero if there is none.
func (f *follower) findFork(ctx context.Context, earlier history.Landing, fork, tip gitsafe.Hash) (gitsafe.Hash, error) {
	hasEarlier, err := history.Contains(f.objects, tip, earlier.Commit)
	if err != nil || hasEarlier {
		return earlier.Commit, err
	}
	hasFork, err := history.Contains(f.objects, tip, fork)
	if err != nil || hasFork {
		return gitsafe.Hash{}, err
	}
	withoutParent := &follower{store: f.store, objects: f.objects}
	return withoutParent.find(ctx, history.Landing{}, fork, tip, gitsafe.Hash{})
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

func (f *follower) mergeAddsNothing(ctx context.Context, earlier history.Landing, work, commit gitsafe.Hash) (bool, error) {
	tree, err := history.TreeOf(f.objects, commit)
	if err != nil {
		return false, err
	}
	work, standIn, err := earlier.Reveal(f.objects, work, commit)
	if err != nil {
		return false, err
	}
	standIn, err = history.WithAncestors(f.objects, standIn, f.record.After.Base)
	if err != nil {
		return false, err
	}
	merged, err := f.store.Git.Merge(ctx, f.objects, sandboxgit.Side{Label: "target", Commit: standIn}, sandboxgit.Side{Label: "work", Commit: work})
	return merged.Tree == tree && len(merged.Conflicts) == 0, err
}
