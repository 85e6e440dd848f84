package landing

import (
	"context"
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/protect"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// Target is a branch at one moment.
type Target struct {
	// Ref is its full name.
	Ref string
	Tip gitsafe.Hash
	// Protect says what is protected beyond the built-in names.
	Protect protect.Rules
	// PullRequest names the branch of one, if the result goes there. Upstream is then the tip of the branch that it is for, unless Tip is that.
	PullRequest  string
	Upstream     gitsafe.Hash
	UpstreamName string
	// UpstreamHasParent says that the work builds on a parent, which that branch has.
	UpstreamHasParent bool
}

// Plan is what would land on a target, whatever the [Strategy]. It is the one
// answer that diff, show, list, the approval of protected paths and merge go by.
type Plan struct {
	// AlreadyIn is set if the target has all of the work.
	AlreadyIn bool
	// Linear is set if the target's tip is on the work's first-parent chain.
	Linear bool

	// Before is the target's tree, and After the tree that would land. If the plan
	// is blocked, there is no such tree, and the two are the work's own side.
	Before, After gitsafe.Hash
	// Changed lists the paths in which those differ, and Protected the ones among them that need approval.
	Changed, Protected []string

	// Own are the commits that were made for the work. Foreign are the others that would land with it.
	Own, Foreign history.Listing
	// Dropped are commits that the work got from its target, which no longer has them. They block the plan.
	Dropped history.Listing
	// Conflicts lists the paths that git could not merge. They block the plan too.
	Conflicts []string
	Drivers   []sandboxgit.Driver
	// Behind counts the commits that the target has gained since a task's start. Only a [Review] has it.
	Behind int
	// Parent names the task that has to land first. The plan is then for that one's branch. Only a [Review] has it.
	Parent string

	// The rest is for a [Strategy].

	// landed is the work's last landing that the target has.
	landed history.Landing
	// head is the work's commit, and ahead are the commits to land. Settled stay behind, with their ancestors, and count as merged.
	head           gitsafe.Hash
	ahead, settled []gitsafe.Hash
	// upstream are the newest commits that the work has from the target's Upstream, and the target lacks.
	upstream []gitsafe.Hash
	// mustRebase says that a merge would bring commits that are to stay behind, or copies of ones that have landed.
	mustRebase bool
	// isRestack says that upstream brings a new state of the work's parent.
	isRestack bool
}

// IsBlocked reports whether the work has to be synced before it can land.
func (p Plan) IsBlocked() bool { return len(p.Conflicts) > 0 || p.Dropped.Count > 0 }

// NewPlan works out what would land. It writes only to the source's objects, and moves no ref.
func NewPlan(ctx context.Context, git *sandboxgit.Git, source Source, target Target) (Plan, error) {
	p := planner{git: git, source: source, target: target}
	if err := p.compareHistories(); err != nil {
		return Plan{}, err
	}
	if err := p.findTrees(ctx); err != nil {
		return Plan{}, err
	}
	err := p.plan.listChanges(source.Objects, target)
	return p.plan, err
}

// planner fills in one plan.
type planner struct {
	git    *sandboxgit.Git
	source Source
	target Target
	plan   Plan
}

func (p *planner) compareHistories() (err error) {
	objects := p.source.Objects
	plan := &p.plan
	// After a squash or a rebase the target has the work up to then, though it lacks those commits.
	plan.landed, err = history.LandingIn(objects, p.target.Tip, p.source.Landings)
	if err != nil {
		return err
	}
	if err := p.takeBack(); err != nil {
		return err
	}
	head := p.source.Commit
	plan.head = head
	plan.isRestack, err = p.needsRestack()
	if err != nil {
		return err
	}
	lacking, behind, err := history.Split(objects, head, p.target.Tip, plan.landed.Head, p.source.Below)
	if err != nil {
		return err
	}
	plan.ahead, err = history.Only(objects, head, p.target.Tip, plan.landed.Head, p.source.Below, p.target.Upstream)
	if err != nil || (len(plan.ahead) == 0 && !plan.isRestack) {
		plan.AlreadyIn = true
		return err
	}
	plan.settled, err = history.Tops(objects, behind)
	if err != nil {
		return err
	}
	plan.upstream, err = history.Tops(objects, history.Except(lacking, plan.ahead))
	if err != nil {
		return err
	}
	if plan.isRestack {
		plan.upstream = []gitsafe.Hash{p.target.Upstream}
	}
	if err := p.checkForRewrite(); err != nil {
		return err
	}
	plan.mustRebase = plan.mustRebase || plan.isRestack || len(behind) > 0
	below, err := history.FirstParentBelow(objects, head, lacking)
	if err != nil {
		return err
	}
	plan.Linear = below == p.target.Tip && !plan.mustRebase
	return p.sortCommits(plan.ahead)
}

// checkForRewrite notices work that was amended or rebased after it had landed, and has not taken the landing in.
func (p *planner) checkForRewrite() error {
	objects := p.source.Objects
	landed := p.plan.landed
	if landed.Head.IsZero() || !objects.Has(landed.Head) {
		return nil
	}
	for _, commit := range []gitsafe.Hash{landed.Head, landed.Commit} {
		if hasIt, err := history.Contains(objects, p.source.Commit, commit); err != nil || hasIt {
			return err
		}
	}
	p.plan.mustRebase = true
	p.plan.settled = append(p.plan.settled, landed.Head)
	return nil
}

// sortCommits tells apart the kinds of commits that the work has and the target lacks.
func (p *planner) sortCommits(ahead []gitsafe.Hash) error {
	objects := p.source.Objects
	var others []gitsafe.Hash
	if p.source.Origins != nil {
		others = history.Except(ahead, p.source.Origins.Own)
	}
	dropped, err := p.source.droppedAmong(others)
	if err != nil {
		return err
	}
	p.plan.Own, err = history.List(objects, history.Except(ahead, others))
	if err != nil {
		return err
	}
	p.plan.Foreign, err = history.List(objects, history.Except(others, dropped))
	if err != nil {
		return err
	}
	p.plan.Dropped, err = history.List(objects, dropped)
	return err
}

func (p *planner) findTrees(ctx context.Context) (err error) {
	objects := p.source.Objects
	p.plan.Before, err = history.TreeOf(objects, p.target.Tip)
	if err != nil {
		return err
	}
	switch {
	case p.plan.AlreadyIn:
		p.plan.After = p.plan.Before
	case p.plan.isRestack:
		err = p.restack(ctx)
	case p.plan.Linear:
		p.plan.After, err = history.TreeOf(objects, p.source.Commit)
	case p.plan.Dropped.Count == 0:
		err = p.merge(ctx)
	}
	if err != nil || !p.plan.IsBlocked() {
		return err
	}
	fork, err := p.source.forkPoint(p.target.Tip, p.plan.landed.Head, p.source.Below)
	if err != nil {
		return err
	}
	return p.plan.setTrees(objects, fork, p.source.Commit)
}

// refuseUnrelatedBranch does as git merge does. A task may be unrelated, since its plan names the commits that it did not make.
func (p *planner) refuseUnrelatedBranch() error {
	if isTask := p.source.Origins != nil; isTask {
		return nil
	}
	fork, err := history.ForkPoint(p.source.Objects, p.source.Commit, p.target.Tip)
	if err != nil || fork != p.source.Commit {
		return err
	}
	text := p.source.Label + " has no commit in common with " + history.ShortName(p.target.Ref)
	return problem.Refusal(text, "to land it all the same, start a task with --base "+p.source.Label)
}

func (p *planner) merge(ctx context.Context) error {
	if err := p.refuseUnrelatedBranch(); err != nil {
		return err
	}
	work, tip, err := p.plan.landed.Reveal(p.source.Objects, p.source.Commit, p.target.Tip)
	if err != nil {
		return err
	}
	settled, err := p.settledForMerge()
	if err != nil {
		return err
	}
	tip, err = history.WithAncestors(p.source.Objects, tip, settled...)
	if err != nil {
		return err
	}
	ours := sandboxgit.Side{Label: history.ShortName(p.target.Ref), Commit: tip}
	theirs := sandboxgit.Side{Label: p.source.Label, Commit: work}
	merged, err := p.git.Merge(ctx, p.source.Objects, ours, theirs)
	if err != nil {
		return err
	}
	p.plan.After = merged.Tree
	p.plan.Conflicts = merged.Conflicts
	p.plan.Drivers = merged.Drivers
	return nil
}

// settledForMerge leaves out what was proposed, once the work has taken in the branch that has it as a squash
// or as copies. git would otherwise merge from both, and find a conflict in each line that a reviewer has changed.
func (p *planner) settledForMerge() ([]gitsafe.Hash, error) {
	proposal := p.plan.landed
	if !proposal.IsProposal {
		return p.plan.settled, nil
	}
	hasBranch, err := history.Contains(p.source.Objects, p.source.Commit, proposal.Commit)
	if err != nil || !hasBranch {
		return p.plan.settled, err
	}
	return history.Except(p.plan.settled, []gitsafe.Hash{proposal.Head}), nil
}

func (p *Plan) setTrees(objects *gitsafe.Store, from, to gitsafe.Hash) (err error) {
	p.Before, err = history.TreeOf(objects, from)
	if err != nil {
		return err
	}
	p.After, err = history.TreeOf(objects, to)
	return err
}

func (p *Plan) listChanges(objects *gitsafe.Store, target Target) error {
	changes, err := objects.Diff(p.Before, p.After)
	if err != nil {
		return fmt.Errorf("list the changed files: %w", err)
	}
	for _, change := range changes {
		p.Changed = append(p.Changed, change.Path)
	}
	rules := target.Protect
	rules.Branch = target.Ref
	p.Protected, err = protect.Paths(objects, p.Before, changes, rules)
	return err
}
