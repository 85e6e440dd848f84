package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

// workFlags are what start and resume share.
type workFlags struct {
	task.Work
	promptFile string
	detach     bool
}

func (w *workFlags) register(c *cobra.Command) {
	flags := c.Flags()
	flags.StringVarP(&w.Prompt, "prompt", "p", "", "what the agent is to do")
	flags.StringVar(&w.promptFile, "prompt-file", "", "read the prompt from `FILE`, or from stdin with -")
	flags.StringVar(&w.Agent, "agent", "", "a preset, or a `NAME` under [agents]")
	flags.IntVar(&w.Attempts, "attempts", 0, "agent runs before giving up")
	flags.DurationVar(&w.Timeout, "timeout", 0, "limit for each run of the agent")
	flags.BoolVar(&w.NoGates, "no-gates", false, "do not run the gates")
	flags.BoolVarP(&w.detach, "detach", "d", false, "run in the background")
	c.MarkFlagsMutuallyExclusive("prompt", "prompt-file")
	completeWith(c, "agent", agentNames())
}

// nameAndCommand accepts NAME [-- CMD...].
func nameAndCommand(c *cobra.Command, args []string) error {
	switch dash := c.ArgsLenAtDash(); {
	case len(args) == 0 || dash == 0:
		return errors.New("the task's name is missing")
	case dash > 1 || dash < 0 && len(args) > 1:
		return errors.New("give one name, and put a command after --")
	case dash == 1 && len(args) == 1:
		return errors.New("the command after -- is missing")
	}
	return nil
}

func (a *app) readWork(c *cobra.Command, w *workFlags, command []string) error {
	switch w.Command = command; {
	case len(command) > 0 && w.Agent != "":
		return &usageError{"both --agent and a command are given", "leave one out"}
	case c.Flags().Changed("attempts") && w.Attempts < 1, w.Timeout < 0:
		return &usageError{"--attempts and --timeout must be positive", "leave the flag out for the default"}
	}
	if w.promptFile != "" {
		data, err := a.readPrompt(w.promptFile)
		if err != nil {
			return &usageError{err.Error(), "give a readable file to --prompt-file"}
		}
		if w.Prompt = string(data); len(data) <= task.MaxPrompt {
			w.Prompt = strings.ReplaceAll(strings.TrimPrefix(w.Prompt, "\ufeff"), "\r\n", "\n")
		}
		if strings.Contains(w.Prompt, "\x00") {
			return &usageError{w.promptFile + " is UTF-16 or not text", "save it as UTF-8"}
		}
	}
	if (c.Flags().Changed("prompt") || w.promptFile != "") && strings.TrimSpace(w.Prompt) == "" {
		return &usageError{"the prompt is empty", "say what to do, or leave the prompt out to work interactively"}
	}
	return nil
}

// readPrompt reads no further than it takes to know that a prompt is too long.
func (a *app) readPrompt(path string) (_ []byte, err error) {
	file := a.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	return io.ReadAll(io.LimitReader(file, task.MaxPrompt+1))
}

// work runs a start or a resume, here or in the background.
func (a *app) work(c *cobra.Command, p *task.Project, w *workFlags, args []string, run func(task.Work) (task.Status, error)) error {
	if w.detach && !a.detached() {
		if err := a.detach(); err != nil {
			return err
		}
		status, err := p.Show(args[0])
		return cmp.Or(err, present(a, status, func(s task.Status) {
			a.Out.Line(ui.Plain(s.Name) + " runs in the background")
			a.Out.Next(fmt.Sprintf("taskr logs -f %s, or taskr wait %[1]s", ui.Word(s.Name)))
		}))
	}
	if err := a.readWork(c, w, args[1:]); err != nil {
		return err
	}
	output := a.Err.Captured("  ")
	w.Output, w.Started = output, func() { a.releaseParent(0) }
	if a.atTerminal() {
		w.Keyboard, w.Screen = a.Stdin, a.Stdout
	}
	stop := a.Start()
	status, err := run(w.Work)
	output.Close()
	if stop(); status.Name == "" {
		return err
	}
	return cmp.Or(present(a, status, a.Status), err, concluded(status))
}

// concluded gives the exit status for a task that has stopped running.
func concluded(s task.Status) error {
	if s.State == task.Passed || s.State == task.Unchecked || s.State == task.Merged {
		return nil
	}
	return exit(1)
}

func (a *app) start() *cobra.Command {
	var w workFlags
	var o task.StartOptions
	c := &cobra.Command{
		Use:   "start NAME [flags] [-- CMD...]",
		Short: "Start a task: a fresh worktree, the agent, a snapshot, the gates",
		Long: `Start makes the branch taskr/NAME and a worktree for it, and runs the agent there,
confined. It then commits the files and runs the gates. Failures go back to the
agent until the gates pass or the attempts are spent.

CMD takes the agent's place, and gets the prompt and any failures on stdin.
With no prompt, at a terminal, the agent is interactive.`,
		Example:           "  taskr start fix-login -p \"Fix the failing login test\"\n  taskr start tidy -- go mod tidy",
		Args:              nameAndCommand,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, args []string) error {
			if o.NoAgent && len(args) > 1 {
				return &usageError{"both --no-agent and a command are given", "leave one out"}
			}
			return a.work(c, p, &w, args, func(work task.Work) (task.Status, error) {
				o.Work = work
				return p.Start(c.Context(), args[0], o)
			})
		}),
	}
	w.register(c)
	c.Flags().StringVar(&o.Base, "base", "", "begin from `REV` instead of HEAD")
	c.Flags().BoolVar(&o.Dirty, "dirty", false, "begin from the checkout as it stands, uncommitted files included")
	c.Flags().BoolVar(&o.NoAgent, "no-agent", false, "only create the task, for work by hand")
	c.MarkFlagsMutuallyExclusive("base", "dirty")
	c.MarkFlagsMutuallyExclusive("no-agent", "agent")
	c.MarkFlagsMutuallyExclusive("no-agent", "detach")
	return c
}

func (a *app) resume() *cobra.Command {
	var w workFlags
	c := &cobra.Command{
		Use:   "resume NAME [flags] [-- CMD...]",
		Short: "Run the agent and the gates again in an existing task",
		Long: `Resume continues the agent's conversation, and tells it of conflicts and failed
gates. If the agent had finished when the task was interrupted, only the gates run.`,
		Args:              nameAndCommand,
		ValidArgsFunction: a.taskNames(),
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, args []string) error {
			return a.work(c, p, &w, args, func(work task.Work) (task.Status, error) { return p.Resume(c.Context(), args[0], work) })
		}),
	}
	w.register(c)
	return c
}

func (a *app) stop() *cobra.Command {
	return &cobra.Command{
		Use: "stop NAME", Short: "End a task's run, and keep its files",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.taskNames(),
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, args []string) error {
			status, err := p.Stop(c.Context(), args[0])
			if err != nil {
				return err
			}
			return present(a, status, a.Status)
		}),
	}
}

func (a *app) wait() *cobra.Command {
	return &cobra.Command{
		Use: "wait NAME...", Short: "Wait for tasks, and exit as their start would have",
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: a.taskNames(),
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, args []string) error {
			var all []task.Status
			var outcome error
			for _, name := range args {
				status, err := p.Wait(c.Context(), name)
				if err != nil {
					return err
				}
				all, outcome = append(all, status), cmp.Or(outcome, concluded(status))
			}
			return cmp.Or(present(a, all, func(all []task.Status) {
				for _, status := range all {
					a.Status(status)
				}
			}), outcome)
		}),
	}
}
