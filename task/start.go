package task

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/attempt"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// MaxPrompt is the largest prompt, in bytes.
const MaxPrompt = attempt.MaxPrompt

// Work says who works on a task, and for how long.
type Work struct {
	// Output, if set, gets a headless agent's output beside its log.
	Output io.Writer
	// Keyboard and Screen are a terminal. With them and no prompt, the agent is interactive.
	Keyboard, Screen *os.File
	// Interactive makes it so also with a prompt, which it then begins with. Without
	// a Keyboard, this process holds the agent's terminal, for [Project.Attach].
	Interactive bool

	Prompt string
	// Agent names a preset or a definition. Command is a program to use instead.
	Agent   string
	Command []string
	// Model is the one that the agent is to use. If it is empty, a task keeps its
	// model, and a new one gets that of the settings or else the agent's own choice.
	Model string
	// Attempts is how often the agent may run. Zero leaves it to the settings.
	Attempts int
	// Timeout bounds each run of the agent, and IdleTimeout the time for which it may print
	// nothing. Zero leaves each to the settings, which hold only for a headless agent.
	Timeout, IdleTimeout time.Duration
	// MaxTokens interrupts the task once it has used that many, input and
	// output together, over all its runs. Zero leaves it to the settings.
	MaxTokens int64
	NoGates   bool
	// Started, if set, is called once the task exists and is running.
	Started func()
}

func (w Work) internal() attempt.Work {
	return attempt.Work{
		Output:      w.Output,
		Keyboard:    w.Keyboard,
		Screen:      w.Screen,
		Interactive: w.Interactive,
		Prompt:      w.Prompt,
		Agent:       w.Agent,
		Command:     w.Command,
		Model:       w.Model,
		Attempts:    w.Attempts,
		Timeout:     w.Timeout,
		IdleTimeout: w.IdleTimeout,
		MaxTokens:   w.MaxTokens,
		NoGates:     w.NoGates,
		Started:     w.Started,
	}
}

// StartOptions describe a new task.
type StartOptions struct {
	Work
	// Base is the revision to begin from. Dirty begins from the checkout as it stands.
	Base  string
	Dirty bool
	// Target is the branch to land on and, unless Base or Dirty is set, to begin from. It is HEAD's if empty.
	Target string
	// NoAgent only creates the task.
	NoAgent bool
	// After names a task that has to pass first. The new one begins from its work, has its
	// target, and does not land before it. If it does not pass, the new one is [Interrupted].
	After string
}

// Start creates a task, and runs its agent and gates. A task that does not pass
// is no error: see the status.
func (p *Project) Start(ctx context.Context, name string, o StartOptions) (Status, error) {
	op, err := p.begin()
	if err != nil {
		return Status{}, err
	}
	if !o.NoAgent {
		p.mentionStartAtRoot()
	}
	return op.start(ctx, name, "", o)
}

// start takes the name of the group of tries that the task is one of, if any.
func (op *operation) start(ctx context.Context, name, group string, o StartOptions) (Status, error) {
	from, err := op.createOptions(name, o)
	if err != nil {
		return Status{}, err
	}
	from.Group = group
	if !o.NoAgent {
		r, err := op.runner().Start(ctx, name, from, o.internal())
		return op.afterRun(ctx, r, err)
	}
	task, err := op.tasks.Create(ctx, name, from)
	if err != nil {
		return Status{}, err
	}
	defer task.Close()
	if err := task.BeginOnParent(task.Context(), func() {}); err != nil {
		return Status{}, errors.Join(err, task.Discard())
	}
	return op.statusOf(ctx, task.Record()), nil
}

func (op *operation) createOptions(name string, o StartOptions) (workspace.CreateOptions, error) {
	if err := gitsafe.CheckBranchName(name); err != nil {
		return workspace.CreateOptions{}, err
	}
	if o.Dirty && op.currentTask != "" {
		return workspace.CreateOptions{}, problem.Usage("--dirty is for your checkout, and this is task "+op.currentTask, "commit here, and give --base HEAD")
	}
	if o.After != "" && (o.Base != "" || o.Dirty || o.Target != "") {
		return workspace.CreateOptions{}, problem.Usage("a task that comes after another has its base and its target from that", "leave out the others")
	}
	from, err := op.resolveHere(o.Base)
	return workspace.CreateOptions{Target: o.Target, From: from, Dirty: o.Dirty, After: o.After, Prompt: o.Prompt}, err
}

// Resume runs the agent and the gates in an existing task. The agent is told of
// conflicts and failed gates, and w's prompt is a follow-up.
func (p *Project) Resume(ctx context.Context, name string, w Work) (Status, error) {
	op, err := p.begin()
	if err != nil {
		return Status{}, err
	}
	r, err := op.runner().Resume(ctx, name, w.internal())
	return op.afterRun(ctx, r, err)
}

// Send gives a task's agent a message, once. If the task is running, Send leaves the message
// with that run and returns at once, with a status that is [Running]: an interactive agent has it
// typed, and a headless one gets it as its next turn. Otherwise Send resumes the task with it.
// Of w it uses all but the prompt, and only then; the last run's limits hold where w has none.
// It waits for a sync or a merge of the task.
func (p *Project) Send(ctx context.Context, name, message string, w Work) (Status, error) {
	op, err := p.begin()
	if err != nil {
		return Status{}, err
	}
	r, err := op.runner().Send(ctx, name, message, w.internal())
	return op.afterRun(ctx, r, err)
}

// NameFor returns a name that no task has, made from the first words of a prompt.
func (p *Project) NameFor(prompt string) (string, error) {
	op, err := p.begin()
	if err != nil {
		return "", err
	}
	return op.tasks.NameFor(prompt), nil
}

// afterRun drops the error for a rate limit, which the status tells of.
func (op *operation) afterRun(ctx context.Context, r record.Record, err error) (Status, error) {
	if errors.Is(err, attempt.ErrRateLimited) {
		err = nil
	}
	return op.statusOf(ctx, r), err
}
