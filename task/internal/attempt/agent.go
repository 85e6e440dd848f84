package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/agent"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/launch"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/transcript"
)

// agentTurn runs setup and the agent, and takes a snapshot. The outcome is empty if the gates are to follow.
func (l *loop) agentTurn(ctx context.Context) (outcome record.Outcome, err error) {
	turn := l.config.User().Home().RerunLock("agent")
	_, err = launch.WithRoom(ctx, turn, l.task.Report().Notice, func() (confine.Result, error) {
		l.lastRun = confine.Result{}
		conversation, err := l.findConversation(ctx)
		if err != nil {
			return l.lastRun, err
		}
		outcome, err = l.turnIn(ctx, conversation)
		return l.lastRun, err
	})
	wasKilledForTotal := l.lastRun.ExitCode != 0 && l.lastRun.Overrun.Limit == confine.TotalMemoryLimit
	if err != nil || !wasKilledForTotal || l.lastRun.Overrun.WasCrowded() {
		return outcome, err
	}
	// It has had the total to itself.
	return record.Outcome{State: record.Failed, Reason: outcome.Reason}, l.task.Apply(ctx, (*record.Record).AgentFailed)
}

func (l *loop) turnIn(ctx context.Context, conversation agent.Conversation) (record.Outcome, error) {
	input := l.input(conversation)
	usedBefore := l.task.Record().Transcript.Usage
	var result confine.Result
	var setupFailure *gate.Result
	l.lastWords = transcript.LastWords{}
	if err := l.task.Apply(ctx, (*record.Record).BeginRound); err != nil {
		return record.Outcome{}, err
	}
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
		result, err = l.runAgent(ctx, layout, conversation, input)
		l.agentRan = l.agentRan || !couldNotStart(err)
		return err
	})

	l.lastRun = result
	failedAtOnce := runErr == nil && result.ExitCode != 0 && l.task.Record().Transcript.Usage == usedBefore
	if conversation.Exists && failedAtOnce && l.refusedToContinue() {
		return l.turnInNewConversation(ctx)
	}
	if l.didWithoutAnswer(result) {
		result.ModelRefusal = 0
	}
	outcome := l.judge(result)
	if outcome.State == "" && result.Overrun.Limit != "" {
		l.task.Report().Notice("a process of the agent's hit " + result.Overrun.String() + ", and the agent went on")
	}
	hasFinished := !l.agentWasStopped && outcome.State == ""
	// An agent that was cut off has not ended on its question.
	l.lastWords.IsQuestion = l.lastWords.IsQuestion && hasFinished
	if reason := l.budgetTrouble(); reason != "" {
		outcome = record.Outcome{State: record.Interrupted, Reason: reason}
	}
	if setupFailure != nil {
		outcome = failedSetup(*setupFailure)
	}
	saveErr := l.task.Apply(ctx, func(r *record.Record) {
		r.SandboxRan(l.config.Policy().Isolation(), result)
		r.AgentSaid(l.lastWords)
		switch {
		case setupFailure != nil:
			r.Setup = setupFailure
		case runErr == nil && hasFinished: // even with its last tokens, so that a resume goes on with the gates
			r.AgentFinished()
		case runErr != nil, outcome.State == record.Interrupted: // not the agent's fault, so no attempt is spent
		default:
			r.AgentFailed()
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

func failedSetup(failure gate.Result) record.Outcome {
	switch {
	case failure.Obstacle() != "":
		return record.Outcome{State: record.Interrupted, Reason: failure.Obstacle()}
	case failure.Limit.Limit != "":
		return record.Outcome{State: record.Failed, Reason: "setup hit " + failure.Limit.String() + " before the agent ran"}
	}
	return record.Outcome{State: record.Failed, Reason: "setup failed before the agent ran"}
}

// refusedToContinue reports whether the agent's last words were that it does not know the conversation.
func (l *loop) refusedToContinue() bool {
	const lastWords = 4 << 10
	return l.worker.session.RefusedToContinue(gate.Tail(l.task.Dir().AgentLog(), lastWords))
}

func (l *loop) turnInNewConversation(ctx context.Context) (record.Outcome, error) {
	l.task.Report().Notice("the agent does not know the task's conversation, so it begins a new one")
	conversation := l.worker.session.NewConversation(l.worker.interactive)
	if err := l.task.Apply(ctx, func(r *record.Record) { r.SetConversation(conversation.ID) }); err != nil {
		return record.Outcome{}, err
	}
	return l.turnIn(ctx, conversation)
}

// findConversation records the id before the agent runs, so that nothing that ends the run can lose it.
func (l *loop) findConversation(ctx context.Context) (agent.Conversation, error) {
	session := l.worker.session
	if session == nil {
		return agent.Conversation{}, nil
	}
	r := l.task.Record()
	history := agent.History{State: l.task.Dir().AgentState(session.Name), ID: r.Transcript.Conversation, HasFinished: r.Conversation}
	conversation := session.Conversation(history, l.worker.interactive)
	if conversation.ID == history.ID {
		return conversation, nil
	}
	return conversation, l.task.Apply(ctx, func(r *record.Record) { r.SetConversation(conversation.ID) })
}

func (l *loop) runAgent(ctx context.Context, layout confine.Layout, conversation agent.Conversation, input string) (confine.Result, error) {
	r := l.task.Record()
	l.task.Report().Phase(event.Agent, r.Attempts+1)
	timeout, _ := l.timeouts()
	command := confine.Command{
		Args:     l.work.Command,
		Env:      []string{"TASKR_PHASE=agent"},
		Headless: !l.worker.interactive,
		Timeout:  timeout,
		Services: l.config.Services(),
	}
	session := l.worker.session
	if session != nil {
		if err := session.Join(&layout, l.task.Dir().AgentState(session.Name)); err != nil {
			return confine.Result{}, err
		}
		session.SetCommand(&command, conversation, l.worker.interactive)
	}
	return l.launch(ctx, layout, command, input)
}

// timeouts bound the agent's next run and its silence. Those of the settings spare one that may be waiting for the user.
func (l *loop) timeouts() (total, idle time.Duration) {
	if !l.worker.interactive {
		total, idle = l.config.Timeouts()
	}
	return cmp.Or(l.work.Timeout, total), cmp.Or(l.work.IdleTimeout, idle)
}

// didWithoutAnswer reports whether the agent ended well whatever its model said last, which may have been
// about a title or a summary. A preset's status shows that. Other agents exit with 0 after any refusal.
func (l *loop) didWithoutAnswer(result confine.Result) bool {
	endedWell := result.ExitCode == 0 && !result.TimedOut && !result.GaveUp
	return endedWell && l.worker.session != nil && l.worker.session.IsPreset(l.worker.interactive)
}

const exitByCtrlC = 128 + int(syscall.SIGINT)

// judge tells the agent's own failure from an interruption by the user, a limit or its model's host.
// The outcome is empty if the agent ended well.
func (l *loop) judge(result confine.Result) record.Outcome {
	if reason := l.modelTrouble(result); reason != "" {
		return record.Outcome{State: record.Interrupted, Reason: reason}
	}
	timeout, idleTimeout := l.timeouts()
	switch {
	case l.monitor.wentSilent():
		return record.Outcome{State: record.Interrupted, Reason: fmt.Sprint("the agent was silent for ", idleTimeout), WentSilent: true}
	case result.TimedOut:
		return record.Outcome{State: record.Failed, Reason: fmt.Sprint("the agent was stopped after ", timeout)}
	case result.ExitCode != 0 && result.Overrun.Limit == confine.TotalMemoryLimit:
		return record.Outcome{State: record.Interrupted, Reason: "the agent was killed for " + result.Overrun.String()}
	case result.ExitCode != 0 && result.Overrun.Limit != "":
		return record.Outcome{State: record.Failed, Reason: "the agent hit " + result.Overrun.String()}
	case l.worker.interactive && result.ExitCode == exitByCtrlC: // its terminal gives it the key, and taskr no signal
		return record.Outcome{State: record.Interrupted, Reason: "the agent was ended with Ctrl-C"}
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
	if result.ModelRefusal != 0 && result.ModelError != "" {
		return fmt.Sprintf("the model host %s cannot be reached: %s", host, result.ModelError)
	}
	switch status := result.ModelRefusal; status {
	case 0:
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Sprintf("%s rejected the key (HTTP %d); %s", host, status, session.KeyRemedy())
	case http.StatusTooManyRequests:
		return host + " is rate-limiting the key (HTTP 429)"
	default:
		return fmt.Sprintf("the model host %s is overloaded or failing (HTTP %d)", host, status)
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
