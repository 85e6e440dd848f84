package task

import (
	"context"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/landing"
)

// MergeOptions say where and how tasks land.
type MergeOptions struct {
	// Into is the target, instead of each task's own.
	Into string
	// NewBranch is created with the result, and the target stays where it is.
	NewBranch string
	Squash    bool
	Message   string
	// Approve allows changes to protected paths.
	Approve bool
	// DryRun only reports each plan, and what would refuse it. It runs no gate and changes nothing.
	DryRun bool
}

// Landing is what became of one task or branch.
type Landing struct {
	Name   string `json:"name"`
	Landed bool   `json:"landed"`
	// Into is the branch that has it, at Commit. From is where the target was.
	Into    string        `json:"into"`
	From    gitsafe.Hash  `json:"from"`
	Commit  gitsafe.Hash  `json:"commit"`
	Verdict *gate.Verdict `json:"verdict,omitempty"`
	// Reason and Err say why it was set aside, or what went wrong after it had landed.
	Reason string `json:"reason,omitempty"`
	Err    error  `json:"-"`
	// Plan is set by a dry run.
	Plan *Plan `json:"plan,omitempty"`
}

// Merge lands tasks, or other local branches, in order. Each is merged with what
// is before it, and that very tree must have a clean pass. One that cannot land
// is set aside and the rest go on. The error is for what stops them all.
func (p *Project) Merge(ctx context.Context, names []string, o MergeOptions) ([]Landing, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	results, err := op.queue().Merge(ctx, names, landing.Options(o))
	if results == nil {
		return nil, err
	}
	landings := make([]Landing, len(results))
	for i, result := range results {
		landings[i] = Landing{
			Name:    result.Name,
			Landed:  result.Landed,
			Into:    result.Into,
			From:    result.From,
			Commit:  result.Commit,
			Verdict: result.Verdict,
			Reason:  result.Reason,
			Err:     result.Err,
		}
		if o.DryRun && result.Action != "" {
			landings[i].Plan = exportPlan(result.Plan, result.Action)
		}
	}
	return landings, err
}

// SyncOptions change what Sync does.
type SyncOptions struct {
	// From is the revision to bring in, instead of the task's target.
	From string
	// Resolved only accepts the conflicted files that have no markers as they are.
	Resolved bool
}

// Sync merges the target branch into a task. Conflicts are left as markers in
// the files, and the task is then [Conflicted].
func (p *Project) Sync(ctx context.Context, name string, o SyncOptions) (Status, error) {
	op, err := p.begin()
	if err != nil {
		return Status{}, err
	}
	task, err := op.tasks.Claim(ctx, name)
	if err != nil {
		return Status{}, err
	}
	defer task.Close()
	if o.Resolved {
		err = task.AcceptConflicts(task.Context())
	} else {
		err = task.Sync(task.Context(), o.From)
	}
	return op.statusOf(ctx, task.Record()), err
}
