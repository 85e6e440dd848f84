package attempt

import (
	"io"
	"os"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/task/internal/agent"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// MaxPrompt is the largest prompt, in bytes.
const MaxPrompt = 1 << 20

// defaultAttempts is for an agent. A plain command runs once, since it would only do the same again.
const defaultAttempts = 3

// Work is what a run is asked to do. The fields without a comment are those of task.Work.
type Work struct {
	Output           io.Writer
	Keyboard, Screen *os.File
	Interactive      bool
	Prompt           string
	Agent            string
	Command          []string
	Model            string
	Attempts         int
	Timeout          time.Duration
	IdleTimeout      time.Duration
	MaxTokens        int64
	NoGates          bool
	Started          func()

	// Entry is the table of the batch file that asks for the run, if one does.
	Entry record.BatchEntry
	// OnlyGates begins with the gates, because the agent has done its part.
	OnlyGates bool
	// isMessage says that Prompt comes from `taskr send`.
	isMessage bool
	// needsTerminal says that Command is the task's own, and was run with Interactive.
	needsTerminal bool
}

func (w Work) flags() record.Flags {
	needsTerminal := len(w.Command) > 0 && (w.Interactive || w.needsTerminal)
	return record.Flags{Timeout: w.Timeout, IdleTimeout: w.IdleTimeout, MaxTokens: w.MaxTokens, NeedsTerminal: needsTerminal}
}

// Check reports whether work could begin under some settings, short of having a terminal.
func Check(c *config.Config, w Work) error {
	_, err := newWorker(c, w)
	return err
}

// worker is who does the work: an agent, or a plain command.
type worker struct {
	// session is nil for a command.
	session     *agent.Session
	attempts    int
	interactive bool
	// hasInput is false for an interactive worker that begins with nothing but the keyboard.
	hasInput bool
	// needsTerminal is set for a command that the user has run with -i.
	needsTerminal bool
}

func newWorker(c *config.Config, w Work) (*worker, error) {
	if err := checkPrompt(w.Prompt); w.Prompt != "" && err != nil {
		return nil, err
	}
	if w.Model != "" && len(w.Command) > 0 {
		return nil, problem.Usage("a model is given, and a command does the work", "leave out the model, or name an agent")
	}
	if w.MaxTokens != 0 && len(w.Command) > 0 {
		return nil, problem.Usage("a limit on tokens is given, and a command does the work", "leave out the limit, or name an agent")
	}
	found := &worker{attempts: 1, needsTerminal: w.flags().NeedsTerminal}
	var err error
	if len(w.Command) > 0 {
		_, err = c.Policy().LookPath(w.Command[0])
	} else {
		found.attempts = defaultAttempts
		found.session, err = c.OpenAgent(w.Agent, w.Model)
	}
	if err != nil {
		return nil, err
	}
	if attempts, set := c.Attempts(); set {
		found.attempts = attempts
	}
	if w.Attempts != 0 {
		found.attempts = w.Attempts
	}
	return found, nil
}

func checkPrompt(prompt string) error {
	if len(prompt) > MaxPrompt {
		return problem.Usage("the prompt is over the limit of 1 MiB", "put the material in a file of the repository, and name that")
	}
	if strings.TrimSpace(prompt) == "" {
		return problem.Usage("the prompt is empty", "say what to do")
	}
	return nil
}

// agentName is empty for a command.
func (w *worker) agentName() string {
	if w.session == nil {
		return ""
	}
	return w.session.Name
}

// model is the one that was chosen for the task, if any.
func (w *worker) model() string {
	if w.session == nil {
		return ""
	}
	return w.session.Model
}

// canBeHeadless reports whether the worker has a command that reads its input from stdin.
func (w *worker) canBeHeadless() bool {
	if w.session == nil {
		return !w.needsTerminal
	}
	return w.session.Run != nil
}

// isPresetOnTerminal reports whether the worker's interactive command is that of a preset.
func (w *worker) isPresetOnTerminal() bool { return w.session != nil && w.session.IsPreset(true) }

// chooseMode makes the worker interactive if that is asked for, or if there is a terminal and nothing for it to read.
func (w *worker) chooseMode(work Work, hasInput bool) error {
	w.hasInput = hasInput
	mustBeTyped := w.needsTerminal || (work.isMessage && !w.canBeHeadless())
	w.interactive = work.Interactive || mustBeTyped || (!hasInput && work.Keyboard != nil)
	if w.session == nil {
		return nil
	}
	switch {
	case !hasInput && !w.interactive:
		return problem.Usage("there is no prompt, and no terminal to talk to the agent on", "give -p TEXT or --prompt-file FILE; or -i -d, and attach later")
	case w.interactive && w.session.Interactive == nil:
		return problem.Usage("agent "+w.session.Name+" has no interactive command", "give a prompt with -p, and leave out -i")
	case w.interactive:
		w.attempts = 1
	case !w.canBeHeadless():
		return problem.Usage("agent "+w.session.Name+" is only interactive", "give -i, or add run to its definition")
	}
	return nil
}
