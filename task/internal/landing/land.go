package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"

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
	// newBranchExists is set once an earlier entry or command has created Options.NewBranch.
	newBranchExists bool
	// imagined names the earlier entries that a dry run takes for landed.
	imagined []string

	candidate *candidate
	// ref names the branch to merge with, and target is that as it was when result.Plan was made.
	ref    string
	target Target
	// localTip is where that branch was then. For a pull request, target may have a fetched commit instead.
	localTip gitsafe.Hash
	// signer is nil unless the commits are to be signed.
	signer *gitsafe.Signer
	result Result
}

// open must be followed by close, unless it fails.
func (m *merge) open(ctx context.Context, e *entry) (err error) {
	m.candidate, err = m.queue.open(ctx, e)
	if err != nil {
		return err
	}
	m.ref, err = m.chooseTarget(ctx)
	if err != nil {
		m.close()
	}
	return err
}

func (m *merge) close() {
	m.signer.Close()
	m.candidate.close()
}

// context also ends when the task is stopped.
func (m *merge) context(ctx context.Context) context.Context {
	if m.candidate.task == nil {
		return ctx
	}
	return m.candidate.task.Context()
}

func (m *merge) run(ctx context.Context, e *entry) error {
	if err := m.open(ctx, e); err != nil {
		return err
	}
	defer m.close()
	m.report().Phase(event.Merge, 0)
	for moves := 1; ; moves++ {
		if err := m.try(m.context(ctx)); !hasMoved(err) {
			return err
		}
		if err := m.mayTryAgain(moves); err != nil {
			return err
		}
	}
}

// mayTryAgain takes how often the target has moved under the merge.
func (m *merge) mayTryAgain(moves int) error {
	target := history.ShortName(m.ref)
	if moves == maxTries {
		return problem.Refusal(target+" keeps moving", "merge again when it is quieter")
	}
	m.report().Notice(target + " has moved; merging again")
	return nil
}

// fail sets the entry aside, unless err is nil. Ctx is that of the whole queue.
func (m *merge) fail(ctx context.Context, err error) {
	name := m.result.Name
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		err = problem.Failure("the merge of "+name+" was stopped", fmt.Sprintf("run `taskr merge %s` again", name))
	}
	m.result.fail(err)
}

func (m *merge) report() event.Reporter { return m.queue.Events.For(m.result.Name) }

// chooseTarget returns the full name of the branch to merge with.
func (m *merge) chooseTarget(ctx context.Context) (string, error) {
	if err := m.followParentsBranch(ctx); err != nil {
		return "", err
	}
	name := m.result.Name
	target := m.destination()
	if m.newBranchExists {
		target = history.BranchRef(m.options.NewBranch)
	}
	if target == "" {
		return "", problem.Usage(name+" has no target branch, since HEAD was detached", "name one with --into BRANCH")
	}
	if m.candidate.record == nil && target == history.BranchRef(name) {
		return "", problem.Usage(name+" is the target itself", "name another with --into BRANCH")
	}
	m.result.Into = cmp.Or(m.options.NewBranch, history.ShortName(target))
	return target, nil
}

// destination is the branch that the work is meant for, also if it goes there by a pull request.
func (m *merge) destination() string {
	if m.options.Into != "" {
		return history.BranchRef(m.options.Into)
	}
	return m.candidate.target
}

// try plans, verifies and moves the target, for the target as it is now.
func (m *merge) try(ctx context.Context) error {
	m.result.Verdict = nil // that of an earlier try is about another tree
	update, err := m.prepare(ctx)
	if err != nil || m.result.Landed {
		return err
	}
	m.announcePlan()
	if err := m.verify(ctx, update); err != nil {
		return err
	}
	return moveTarget(ctx, []link{{merge: m, update: update}})
}

// prepare returns the update for the target as it is now. If that has the work already, the entry has landed instead.
func (m *merge) prepare(ctx context.Context) (gitsafe.RefUpdate, error) {
	tip, err := m.queue.Repo.Ref(m.ref)
	if err != nil {
		return gitsafe.RefUpdate{}, err
	}
	if err := m.makePlan(ctx, m.ref, tip); err != nil {
		return gitsafe.RefUpdate{}, err
	}
	if m.newBranchExists {
		if err := errors.Join(m.announceStaleBase(), m.announceDropped()); err != nil {
			return gitsafe.RefUpdate{}, err
		}
	}
	if m.result.Action == Nothing && m.newBranchExists && m.target.Tip != m.localTip { // only the fetched copy has it all
		return m.updateTo(m.target.Tip), nil
	}
	if m.result.Action == Nothing {
		return gitsafe.RefUpdate{}, m.recordAlreadyLanded(ctx)
	}
	if err := m.refusePlan(ctx); err != nil {
		return gitsafe.RefUpdate{}, err
	}
	return m.prepareUpdate(ctx)
}

func (m *merge) strategy() Strategy { return m.options.strategy(m.candidate.config.MergeStrategy()) }

func (m *merge) builder() builder {
	return builder{git: m.queue.Git, strategy: m.strategy(), source: m.candidate.source, target: m.target, plan: m.result.Plan}
}

func (m *merge) makePlan(ctx context.Context, ref string, tip gitsafe.Hash) error {
	if tip.IsZero() {
		return problem.Usage("there is no branch "+history.ShortName(ref), "name a local branch with --into BRANCH")
	}
	m.localTip = tip
	m.target = Target{Ref: ref, Tip: tip, Protect: m.candidate.config.ProtectRules(), PullRequest: m.options.NewBranch}
	if r := m.candidate.record; r != nil { // since an earlier try, its target may have dropped commits
		var err error
		m.candidate.source.OwnTarget, err = m.queue.Repo.Ref(r.Target)
		if err != nil {
			return err
		}
	}
	if m.options.NewBranch != "" {
		if err := m.buildOnFetched(ctx); err != nil {
			return err
		}
	}
	m.result.From = m.target.Tip
	if m.newBranchExists {
		if err := m.findUpstream(ctx); err != nil {
			return err
		}
	}
	if err := m.refuseBeforeParent(ctx); err != nil {
		return err
	}
	plan, err := NewPlan(ctx, m.queue.Git, m.candidate.source, m.target)
	if err != nil {
		return err
	}
	m.result.Plan = plan
	m.result.Action = m.strategy().action(plan)
	return nil
}

// announcePlan names what the user may not expect of the landing.
func (m *merge) announcePlan() {
	plan := m.result.Plan
	if plan.Foreign.Count > 0 {
		m.report().Notice(fmt.Sprintf("it brings %s that it did not make: %s", plan.Foreign.Amount(), plan.Foreign))
	}
	for _, driver := range plan.Drivers {
		m.report().Notice(driver.String())
	}
}

// refuseEmpty is for a plan with nothing to land. That is fine if the target has the work
// already, and an error if there never was any work, if a new branch was to be made, or if the work was reset to before its landing.
func (m *merge) refuseEmpty() error {
	r := m.candidate.record
	hasNoWork := r != nil && r.Head == r.Start && r.State != record.Merged && !m.result.Plan.landed.IsProposal
	if hasNoWork || (m.options.NewBranch != "" && !m.newBranchExists) {
		return problem.Failure(m.result.Name+" has nothing that "+history.ShortName(m.target.Ref)+" lacks", "there is nothing to merge")
	}
	plan := m.result.Plan
	wasReset, err := plan.landed.GoesBeyond(m.candidate.source.Objects, plan.head)
	if err != nil || !wasReset {
		return err
	}
	reason := "it was reset to before its landing, which " + history.ShortName(m.target.Ref) + " still has"
	return m.refusal(reason, "take that back with `taskr undo "+m.result.Name+"`, or sync the task and change its files")
}

// recordAlreadyLanded counts work as landed that got onto the target earlier, or some other way.
func (m *merge) recordAlreadyLanded(ctx context.Context) error {
	if err := m.refuseEmpty(); err != nil {
		return err
	}
	m.report().Notice("already in " + history.ShortName(m.target.Ref))
	source := m.candidate.source
	landing := m.result.Plan.landed
	m.result.Commit = m.target.Tip
	if r := m.candidate.record; r != nil && r.State == record.Merged && r.Landed == landing {
		m.result.Landed = true
		return nil
	}
	if landing.Head != source.Commit || landing.IsProposal != m.newBranchExists { // otherwise it knows what landed
		landing = m.newLanding(gitsafe.RefUpdate{Name: m.target.Ref, To: m.target.Tip})
	}
	return m.landed(ctx, landing)
}

// verify returns nil if the user's own work is not in the way of an update, and the gates pass on it.
func (m *merge) verify(ctx context.Context, update gitsafe.RefUpdate) error {
	if err := m.checkBeforeGates(update); err != nil {
		return err
	}
	verdict, err := m.runGates(ctx, update.To)
	if err != nil {
		return err
	}
	m.result.Verdict = &verdict
	if !verdict.Passed {
		return m.setAsideForGates(ctx, verdict)
	}
	return nil
}

// checkBeforeGates is as far as a dry run goes.
func (m *merge) checkBeforeGates(update gitsafe.RefUpdate) error {
	if err := m.queue.checkBranchCanMove(update, m.report()); err != nil {
		return err
	}
	due, err := m.candidate.config.GatesFor(gate.OnMerge)
	if err != nil {
		return err
	}
	if len(due) == 0 {
		return problem.Usage("no gate is on for merges, so nothing was checked", `in taskr.toml, give a gate on = ["task", "merge"]`)
	}
	if r := m.candidate.record; r != nil && (r.State == record.Failed || r.State == record.Interrupted) {
		m.report().Notice(fmt.Sprintf("its state is %s, but only the gates for merges decide whether it lands", r.State))
	}
	if r := m.candidate.record; r != nil && len(r.Inbox) > 0 {
		m.report().Notice("its agent has yet to get a message of yours; `taskr resume` gives it, also after the merge")
	}
	return nil
}

func (m *merge) runGates(ctx context.Context, commit gitsafe.Hash) (gate.Verdict, error) {
	c := m.candidate
	subject := gatedir.Subject{Commit: commit, Tree: m.result.Plan.After, Base: m.target.Tip, Task: m.result.Name, Target: c.target}
	if c.record != nil {
		subject.Attempt = c.record.Attempts
	}
	return c.gates.Check(ctx, c.config, subject, gatedir.Options{Occasion: gate.OnMerge, Clean: true})
}

// prepareUpdate makes the commits that would land, unsigned, and says which branch is to move to them.
func (m *merge) prepareUpdate(ctx context.Context) (gitsafe.RefUpdate, error) {
	if err := m.openSigner(); err != nil {
		return gitsafe.RefUpdate{}, err
	}
	newTip, err := m.builder().newTip(ctx)
	if err != nil {
		return gitsafe.RefUpdate{}, err
	}
	update := m.updateTo(newTip)
	switch {
	case m.newBranchExists:
		err = m.announceRejectedPush(newTip)
	case m.options.NewBranch != "":
		update.Name = history.BranchRef(m.options.NewBranch)
		update.From = gitsafe.Hash{}
		err = errors.Join(m.announceUnpushed(), m.announceRejectedPush(newTip))
	}
	return update, err
}

func (m *merge) updateTo(newTip gitsafe.Hash) gitsafe.RefUpdate {
	source := m.candidate.source
	return gitsafe.RefUpdate{
		Name:  m.target.Ref,
		From:  m.localTip,
		To:    newTip,
		Store: source.Objects,
		Known: []gitsafe.Hash{source.Commit, m.target.Tip},
	}
}

// openSigner finds the user's key, if their git signs and this has not been done.
func (m *merge) openSigner() (err error) {
	if m.options.NoSign || m.signer != nil {
		return nil
	}
	m.signer, err = m.candidate.config.Checkout().OpenSigner()
	if errors.Is(err, gitsafe.ErrSignsByProgram) {
		m.result.Unsigned = err.Error()
		return nil
	}
	return err
}

func (m *merge) recordOutcome(ctx context.Context, outcome record.Outcome) error {
	return m.candidate.updateRecord(ctx, func(r *record.Record) { r.EndMerge(m.candidate.source.Commit, outcome, m.result.Verdict) })
}
