package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

// workFlags are the flags that start and resume share.
type workFlags struct {
	work           task.Work
	agents, models choice
	promptFile     string
	detach         bool
}

func (f *workFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.work.Prompt, "prompt", "p", "", "what the agent is to do")
	flags.StringVar(&f.promptFile, "prompt-file", "", "read the prompt from `FILE`, or from stdin with -")
	f.agents.last = &f.work.Agent
	f.models.last = &f.work.Model
	flags.Var(&f.agents, "agent", "a preset, or a `NAME` under [agents]")
	flags.Var(&f.models, "model", "the `MODEL` that the agent is to use; the task keeps it")
	flags.IntVar(&f.work.Attempts, "attempts", 0, "how often the agent may try to pass the gates")
	flags.DurationVar(&f.work.Timeout, "timeout", 0, "limit for each run of the agent")
	flags.DurationVar(&f.work.IdleTimeout, "idle-timeout", 0, "interrupt the agent once it has printed nothing for this long")
	flags.Int64Var(&f.work.MaxTokens, "max-tokens", 0, "interrupt the task once it has used `N` tokens in all")
	flags.BoolVar(&f.work.NoGates, "no-gates", false, "do not run the gates")
	flags.BoolVarP(&f.work.Interactive, "interactive", "i", false, "talk to the agent, also with a prompt; with -d, by attach and send")
	flags.BoolVarP(&f.detach, "detach", "d", false, "run in the background")
	cmd.MarkFlagsMutuallyExclusive("prompt", "prompt-file")
	completeFlag(cmd, "agent", completeAgents())
}

func (f *workFlags) hasPrompt(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("prompt") || f.promptFile != ""
}

// A workFunc starts or resumes a task, and has started told its name once it is running.
type workFunc func(work task.Work, started func(name string)) (task.Status, error)

// runWork does what start and resume share: it reads the flags, calls run here
// or in the background, and prints how the task ended.
func (a *app) runWork(cmd *cobra.Command, project *task.Project, flags workFlags, command []string, run workFunc) error {
	if flags.work.Interactive && !flags.detach && !a.canLendTerminal() {
		return usage("-i needs a terminal, and writes no JSON", "add -d, and use `taskr attach` or `taskr send` later")
	}
	readsKeyboard := flags.promptFile == "-" && ui.IsTerminal(a.process.Stdin)
	if readsKeyboard && !a.isDetachedChild() {
		a.printer.Err.Faint("waiting for the prompt: type it, and then Ctrl-D")
	}
	if flags.detach && !a.isDetachedChild() {
		name, err := a.startDetachedChild()
		if err != nil {
			return err
		}
		return a.printStarted(cmd.Context(), project, name, "runs in the background")
	}

	work, err := flags.toWork(cmd, command, a.input)
	if err != nil {
		return err
	}
	output := a.printer.Err.OutputWriter("  ")
	work.Output = output
	if a.canLendTerminal() {
		work.Keyboard = a.process.Stdin
		work.Screen = a.process.Stdout
	}

	stopProgress := a.progress.Start()
	status, runErr := run(work, func(name string) { a.releaseParent(exitOK, name) })
	output.Close()
	stopProgress()

	// A run that was cut short has both a status and an error.
	if status.Name == "" {
		return runErr
	}
	if err := printResult(a, status, a.printer.Status); err != nil {
		return err
	}
	if runErr != nil {
		return runErr
	}
	return exitForTasks(status)
}

// printStarted says what has become of a task that goes on without this process.
func (a *app) printStarted(ctx context.Context, project *task.Project, name, outcome string) error {
	status, err := project.ShowContext(ctx, name)
	if err != nil {
		return err
	}
	return printResult(a, status, func(status task.Status) {
		quoted := ui.ShellQuote(status.Name)
		a.printer.Out.Linef("%s %s", ui.Escape(status.Name), outcome)
		if status.Interactive {
			a.printer.Out.Next("taskr attach " + quoted)
		} else {
			a.printer.Out.Next(fmt.Sprintf("taskr logs -f %s, or taskr wait %s", quoted, quoted))
		}
	})
}

// toWork checks the flags, and reads the prompt if it is in a file.
func (f *workFlags) toWork(cmd *cobra.Command, command []string, stdin io.Reader) (task.Work, error) {
	work := f.work
	work.Command = command
	work.Timeout = liftIfZero(cmd, "timeout", work.Timeout)
	work.IdleTimeout = liftIfZero(cmd, "idle-timeout", work.IdleTimeout)
	if len(command) > 0 && work.Agent != "" {
		return task.Work{}, usage("both --agent and a command are given", "leave one out")
	}
	if cmd.Flags().Changed("model") && work.Model == "" {
		return task.Work{}, usage("the model's name is empty", "name one, or leave out --model")
	}
	tooFewAttempts := cmd.Flags().Changed("attempts") && work.Attempts < 1
	if tooFewAttempts || work.Timeout < 0 || work.IdleTimeout < 0 {
		return task.Work{}, usage("--attempts, --timeout and --idle-timeout must be positive", "leave the flag out for the default")
	}
	if cmd.Flags().Changed("max-tokens") && work.MaxTokens < 1 {
		return task.Work{}, usage("--max-tokens must be positive", "leave the flag out for the default")
	}

	if f.promptFile != "" {
		prompt, err := readText("--prompt-file", f.promptFile, stdin)
		if err != nil {
			return task.Work{}, err
		}
		work.Prompt = prompt
	}
	if f.hasPrompt(cmd) && strings.TrimSpace(work.Prompt) == "" {
		return task.Work{}, usage("the prompt is empty", "say what to do, or leave the prompt out to work interactively")
	}
	return work, nil
}

// readText returns the text of a flag's file, or of stdin if path is "-", without a
// byte order mark and with Unix line ends.
func readText(flag, path string, stdin io.Reader) (string, error) {
	hint := "give a readable file to " + flag

	source := stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", usage(err.Error(), hint)
		}
		defer file.Close()
		source = file
	}
	// One byte more than the limit is enough to refuse it.
	data, err := io.ReadAll(io.LimitReader(source, task.MaxPrompt+1))
	if errors.Is(err, context.Canceled) {
		return "", err
	}
	if err != nil {
		return "", usage(err.Error(), hint)
	}

	text := string(data)
	if strings.Contains(text, "\x00") {
		return "", usage(path+" is UTF-16 or not text", "save it as UTF-8")
	}
	if len(text) > task.MaxPrompt {
		return text, nil // tidying could bring the cut-off text back under the limit
	}
	text = strings.TrimPrefix(text, "\ufeff")
	return strings.ReplaceAll(text, "\r\n", "\n"), nil
}
