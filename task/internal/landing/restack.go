package landing

import (
	"context"
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// This file has the plans for a pull request's branch that a merge of the work would get wrong.

// takeBack notices work that was reset to before its last proposal, and goes on from a commit that undoes the difference.
func (p *planner) takeBack() error {
	objects := p.source.Objects
	proposed := p.plan.landed.Head
	if !p.plan.landed.IsProposal {
		return nil
	}
	wasReset, err := p.plan.landed.GoesBeyond(objects, p.source.Commit)
	if err != nil || !wasReset {
		return err
	}
	undone, err := history.ListOnly(objects, proposed, p.source.Commit)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("Take back %q", undone.Newest[0].Subject)
	if undone.Count > 1 {
		text = "Take back " + undone.Amount() + "\n\n" + undone.String()
	}
	tree, err := history.TreeOf(objects, p.source.Commit)
	if err != nil {
		return err
	}
	p.source.Commit, err = objects.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{proposed}, Message: text})
	p.source.Origins = p.source.Origins.Clone()
	p.source.Origins.AddOwn(p.source.Commit)
	return err
}

// needsRestack reports whether the branch has a state of the task's parent that has since been changed or squashed upstream.
func (p *planner) needsRestack() (bool, error) {
	proposal := p.plan.landed
	if !p.target.UpstreamHasParent || !proposal.IsProposal || proposal.Base.IsZero() {
		return false, nil
	}
	branchIsCurrent, err := history.Contains(p.source.Objects, p.target.Tip, p.target.Upstream)
	if err != nil || branchIsCurrent {
		return false, err
	}
	upstreamHasBase, err := history.Contains(p.source.Objects, p.target.Upstream, proposal.Base)
	return !upstreamHasBase || proposal.Below != p.source.Below, err
}

// restack finds the tree that the work would have upstream, with whatever others have added to the branch.
func (p *planner) restack(ctx context.Context) error {
	objects := p.source.Objects
	proposal := p.plan.landed
	now := p.source
	now.Landings = nil
	wanted, err := NewPlan(ctx, p.git, now, Target{Ref: p.target.UpstreamName, Tip: p.target.Upstream})
	if err != nil || wanted.IsBlocked() {
		p.plan.Conflicts = wanted.Conflicts
		p.plan.Dropped = wanted.Dropped
		return err
	}
	// Those additions are how the branch differs from the work as it was proposed.
	proposed, err := history.TreeOf(objects, proposal.Commit)
	if err != nil {
		return err
	}
	if objects.Has(proposal.Head) {
		then := now
		then.Commit = proposal.Head
		then.Below = proposal.Below
		had, err := NewPlan(ctx, p.git, then, Target{Ref: p.target.UpstreamName, Tip: proposal.Base})
		if err != nil {
			return err
		}
		if !had.IsBlocked() {
			proposed = had.After
		}
	}
	return p.mergeTrees(ctx, proposed, wanted.After)
}

// mergeTrees makes on the target the changes that lead from one tree to another.
func (p *planner) mergeTrees(ctx context.Context, from, to gitsafe.Hash) error {
	objects := p.source.Objects
	base, err := objects.WriteCommit(gitsafe.Commit{Tree: from, Message: "merge"})
	if err != nil {
		return err
	}
	var sides []sandboxgit.Side
	for i, tree := range []gitsafe.Hash{p.plan.Before, to} {
		commit, err := objects.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{base}, Message: "merge"})
		if err != nil {
			return err
		}
		sides = append(sides, sandboxgit.Side{Label: fmt.Sprint("side", i), Commit: commit})
	}
	merged, err := p.git.Merge(ctx, objects, sides[0], sides[1])
	p.plan.After = merged.Tree
	p.plan.Conflicts = merged.Conflicts
	p.plan.Drivers = merged.Drivers
	return err
}
