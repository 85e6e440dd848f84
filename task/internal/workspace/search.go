package workspace

import (
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// The limits of one search for a task's work on its target.
const (
	maxOwnCommitsSought   = 10
	maxCommitsSearched    = 1000
	maxMergesForEachProbe = 3
)

// A probe is a commit whose changes are looked for. If they are found, the task's work up to head has landed.
type probe struct{ commit, head gitsafe.Hash }

// lookForWork records the most of the task's work that has got onto the target without taskr.
func (f *follower) lookForWork(ctx context.Context, tip gitsafe.Hash) (isFound bool, err error) {
	r := &f.record
	probes, err := f.probes()
	if err != nil {
		return false, err
	}
	for _, p := range probes {
		found, err := f.find(ctx, *r, p.commit, tip, r.Searched)
		if err != nil {
			return false, err
		}
		if found.IsZero() {
			continue
		}
		var open []history.Landing
		for _, proposal := range r.Proposals {
			goesFurther, err := history.Contains(f.objects, proposal.Head, p.head)
			if err != nil {
				return false, err
			}
			if goesFurther && proposal.Head != p.head {
				open = append(open, proposal)
			}
		}
		r.LandElsewhere(history.Landing{Head: p.head, Commit: found, Ref: r.Target}, open)
		f.hasNews = true
		return true, nil
	}
	return false, nil
}

// probes returns the task's head, then what its pull requests have, and then its earlier commits.
func (f *follower) probes() ([]probe, error) {
	r := f.record
	origins, err := OriginsOf(f.store.Repo, f.objects, r)
	if err != nil {
		return nil, err
	}
	line, err := history.Line(f.objects, r.Head, r.Start, r.Landed.Head)
	if err != nil {
		return nil, err
	}
	own := history.Except(history.Among(line, origins.Own), origins.Marked)
	if RequireFinished(r) != nil {
		own = history.Except(own, []gitsafe.Hash{r.Head})
	}
	var probes []probe
	for _, commit := range slices.Backward(own[max(0, len(own)-maxOwnCommitsSought):]) {
		probes = append(probes, probe{commit: commit, head: commit})
	}
	place := 0
	if len(probes) > 0 && probes[0].head == r.Head {
		place = 1
	}
	for _, proposal := range r.Proposals {
		proposed, err := f.proposedCommits(proposal)
		if err != nil {
			return nil, err
		}
		for _, commit := range proposed {
			probes = slices.Insert(probes, place, probe{commit: commit, head: proposal.Head})
		}
	}
	return probes, nil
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
// a commit: that commit itself, or its changes. It returns zero if there is none.
func (f *follower) find(ctx context.Context, r record.Record, work, tip, searched gitsafe.Hash) (gitsafe.Hash, error) {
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
	settled := []gitsafe.Hash{r.Landed.Head, r.After.Base}
	fork, err := history.ForkPoint(f.objects, work, append(settled, tip)...)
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
	for _, commit := range line {
		likeness, err := f.compare(commit, changes)
		if err != nil || likeness == history.Same {
			return commit, err
		}
		if likeness == history.Unlike || merges == maxMergesForEachProbe {
			continue
		}
		merges++
		hasAll, err := f.mergeAddsNothing(ctx, commit, work, settled)
		if err != nil || hasAll {
			return commit, err
		}
	}
	return gitsafe.Hash{}, nil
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

func (f *follower) mergeAddsNothing(ctx context.Context, commit, work gitsafe.Hash, settled []gitsafe.Hash) (bool, error) {
	tree, err := history.TreeOf(f.objects, commit)
	if err != nil {
		return false, err
	}
	standIn, err := history.WithAncestors(f.objects, commit, settled...)
	if err != nil {
		return false, err
	}
	merged, err := f.store.Git.Merge(ctx, f.objects, sandboxgit.Side{Label: "target", Commit: standIn}, sandboxgit.Side{Label: "work", Commit: work})
	return merged.Tree == tree && len(merged.Conflicts) == 0, err
}
