package landing

import (
	"cmp"
	"context"
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/protect"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// Source is work that could land.
type Source struct {
	// Objects has the work, and takes the objects of the merge.
	Objects *gitsafe.Store
	// Label names it in messages and conflict markers.
	Label  string
	Commit gitsafe.Hash
	// Landed is its previous landing, if it has had one.
	Landed        history.Landing
	SquashMessage string
}

// Target is a branch at one moment.
type Target struct {
	// Ref is its full name.
	Ref string
	Tip gitsafe.Hash
	// Protect lists the protected paths beyond the built-in ones.
	Protect []string
}

// Strategy says what history a landing leaves.
type Strategy struct {
	// Squash makes one commit on the target. Otherwise it is a fast-forward or a merge commit.
	Squash bool
	// Message, if set, is that of the commit that is made.
	Message string
}

// Plan is what would land.
type Plan struct {
	Target Target
	// AlreadyIn is set if the target has all of the work. Nothing below is set then.
	AlreadyIn bool
	// Conflicts lists the paths that git could not merge. Nothing below is set if there are any.
	Conflicts []string
	// Commit is the target's new tip, and Tree its tree.
	Commit, Tree gitsafe.Hash
	// Protected lists the protected paths among those that change.
	Protected []string
}

// NewPlan works out what would land. It writes only to the source's objects, and moves no ref.
func NewPlan(ctx context.Context, git *sandboxgit.Git, source Source, target Target, strategy Strategy) (Plan, error) {
	objects := source.Objects
	plan := Plan{Target: target}
	var err error
	plan.AlreadyIn, err = history.Contains(objects, target.Tip, source.Commit)
	if err != nil || plan.AlreadyIn {
		return plan, err
	}
	fastForward, err := history.Contains(objects, source.Commit, target.Tip)
	if err != nil {
		return plan, err
	}
	var merged sandboxgit.Merged
	if fastForward {
		merged.Tree, err = history.TreeOf(objects, source.Commit)
	} else {
		merged, err = mergeTrees(ctx, git, source, target)
	}
	plan.Conflicts = merged.Conflicts
	if err != nil || len(plan.Conflicts) > 0 {
		return plan, err
	}

	before, err := history.TreeOf(objects, target.Tip)
	if err != nil {
		return plan, err
	}
	// A squash keeps no history, so the same files mean that there is nothing to add.
	if strategy.Squash && merged.Tree == before {
		plan.AlreadyIn = true
		return plan, nil
	}
	changes, err := objects.Diff(before, merged.Tree)
	if err != nil {
		return plan, fmt.Errorf("list what %s changes: %w", source.Label, err)
	}
	plan.Tree = merged.Tree
	plan.Protected = protect.Paths(objects, plan.Tree, changes, target.Protect)
	if fastForward && !strategy.Squash {
		plan.Commit = source.Commit
		return plan, nil
	}
	plan.Commit, err = objects.WriteCommit(strategy.commit(source, target, plan.Tree))
	if err != nil {
		return plan, fmt.Errorf("commit the merge of %s: %w", source.Label, err)
	}
	return plan, nil
}

func mergeTrees(ctx context.Context, git *sandboxgit.Git, source Source, target Target) (sandboxgit.Merged, error) {
	work, tip, err := source.Landed.Reveal(source.Objects, source.Commit, target.Tip)
	if err != nil {
		return sandboxgit.Merged{}, err
	}
	ours := sandboxgit.Side{Label: history.ShortName(target.Ref), Commit: tip}
	theirs := sandboxgit.Side{Label: source.Label, Commit: work}
	return git.Merge(ctx, source.Objects, ours, theirs)
}

func (s Strategy) commit(source Source, target Target, tree gitsafe.Hash) gitsafe.Commit {
	if s.Squash {
		return gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{target.Tip}, Message: cmp.Or(s.Message, source.SquashMessage)}
	}
	return gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{target.Tip, source.Commit}, Message: cmp.Or(s.Message, "Merge "+source.Label)}
}
