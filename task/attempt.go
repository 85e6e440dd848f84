package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/agent"
)

// A run is the loop of agent and gates in one task.
type run struct {
	Work
	config      *config
	session     *agent.Session // nil with a command
	interactive bool
	ran         bool
	t           *handle
}

// errRateLimited marks the interruption after which a batch pauses.
var errRateLimited = errors.New("rate-limited")

func (p *Project) newRun(c *config, w Work) (r *run, err error) {
	r = &run{Work: w, config: c}
	switch {
	case len(w.Prompt) > MaxPrompt:
		return nil, usage("the prompt is over the limit of 1 MiB", "put the material in a file of the repository, and name that")
	case w.Prompt != "" && strings.TrimSpace(w.Prompt) == "":
		return nil, usage("the prompt is empty", "say what to do")
	case len(w.Command) > 0:
		_, err = c.policy.LookPath(w.Command[0])
	default:
		r.session, err = p.openAgent(c, w.Agent)
	}
	if r.Attempts == 0 && c.Attempts != nil {
		r.Attempts = *c.Attempts
	} else if r.Attempts == 0 && r.session != nil {
		r.Attempts = 3
	}
	return r, err
}

func (r *run) agentName() string {
	if r.session == nil {
		return ""
	}
	return r.session.Name
}

// checkInput decides between headless and interactive.
func (r *run) checkInput(hasPrompt bool) error {
	switch r.interactive = !hasPrompt && r.Keyboard != nil; {
	case r.session == nil:
	case !hasPrompt && !r.interactive:
		return usage("there is no prompt, and no terminal to talk to the agent on", "give -p TEXT or --prompt-file FILE")
	case r.interactive && r.session.Interactive == nil:
		return usage("agent "+r.session.Name+" has no interactive command", "give a prompt with -p")
	case r.interactive:
		r.Attempts = 1
	case r.session.Run == nil:
		return usage("agent "+r.session.Name+" is only interactive", "leave out the prompt, or add run to its definition")
	}
	return nil
}

// An outcome ends a run. With no state, the gates have decided it.
type outcome struct {
	state  State
	reason string
}

// on runs until the gates pass or the attempts are spent, and records how it ended.
func (r *run) on(ctx context.Context, t *handle) (Status, error) {
	r.t = t
	ctx, cancel, err := t.stoppable(ctx)
	if err != nil {
		return Status{}, err
	}
	defer cancel()
	if r.Started != nil {
		r.Started()
	}
	end, err := r.loop(ctx)
	if errors.Is(err, context.Canceled) {
		end, err = outcome{Interrupted, "it was stopped"}, nil
	} else if err != nil && end.state == "" {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		end = outcome{Interrupted, reason}
	}
	saveErr := t.update(func() error {
		t.State, t.Reason, t.AgentDone = end.state, end.reason, t.AgentDone && end.state == Interrupted
		return nil
	})
	t.emit(Event{Task: t.Name, Phase: string(t.State), Attempt: t.Attempts})
	return t.status(), errors.Join(err, saveErr)
}

func (r *run) loop(ctx context.Context) (outcome, error) {
	t := r.t
	for left := max(r.Attempts, 1); ; left-- {
		before, retry := t.Tree, len(t.verdict().Failures()) > 0
		if !t.AgentDone {
			if end, err := r.attempt(ctx); err != nil || end.state != "" {
				return end, err
			}
			switch {
			case t.Tree == t.StartTree && len(t.Conflicts) == 0:
				return outcome{Unchanged, "the agent changed nothing"}, nil
			case t.Tree == before && retry:
				left = 1 // the gates run once more, as the grants may have changed
			}
		}
		end, err := r.check(ctx)
		r.interactive = false // a retry has the failures to read
		if err != nil || left <= 1 || end.state != Failed && end.state != Conflicted {
			return end, err
		}
	}
}

// attempt runs setup and the agent. It returns an outcome only if no gates are to follow.
func (r *run) attempt(ctx context.Context) (outcome, error) {
	t, input := r.t, r.input()
	var result confine.Result
	var setup *gate.Result
	err := t.inside(r.config, func(layout confine.Layout) (err error) {
		// Later on it may be the agent that broke setup, and has to mend it.
		if setup, err = t.setUp(ctx, r.config, layout); err != nil || setup != nil && t.Attempts == 0 {
			return err
		}
		setup = nil
		t.phase("agent")
		result, err = r.runAgent(ctx, layout, input)
		r.ran = r.ran || !is[*confine.SetupError](err) && !is[*confine.ProgramError](err)
		return err
	})
	end, spent := r.judge(result)
	if setup != nil {
		end, spent = outcome{Failed, "setup failed before the agent ran"}, false
	}
	if err == nil && result.ModelRefusal == http.StatusTooManyRequests {
		err = errRateLimited
	}
	return end, errors.Join(err, t.update(func() error {
		if t.Denials, t.Isolation = result.Denials, r.config.policy.Isolation(); setup != nil {
			t.Setup = setup
		}
		if spent && err == nil {
			t.Attempts, t.Conversation, t.AgentDone = t.Attempts+1, t.Conversation || result.ExitCode == 0, end.state == ""
			t.Conflicts = slices.DeleteFunc(t.Conflicts, func(c conflict) bool { return !c.Markers && t.AgentDone })
			if t.AgentDone {
				t.Prompt, t.Unsent = cmp.Or(t.Prompt, t.Unsent), ""
			}
		}
		return nil
	}))
}

func (r *run) runAgent(ctx context.Context, layout confine.Layout, input string) (confine.Result, error) {
	t, args := r.t, r.Command
	var options []string
	if s := r.session; s != nil {
		if err := s.Join(&layout, t.path+"/agents/"+slug(s.Name)); err != nil {
			return confine.Result{}, err
		}
		fresh, resumed := s.Run, s.Resume
		if r.interactive {
			fresh, resumed = s.Interactive, s.InteractiveResume
		}
		if args = fresh; t.Conversation && resumed != nil {
			args = resumed
		}
		options = s.CommandOptions
	}
	path := t.status().Log
	if t.Attempts > 0 {
		keepLog(path, t.Attempts)
	}
	log, err := gate.CreateLog(path, t.user.Limits.Log, [2]string{})
	if err != nil {
		return confine.Result{}, err
	}
	command := confine.Command{
		Args: args, Options: options, Env: []string{"TASKR_PHASE=agent"}, Stdin: strings.NewReader(input), Stdout: log,
		Terminal: r.interactive, Headless: !r.interactive, Timeout: r.Timeout, Services: r.config.Served,
	}
	if r.interactive {
		command.Stdin, command.Stdout = r.Keyboard, io.MultiWriter(log, r.Screen)
	} else if r.Output != nil {
		command.Stdout = io.MultiWriter(log, r.Output)
	}
	command.Stderr = command.Stdout
	return runExplained(ctx, r.config, layout, command, log, path)
}

// judge tells the agent's own failure from one of its model's, which spends no attempt.
func (r *run) judge(result confine.Result) (end outcome, spent bool) {
	blocked := slices.IndexFunc(result.Denials, func(d confine.Denial) bool { return d.Kind == "network" })
	switch status := result.ModelRefusal; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return outcome{Interrupted, fmt.Sprintf("%s rejected the key (HTTP %d); set a new one, or run `taskr login %s`", r.session.Upstream(), status, r.agentName())}, false
	case status == http.StatusTooManyRequests:
		return outcome{Interrupted, r.session.Upstream() + " is rate-limiting the key (HTTP 429)"}, false
	case status != 0:
		return outcome{Interrupted, fmt.Sprintf("the model host %s cannot be reached or is failing (HTTP %d)", r.session.Upstream(), status)}, false
	case result.ExitCode != 0 && blocked >= 0 && r.session != nil && r.session.Upstream() == "":
		return outcome{Interrupted, "the agent was blocked from " + result.Denials[blocked].Target + ", which may be its model host"}, false
	case result.TimedOut:
		return outcome{Failed, fmt.Sprint("the agent was stopped after ", r.Timeout)}, true
	case result.ExitCode != 0:
		return outcome{Failed, fmt.Sprint("the agent exited with status ", result.ExitCode)}, true
	}
	return outcome{}, true
}

func (r *run) check(ctx context.Context) (end outcome, err error) {
	t := r.t
	due, _ := r.config.Plan.Select(nil, gate.OnTask)
	var v gate.Verdict
	switch {
	case len(t.Conflicts) > 0:
		end = outcome{Conflicted, "conflict markers remain"}
	case t.unfinished() != "":
		end = outcome{Failed, "the agent left a git " + t.unfinished() + " unfinished"}
	case r.NoGates:
		end = outcome{Unchecked, "the gates were not run"}
	case len(due.Names()) == 0:
		end = outcome{Unchecked, "no gates are defined for tasks, so nothing was checked"}
	default:
		t.emit(Event{Task: t.Name, Phase: "gates", Attempt: t.Attempts})
		if v, err = t.site(r.config).verdict(ctx, GateOptions{Occasion: gate.OnTask}); err != nil {
			return end, err
		}
	}
	err = t.update(func() error {
		if end.state == "" {
			t.Gates, t.State = nil, Unchecked
			t.takeVerdict(r.config, v)
			end.state, t.State = t.State, Running
		}
		if i := slices.IndexFunc(v.Gates, func(g gate.Result) bool { return g.Service != "" }); i >= 0 {
			end = outcome{Interrupted, "service " + v.Gates[i].Service + " did not come up"}
		}
		t.AgentDone = end.state == Interrupted
		return nil
	})
	return end, err
}
