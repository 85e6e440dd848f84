package workspace

import (
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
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
	// A sync with its own pull request can give the task a reviewer's commit for its head.
	if landed != r.Landed && r.Head == r.Start && r.Head != landed.Head {
		hasProposal, err := history.Contains(f.objects, r.Head, landed.Head)
		if err != nil {
			return false, err
		}
		if hasProposal {
			own = append(own, r.Head)
		}
	}
	for _, commit := range own {
		found, err := f.find(ctx, search{earlier: landed, work: commit, tip: tip, searched: r.Searched, proof: f.proofFor(commit)})
		if err != nil {
			return false, err
		}
		if found.IsZero() {
			continue
		}
		isChance, err := f.isAlikeByChance(commit, found)
		if err != nil {
			return false, err
		}
		if !isChance {
			landed = history.Landing{Head: commit, Commit: found, Ref: r.Target}
		}
	}
	if landed == r.Landed {
		return false, nil
	}
	// What the task has since may be only a sync.
	if landed.Head != r.Head && slices.Contains(own, r.Head) {
		hasAll, err := f.mergeAddsNothing(ctx, search{earlier: landed, work: r.Head}, landed.Commit)
		if err != nil {
			return false, err
		}
		if hasAll {
			landed.Head = r.Head
		}
	}

	var open []history.Landing
	for _, proposal := range r.Proposals {
		goesFurther, err := proposal.GoesBeyond(f.objects, landed.Head)
		if err != nil {
			return false, err
		}
		if goesFurther {
			open = append(open, proposal)
		}
	}
	r.LandElsewhere(landed, open)
	f.hasNews = true
	return true, nil
}

// proofFor is strict about a commit that the task has gone on from. Another may have made the
// same change, and the task's later work would then take that back.
func (f *follower) proofFor(commit gitsafe.Hash) proof {
	if commit == f.record.Head {
		return hasChanges
	}
	return hasNoOthers
}

// isAlikeByChance reports whether the task has abandoned a commit's changes, and nothing but these ties the commit to one of the target.
func (f *follower) isAlikeByChance(own, found gitsafe.Hash) (bool, error) {
	isBrought, err := history.Contains(f.objects, found, own)
	if err != nil || isBrought {
		return false, err
	}
	original, err := history.Read(f.objects, own)
	if err != nil {
		return false, err
	}
	other, err := history.Read(f.objects, found)
	if err != nil || other.IsCopyOf(original) || len(original.Parents) == 0 {
		return false, err
	}
	undoing, err := history.Changes(f.objects, own, original.Parents[0])
	if err != nil || len(undoing) == 0 {
		return false, err
	}
	likeness, err := history.Compare(f.objects, f.record.Tree, undoing)
	return likeness == history.Same, err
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
		needed := f.proofFor(proposal.Head)
		var err error
		if isLastOnItsBranch(r.Proposals, i) {
			needed = min(needed, cameByGit) // reviewers may have added to it
			commits, err = f.proposedCommits(proposal)
			if err != nil {
				return landed, err
			}
		}
		for _, commit := range commits {
			found, err := f.find(ctx, search{earlier: onBranch, work: commit, tip: tip, searched: r.Searched, below: proposal.Base, proof: needed})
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
		tips, err := history.Tips(f.store.Repo, proposal.Ref)
		if err != nil {
			return err
		}
		if tips[0].IsZero() && r.Reason == record.OnBranchReason(proposal.Ref) {
			r.Reason = ""
			f.hasNews = true
		}
		tip, err := f.tipIfRewritten(proposal, tips, targetTip)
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

// tipIfRewritten takes the tips that the proposal's branch has and has had.
func (f *follower) tipIfRewritten(proposal history.Landing, tips []gitsafe.Hash, targetTip gitsafe.Hash) (gitsafe.Hash, error) {
	if tips[0].IsZero() || !slices.Contains(tips, proposal.Commit) {
		return gitsafe.Hash{}, nil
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
