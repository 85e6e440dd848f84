package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/gatedir"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// maxTries bounds how often a merge begins again because its target has moved.
const maxTries = 20

// merge is one entry's turn in the queue.
type merge struct {
	queue   Queue
	options Options
	// newBranchExists is set once an earlier entry has created Options.NewBranch.
	newBranchExists bool

	candidate *candidate
	result    Result
}

func (m *merge) run(ctx context.Context, e *entry) error {
	var err error
	m.candidate, err = m.queue.open(ctx, e)
	if err != nil {
		return err
	}
	defer m.candidate.close()
	if m.candidate.task != nil {
		ctx = m.candidate.task.Context()
	}
	target, err := m.chooseTarget()
	if err != nil {
		return err
	}
	targetName := history.ShortName(target)
	m.result.Into = cmp.Or(m.options.NewBranch, targetName)
	m.report().Phase(event.Merge, 0)
	for range maxTries {
		err := m.try(ctx, target)
		if conflict, ok := errors.AsType[*gitsafe.ConflictError](err); !ok || !conflict.Moved {
			return err
		}
		m.report().Notice(targetName + " has moved; merging again")
	}
	return problem.Refusal(targetName+" keeps moving", "merge again when it is quieter")
}

func (m *merge) report() event.Reporter { return m.queue.Events.For(m.result.Name) }

// chooseTarget returns the full name of the branch to merge with.
func (m *merge) chooseTarget() (string, error) {
	name := m.result.Name
	target := m.candidate.target
	if m.newBranchExists {
		target = history.BranchRef(m.options.NewBranch)
	} else if m.options.Into != "" {
		target = history.BranchRef(m.options.Into)
	}
	if target == "" {
		return "", problem.Usage(name+" has no target branch, since HEAD was detached", "name one with --into BRANCH")
	}
	if m.candidate.task == nil && target == history.BranchRef(name) {
		return "", problem.Usage(name+" is the target itself", "name another with --into BRANCH")
	}
	return target, nil
}

// try plans, verifies and commits, for the target as it is now.
func (m *merge) try(ctx context.Context, target string) error {
	plan, err := m.plan(ctx, target)
	if err != nil {
		return err
	}
	if plan.AlreadyIn {
		return m.alreadyIn(ctx, plan)
	}
	if err := m.verify(ctx, plan); err != nil {
		return err
	}
	return m.commit(ctx, plan)
}

func (m *merge) plan(ctx context.Context, ref string) (Plan, error) {
	tip, err := m.queue.Repo.Ref(ref)
	if err != nil {
		return Plan{}, err
	}
	if tip.IsZero() {
		return Plan{}, problem.Usage("there is no branch "+history.ShortName(ref), "name the target with --into BRANCH")
	}
	m.result.From = tip
	target := Target{Ref: ref, Tip: tip, Protect: m.candidate.config.ProtectPatterns()}
	strategy := Strategy{Squash: m.options.Squash, Message: m.options.Message}
	return NewPlan(ctx, m.queue.Git, m.candidate.source, target, strategy)
}

// alreadyIn counts work as landed that got onto the target some other way.
func (m *merge) alreadyIn(ctx context.Context, plan Plan) error {
	target := history.ShortName(plan.Target.Ref)
	task := m.candidate.task
	hasNoWork := task != nil && task.Record().Head == task.Record().Start
	if hasNoWork || m.options.NewBranch != "" {
		return problem.Failure(m.result.Name+" has nothing that "+target+" lacks", "there is nothing to merge")
	}
	m.report().Notice("already in " + target)
	return m.landedAt(ctx, plan.Target.Ref, plan.Target.Tip)
}

// verify returns nil if the plan may land. The quick refusals come before the gates.
func (m *merge) verify(ctx context.Context, plan Plan) error {
	name := m.result.Name
	if len(plan.Conflicts) > 0 {
		return m.setAsideForConflicts(ctx, plan)
	}
	if len(plan.Protected) > 0 && !m.options.Approve {
		text := name + " changes protected paths, which can later run outside the sandbox: " + strings.Join(plan.Protected, ", ")
		return problem.Refusal(text, "read the changes (`taskr diff "+name+"`), then merge with --approve")
	}
	if err := m.queue.checkBranchCanMove(m.refUpdate(plan), m.report()); err != nil {
		return err
	}
	verdict, err := m.runGates(ctx, plan)
	if err != nil {
		return err
	}
	m.result.Verdict = &verdict
	if !verdict.Passed {
		return m.setAsideForGates(ctx, plan, verdict)
	}
	return nil
}

func (m *merge) runGates(ctx context.Context, plan Plan) (gate.Verdict, error) {
	c := m.candidate
	due, err := c.config.GatesFor(gate.OnMerge)
	if err != nil {
		return gate.Verdict{}, err
	}
	if len(due) == 0 {
		return gate.Verdict{}, problem.Usage("no gate is on for merges, so nothing was checked", `add "merge" to the on of at least one`)
	}
	subject := gatedir.Subject{Commit: plan.Commit, Tree: plan.Tree, Base: plan.Target.Tip, Task: m.result.Name, Target: c.target}
	if c.task != nil {
		subject.Attempt = c.task.Record().Attempts
	}
	return c.gates.Check(ctx, c.config, subject, gatedir.Options{Occasion: gate.OnMerge, Clean: true})
}

// commit moves the branch. The record says beforehand that it may have moved,
// so that the task is found Merged also if taskr is killed right after.
func (m *merge) commit(ctx context.Context, plan Plan) error {
	update := m.refUpdate(plan)
	if m.options.NewBranch == "" {
		err := m.candidate.note(ctx, func(r *record.Record) { r.BeginLanding(m.landing(update.Name, update.To)) })
		if err != nil {
			return err
		}
	}
	if err := m.queue.moveBranch(ctx, update, m.report()); err != nil {
		return err
	}
	return m.landedAt(ctx, update.Name, update.To)
}

func (m *merge) refUpdate(plan Plan) gitsafe.RefUpdate {
	source := m.candidate.source
	update := gitsafe.RefUpdate{
		Name:   plan.Target.Ref,
		From:   plan.Target.Tip,
		To:     plan.Commit,
		Reason: "taskr: merge " + m.result.Name,
		Store:  source.Objects,
		Known:  []gitsafe.Hash{source.Commit, plan.Target.Tip},
	}
	if m.options.NewBranch != "" && !m.newBranchExists {
		update.Name = history.BranchRef(m.options.NewBranch)
		update.From = gitsafe.Hash{}
	}
	return update
}

func (m *merge) landing(ref string, commit gitsafe.Hash) history.Landing {
	return history.Landing{Head: m.candidate.source.Commit, Commit: commit, Ref: ref}
}

// landedAt records success. On a new branch the task is not Merged, since its target still lacks it.
func (m *merge) landedAt(ctx context.Context, ref string, commit gitsafe.Hash) error {
	m.result.Landed = true
	m.result.Commit = commit
	if branch := m.options.NewBranch; branch != "" {
		return m.recordOutcome(ctx, record.Outcome{State: record.Passed, Reason: "it is on the branch " + branch})
	}
	return m.candidate.note(ctx, func(r *record.Record) { r.Land(m.landing(ref, commit), m.result.Verdict) })
}

func (m *merge) recordOutcome(ctx context.Context, outcome record.Outcome) error {
	return m.candidate.note(ctx, func(r *record.Record) { r.EndMerge(m.candidate.source.Commit, outcome, m.result.Verdict) })
}

func (m *merge) setAsideForConflicts(ctx context.Context, plan Plan) error {
	target := history.ShortName(plan.Target.Ref)
	reason := "it conflicts with " + target + " in " + strings.Join(plan.Conflicts, ", ")
	hint := "merge " + target + " into it with git"
	if m.candidate.task != nil {
		hint = m.syncHint()
	}
	saveErr := m.recordOutcome(ctx, record.Outcome{State: record.Conflicted, Reason: reason})
	return errors.Join(problem.Refusal(m.result.Name+" cannot land: "+reason, hint), saveErr)
}

func (m *merge) setAsideForGates(ctx context.Context, plan Plan, verdict gate.Verdict) error {
	var names []string
	for _, failure := range verdict.Failures() {
		names = append(names, failure.Name)
	}
	reason := strings.Join(names, ", ") + " did not pass on the merged tree"
	var hint string
	switch task := m.candidate.task; {
	case task == nil:
		hint = "mend the branch, and merge again"
	case task.Record().Tree == plan.Tree:
		hint = "run `taskr resume " + m.result.Name + "`"
	default: // the agent can only see the failure with the target's changes
		hint = m.syncHint()
	}
	saveErr := m.recordOutcome(ctx, record.Outcome{State: record.Failed, Reason: reason})
	return errors.Join(problem.Failure(m.result.Name+" cannot land: "+reason, hint), saveErr)
}

func (m *merge) syncHint() string {
	return fmt.Sprintf("run `taskr sync %s`, then `taskr resume %[1]s`", m.result.Name)
}
