package task

import (
	"context"
	"fmt"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/landing"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// MergeOptions say where and how tasks land.
type MergeOptions struct {
	// Into is the target, instead of each task's own.
	Into string
	// NewBranch gets the result, and the target stays where it is. It must
	// not exist, unless one of the tasks has made it by an earlier merge.
	NewBranch string
	// Squash is short for the Strategy "squash".
	Squash  bool
	Message string
	// Approve allows changes to protected paths.
	Approve bool
	// DryRun only reports each plan, and what would refuse it. It runs no gate and changes nothing.
	DryRun bool
	// Strategy is "merge", "squash" or "rebase". If it is empty, the settings choose, and by default "merge".
	Strategy string
	// NoSign leaves the commits unsigned, although the user's git signs.
	NoSign bool
	// Remove removes each task that has landed.
	Remove bool
	// Together gates the tasks once, on top of each other. If that fails, it bisects
	// and sets the culprits aside. The tip that lands has passed; the commits below it were not gated alone.
	Together bool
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
	// Signed says that the commits are. Unsigned says why they are not, if the user's git would have signed them.
	Signed   bool   `json:"signed,omitempty"`
	Unsigned string `json:"unsigned,omitempty"`
	// GatedWith is set in the place of Verdict if only a later landing of the same merge was gated, and names that.
	GatedWith string `json:"gated_with,omitempty"`
	// Upstream is set if the new branch was added to, and is the tip of the branch that its pull request is for.
	Upstream gitsafe.Hash `json:"upstream,omitzero"`
	Removed  bool         `json:"removed,omitempty"`
}

// Merge lands tasks, or other local branches, in order, but parents first. Each is merged with what
// is before it, and that very tree must have a clean pass. One that cannot land
// is set aside and the rest go on. The error is for what stops them all.
func (p *Project) Merge(ctx context.Context, names []string, o MergeOptions) ([]Landing, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	if o.Remove && o.NewBranch != "" {
		return nil, problem.Usage("a task on a new branch is not merged, and is needed to answer a review", "leave out --rm; `taskr gc` removes it once its target has it")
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
		if result.Landed {
			landings[i].Upstream = result.Upstream
			landings[i].GatedWith = result.GatedWith
			landings[i].Signed = result.Signed
			landings[i].Unsigned = result.Unsigned
		}
		if o.Remove && result.Landed && result.Err == nil {
			p.removeLanded(ctx, op, &landings[i])
		}
		if o.DryRun && result.Action != "" {
			landings[i].Plan = exportPlan(result.Plan, result.Action)
		}
	}
	return landings, err
}

// HasSigningKey reports whether the user's git has a key to sign with, even if it does not sign every commit.
func (p *Project) HasSigningKey() bool { return p.repo.ConfigValue("user.signingkey") != "" }

// PushRemote names the remote to which the user's git pushes a branch.
func (p *Project) PushRemote(branch string) string { return p.repo.PushRemote(branch) }

// removeLanded leaves alone a plain branch, and a task that has other work by now.
func (p *Project) removeLanded(ctx context.Context, op *operation, landed *Landing) {
	if r, err := op.tasks.Read(landed.Name); err != nil || r.State != record.Merged {
		return
	}
	isRestorable, err := p.RemoveContext(ctx, landed.Name)
	if isRestorable {
		op.events.Notice(landed.Name + " may have more than its own landing; `taskr restore " + landed.Name + "` brings it back")
	}
	landed.Removed = err == nil
	if err != nil {
		landed.Err = fmt.Errorf("%s has landed, but is not removed: %w", landed.Name, err)
		landed.Reason = landed.Err.Error()
	}
}

// SyncOptions change what Sync does.
type SyncOptions struct {
	// From is the revision to bring in, instead of the task's target.
	From string
	// Resolved only accepts the conflicted files that have no markers as they are.
	Resolved bool
	// Rebase puts the task's commits on top, instead of making a merge commit.
	Rebase bool
	// Abort only puts the task back as it was before the sync that left its conflicts.
	Abort bool
}

// Sync brings the target branch into a task, or the task's parent while that has yet
// to land. Conflicts are left as markers in the files, and the task is then [Conflicted].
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
	switch {
	case o.Abort:
		err = task.AbortSync(task.Context())
	case o.Resolved:
		err = task.AcceptConflicts(task.Context())
	default:
		err = task.Sync(task.Context(), workspace.SyncOptions{From: o.From, Rebase: o.Rebase})
	}
	return op.statusOf(ctx, task.Record()), err
}
