package attempt

import (
	"context"
	"errors"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/transcript"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// loop is one run of a task that is Running.
type loop struct {
	runner Runner
	task   *workspace.Owned
	config *config.Config
	work   Work
	worker *worker
	// monitor is set by run.
	monitor *monitor

	// agentRan is set once the agent's program has been executed.
	agentRan bool
	// agentWasStopped is set if its last run did not end by itself.
	agentWasStopped bool
	// lastWords are what it said last in that run.
	lastWords transcript.LastWords
	// lastRun is how that run ended.
	lastRun confine.Result
	// checked is the tree that the gates last saw.
	checked gitsafe.Hash
}

// run goes on until there is an outcome and no message waits, and records that.
func (l *loop) run() error {
	ctx := l.task.Context()
	l.monitor = newMonitor(l.runner.Tasks, l.task.Record().Name)
	defer l.monitor.close()
	l.task.Listen(l.monitor.event)
	if l.work.Started != nil {
		l.work.Started()
	}
	for {
		outcome, err := l.attempts(ctx)
		switch {
		case errors.Is(err, context.Canceled):
			outcome = record.Stopped()
			err = nil
		case err != nil && outcome.State == "":
			firstLine, _, _ := strings.Cut(err.Error(), "\n")
			outcome = record.Outcome{State: record.Interrupted, Reason: firstLine}
		}
		goesOn, saveErr := l.endUnlessMessageWaits(ctx, outcome, err == nil)
		if !goesOn || saveErr != nil {
			final := l.task.Record()
			l.task.Report().Phase(event.Phase(final.State), final.Attempts)
			return errors.Join(err, saveErr)
		}
		l.worker.interactive = false
	}
}

// endUnlessMessageWaits decides in one write of the record, so that no message arrives in between.
// After an interruption, the messages wait for the next run.
func (l *loop) endUnlessMessageWaits(ctx context.Context, outcome record.Outcome, isSound bool) (goesOn bool, err error) {
	canGoOn := isSound && outcome.State != record.Interrupted && l.worker.canBeHeadless()
	err = l.task.Apply(ctx, func(r *record.Record) {
		r.MaxTokens = l.maxTokens()
		r.Interactive = false
		goesOn = canGoOn && r.TakeInbox()
		if !goesOn {
			r.EndRun(outcome, l.checked)
		}
	})
	return goesOn, err
}

// messageWaits reports whether the agent's next turn is to be a message, before anything else.
func (l *loop) messageWaits() bool { return len(l.task.Record().Inbox) > 0 && l.worker.canBeHeadless() }

// awaitParent has an empty outcome if the task can begin.
func (l *loop) awaitParent(ctx context.Context) (record.Outcome, error) {
	err := l.task.BeginOnParent(ctx, func() {
		l.monitor.queued()
		l.task.Report().Notice("waiting for " + l.task.Record().After.Name + " to pass")
	})
	if held, isHeld := errors.AsType[*workspace.Held](err); isHeld {
		return record.Outcome{State: record.Interrupted, Reason: held.Error()}, nil
	}
	return record.Outcome{}, err
}

// attempts alternates between the agent and the gates. With an error, the outcome may be empty.
func (l *loop) attempts(ctx context.Context) (record.Outcome, error) {
	if outcome, err := l.awaitParent(ctx); err != nil || outcome.State != "" {
		return outcome, err
	}
	for attempt := 1; ; attempt++ {
		isLast := attempt >= l.worker.attempts
		before := l.task.Record()
		if !before.AgentDone {
			if reason := l.budgetTrouble(); reason != "" {
				return record.Outcome{State: record.Interrupted, Reason: reason}, nil
			}
			outcome, err := l.agentTurn(ctx)
			if err != nil || outcome.State != "" {
				return outcome, err
			}
			if l.messageWaits() {
				return record.Outcome{State: record.Unchecked}, nil
			}
			after := l.task.Record()
			if after.Tree == after.StartTree && len(after.Conflicts) == 0 && after.Unfinished.IsZero() {
				return unchanged(before), nil
			}
			// The agent has read the failures and changed nothing, so another attempt is
			// no use. The gates still run once more, as the grants may have changed.
			if after.Tree == before.Tree && len(before.Failures()) > 0 {
				isLast = true
			}
			if after.HasOnlyConflictsWithoutMarkers() {
				isLast = true // it has chosen to leave them
			}
		}

		outcome, err := l.gatesTurn(ctx)
		mendable := outcome.State == record.Failed || outcome.State == record.Conflicted
		if err != nil || isLast || !mendable || l.messageWaits() {
			return outcome, err
		}
		if err := l.task.Apply(ctx, (*record.Record).RetryAgent); err != nil {
			return record.Outcome{}, err
		}
		l.worker.interactive = false // a retry has the failures to read
	}
}

// unchanged is the outcome of a turn that leaves the task with the files that it builds on. Before is the record that the turn began with.
func unchanged(before record.Record) record.Outcome {
	if len(before.Conflicts) > 0 {
		return record.Outcome{State: record.Unchanged, Reason: "with its conflicts resolved, nothing is left of its work"}
	}
	return record.Outcome{State: record.Unchanged, Reason: "the agent changed nothing"}
}
