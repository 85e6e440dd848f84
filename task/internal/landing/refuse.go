package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// refusePlan returns nil unless the plan is blocked, or needs an approval that was not given.
func (m *merge) refusePlan(ctx context.Context) error {
	plan := m.result.Plan
	name := m.result.Name
	switch {
	case plan.Dropped.Count > 0:
		return m.setAsideForDropped(ctx)
	case len(plan.Conflicts) > 0:
		return m.setAsideForConflicts(ctx)
	case m.needsApproval():
		text := name + " changes protected paths, which can later run outside the sandbox: " + gitsafe.JoinPaths(plan.Protected)
		return problem.Refusal(text, "read the changes (`taskr diff "+name+"`), then merge with --approve")
	}
	return nil
}

func (m *merge) needsApproval() bool { return len(m.result.Plan.Protected) > 0 && !m.options.Approve }

// refuseBeforeParent returns nil unless the task builds on one that the target lacks.
func (m *merge) refuseBeforeParent(ctx context.Context) error {
	r := m.candidate.record
	if r == nil || m.target.UpstreamHasParent || slices.Contains(m.imagined, r.After.Name) {
		return nil
	}
	parent, err := m.queue.Tasks.ParentBefore(ctx, m.candidate.source.Objects, *r, m.target.Tip)
	if err != nil || parent == nil {
		return err
	}
	if parent.IsRemoved {
		return parent.RemovedError(*r)
	}
	name := parent.Record.Name
	hint := "land that first, or both with `taskr merge " + name + " " + r.Name + "`"
	if m.options.NewBranch != "" {
		hint = "land that first, or give it a pull request too, with `taskr merge " + name + " --new-branch BRANCH`"
	}
	if proposals := parent.Record.Proposals; len(proposals) > 0 && m.options.NewBranch != "" {
		branch := history.ShortName(proposals[len(proposals)-1].Ref)
		hint = "for a pull request on top of its parent's, add --into " + branch
		if m.newBranchExists || m.options.Into == branch {
			hint = "first bring its parent's up to date, with `taskr merge " + name + " --new-branch " + branch + "`"
		}
	}
	lacking := cmp.Or(m.target.UpstreamName, history.ShortName(m.target.Ref))
	return m.refusal("it builds on "+name+", which "+lacking+" lacks", hint)
}

// Obstacle says why a blocked plan cannot land on a target.
func (p Plan) Obstacle(target string) string {
	if p.Dropped.Count > 0 {
		return fmt.Sprintf("it would bring back %s that %s has dropped: %s", p.Dropped.Amount(), target, p.Dropped)
	}
	return "it conflicts with " + target + " in " + gitsafe.JoinPaths(p.Conflicts)
}

func (m *merge) setAsideForDropped(ctx context.Context) error {
	plan := m.result.Plan
	reason := plan.Obstacle(history.ShortName(m.candidate.target))
	hint := "run `taskr sync %s` to leave that behind, or `taskr sync %[1]s --from %.12s` to land it too"
	if len(m.queue.Repo.Shallow()) > 0 {
		hint = "this clone is shallow and may only hide that, which `git fetch --unshallow` ends; otherwise " + hint
	}
	saveErr := m.recordOutcome(ctx, record.Outcome{State: record.Conflicted, Reason: reason})
	return errors.Join(m.refusal(reason, fmt.Sprintf(hint, m.result.Name, plan.Dropped.Newest[0].Hash)), saveErr)
}

func (m *merge) setAsideForConflicts(ctx context.Context) error {
	for _, driver := range m.result.Plan.Drivers {
		m.report().Notice(driver.String())
	}
	target := history.ShortName(m.target.Ref)
	reason := m.result.Plan.Obstacle(target)
	hint := "merge " + target + " into it with git"
	if m.candidate.record != nil {
		hint = m.syncHint()
	}
	saveErr := m.recordOutcome(ctx, record.Outcome{State: record.Conflicted, Reason: reason})
	return errors.Join(m.refusal(reason, hint), saveErr)
}

func (m *merge) refusal(reason, hint string) error {
	return problem.Refusal(m.result.Name+" cannot land: "+reason, hint)
}

func (m *merge) setAsideForGates(ctx context.Context, verdict gate.Verdict) error {
	var names []string
	for _, failure := range verdict.Failures() {
		names = append(names, failure.Name)
	}
	reason := strings.Join(names, ", ") + " did not pass on the merged tree"
	if hit := record.LimitHit(verdict.Failures()); hit != "" {
		reason += ": " + hit
	}
	var hint string
	switch r := m.candidate.record; {
	case r == nil:
		hint = "mend the branch, and merge again"
	case r.Tree == m.result.Plan.After:
		hint = "run `taskr resume " + m.result.Name + "`"
	default: // the agent can only see the failure with the target's changes
		hint = m.syncHint()
	}
	saveErr := m.recordOutcome(ctx, record.Outcome{State: record.Failed, Reason: reason})
	return errors.Join(problem.Failure(m.result.Name+" cannot land: "+reason, hint), saveErr)
}

func (m *merge) syncHint() string {
	var from string
	if m.target.Ref != m.candidate.target && !m.result.Plan.isRestack {
		from = " --from " + history.ShortName(m.target.Ref)
	}
	return fmt.Sprintf("run `taskr sync %s%s`, then `taskr resume %[1]s`", m.result.Name, from)
}
