package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// agentTurn runs setup and the agent, and takes a snapshot. The outcome is empty if the gates are to follow.
func (l *loop) agentTurn(ctx context.Context) (record.Outcome, error) {
	input := l.input()
	var result confine.Result
	var setupFailure *gate.Result
	runErr := l.task.Enter(ctx, l.config, func(layout confine.Layout) error {
		failure, err := l.task.SetUp(ctx, l.config, layout)
		if err != nil {
			return err
		}
		// Later on it may be the agent that broke setup, and has to mend it.
		if failure != nil && l.task.Record().Attempts == 0 {
			setupFailure = failure
			return nil
		}
		result, err = l.runAgent(ctx, layout, input)
		l.agentRan = l.agentRan || !couldNotStart(err)
		return err
	})

	outcome := l.judge(result)
	if setupFailure != nil {
		outcome = record.Outcome{State: record.Failed, Reason: "setup failed before the agent ran"}
	}
	saveErr := l.task.Apply(ctx, func(r *record.Record) {
		r.SandboxRan(l.config.Policy().Isolation(), result.Denials)
		switch {
		case setupFailure != nil:
			r.Setup = setupFailure
		case runErr != nil, outcome.State == record.Interrupted: // not the agent's fault, so no attempt is spent
		case outcome.State == record.Failed:
			r.AgentFailed()
		default:
			r.AgentFinished()
		}
	})
	if err := errors.Join(runErr, saveErr); err != nil {
		return outcome, err
	}
	if result.ModelRefusal == http.StatusTooManyRequests {
		return outcome, ErrRateLimited
	}
	return outcome, nil
}

func (l *loop) runAgent(ctx context.Context, layout confine.Layout, input string) (confine.Result, error) {
	r := l.task.Record()
	l.task.Report().Phase(event.Agent, r.Attempts+1)
	command := confine.Command{
		Args:     l.work.Command,
		Env:      []string{"TASKR_PHASE=agent"},
		Stdin:    strings.NewReader(input),
		Terminal: l.worker.interactive,
		Headless: !l.worker.interactive,
		Timeout:  l.work.Timeout,
		Services: l.config.Services(),
	}
	if session := l.worker.session; session != nil {
		if err := session.Join(&layout, l.task.Dir().AgentState(session.Name)); err != nil {
			return confine.Result{}, err
		}
		begin, resume := l.worker.commands()
		command.Args = begin
		if l.worker.continues(r) {
			command.Args = resume
		}
		command.Options = session.CommandOptions
	}
	return l.launch(ctx, layout, command)
}

// judge tells the agent's own failure from an interruption by its model's host.
// The outcome is empty if the agent ended well.
func (l *loop) judge(result confine.Result) record.Outcome {
	if reason := cmp.Or(l.budgetTrouble(), l.modelTrouble(result)); reason != "" {
		return record.Outcome{State: record.Interrupted, Reason: reason}
	}
	switch {
	case result.TimedOut:
		return record.Outcome{State: record.Failed, Reason: fmt.Sprint("the agent was stopped after ", l.work.Timeout)}
	case result.ExitCode != 0:
		return record.Outcome{State: record.Failed, Reason: fmt.Sprint("the agent exited with status ", result.ExitCode)}
	}
	return record.Outcome{}
}

// modelTrouble says why the agent could not use its model, or returns "".
func (l *loop) modelTrouble(result confine.Result) string {
	session := l.worker.session
	if session == nil {
		return ""
	}
	host := session.Upstream()
	switch status := result.ModelRefusal; status {
	case 0:
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Sprintf("%s rejected the key (HTTP %d); set a new one, or run `taskr login %s`", host, status, session.Name)
	case http.StatusTooManyRequests:
		return host + " is rate-limiting the key (HTTP 429)"
	default:
		return fmt.Sprintf("the model host %s cannot be reached or is failing (HTTP %d)", host, status)
	}
	// An agent that reaches its model by itself may have failed for want of a grant.
	if result.ExitCode == 0 || host != "" {
		return ""
	}
	for _, denial := range result.Denials {
		if denial.Kind == "network" {
			return "the agent was blocked from " + denial.Target + ", which may be its model host"
		}
	}
	return ""
}
