package attempt

import (
	"context"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/gatedir"
	"github.com/taskr-dev/taskr/task/internal/message"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// maxChecks bounds how often the gates run in one turn, while somebody keeps changing the files.
const maxChecks = 3

// gatesTurn checks the last snapshot, and again after the fixes of
// failed gates. If `taskr exec` or the user changes the files meanwhile, the verdict
// says nothing about them, and the gates run again.
func (l *loop) gatesTurn(ctx context.Context) (record.Outcome, error) {
	due, err := l.config.GatesFor(gate.OnTask)
	if err != nil {
		return record.Outcome{}, err
	}
	fixer := &gatedir.Fixer{Current: l.currentSubject, Apply: l.applyFix}
	for check := 1; ; {
		if outcome := l.outcomeWithoutGates(due); outcome.State != "" {
			return outcome, nil
		}
		verdict, err := l.runGates(ctx, fixer)
		if err != nil {
			return record.Outcome{}, err
		}
		if fixer.Changed() {
			continue // this ends, since each fix runs once
		}
		outcome, err := l.takeVerdict(ctx, verdict, due)
		switch {
		case err != nil, outcome.State != "":
			return outcome, err
		case check < maxChecks:
			l.task.Report().Notice("its files changed while the gates ran, so they run again")
			check++
		case verdict.Passed:
			return record.Outcome{State: record.Unchecked, Reason: "its files kept changing while the gates ran"}, nil
		default:
			return record.Outcome{State: record.Failed, Reason: "the gates failed, and its files kept changing while they ran"}, nil
		}
	}
}

// outcomeWithoutGates is empty unless there is nothing for the gates to decide.
func (l *loop) outcomeWithoutGates(due []string) record.Outcome {
	r := l.task.Record()
	if !r.Unfinished.IsZero() {
		return record.Outcome{State: record.Failed, Reason: "the agent left " + r.Unfinished.Left}
	}
	if r.HasOnlyConflictsWithoutMarkers() {
		reason := "conflicts without markers remain; `taskr sync --resolved " + r.Name + "` keeps those files as they are"
		return record.Outcome{State: record.Conflicted, Reason: reason}
	}
	if len(r.Conflicts) > 0 {
		return record.Outcome{State: record.Conflicted, Reason: "conflict markers remain"}
	}
	if l.work.NoGates {
		return record.Outcome{State: record.Unchecked, Reason: "the gates were not run"}
	}
	if len(due) == 0 {
		return record.Outcome{State: record.Unchecked, Reason: "no gates are defined for tasks, so nothing was checked"}
	}
	return record.Outcome{}
}

func (l *loop) runGates(ctx context.Context, fixer *gatedir.Fixer) (gate.Verdict, error) {
	r := l.task.Record()
	l.checked = r.Tree
	l.task.Report().Phase(event.Gates, r.Attempts)
	dir := l.runner.Gates.ForTask(l.task.Dir(), l.task.Objects())
	defer dir.Close()
	return dir.Check(ctx, l.config, gatedir.TaskSubject(r), gatedir.Options{Occasion: gate.OnTask, Fixer: fixer, Listener: l.monitor.event})
}

func (l *loop) currentSubject(context.Context) (gatedir.Subject, error) {
	return gatedir.TaskSubject(l.task.Record()), nil
}

// applyFix commits a fix's changes to the task. If it cannot make them all, the gates tell the agent what is left.
func (l *loop) applyFix(ctx context.Context, changes gatedir.Changes) error {
	if err := l.task.Apply(ctx, func(r *record.Record) { r.Round = message.Round{Number: r.Attempts, IsFix: true} }); err != nil {
		return err
	}
	if err := l.task.WriteChanges(ctx, l.config, changes.From, changes.To, changes.Has); err != nil && ctx.Err() == nil {
		l.task.Report().Notice("apply a fix: " + err.Error())
	}
	if err := l.task.Apply(ctx, func(r *record.Record) { r.Round = message.Round{} }); err != nil {
		return err
	}
	return ctx.Err()
}

// takeVerdict records a verdict. The outcome is empty if the task has other files by now.
func (l *loop) takeVerdict(ctx context.Context, verdict gate.Verdict, due []string) (outcome record.Outcome, err error) {
	err = l.task.Apply(ctx, func(r *record.Record) {
		if r.Tree == l.checked {
			r.Gates = nil // only this verdict counts for the run
			outcome = record.Outcome{State: r.AddVerdict(verdict, l.config.Gates().Names(), due)}
			outcome.Reason = r.Reason
		}
	})
	// That is no fault of the agent's, so it does not go back to it.
	for _, result := range verdict.Failures() {
		if obstacle := result.Obstacle(); obstacle != "" {
			return record.Outcome{State: record.Interrupted, Reason: obstacle}, err
		}
	}
	return outcome, err
}
