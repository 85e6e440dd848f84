package cli

import (
	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/task"
)

func newStartCommand(a *app) *cobra.Command {
	var shared workFlags
	var options task.StartOptions
	var tries task.Tries
	cmd := &cobra.Command{
		Use:   "start [NAME] [flags] [-- CMD...]",
		Short: "Start a task: run an agent in a new worktree, then the gates",
		Long: `Start makes the branch taskr/NAME and a worktree for it, and runs the agent there,
confined. It then commits a snapshot of the files and runs the gates on it. Failures
go back to the agent until the gates pass or the attempts are spent.

CMD takes the agent's place, and gets the prompt and any failures on stdin.
With no prompt at a terminal, or with -i, the agent is interactive.
With a prompt and no NAME, the task is named after the prompt's first words.

With -n, --agent and --model take several names, with commas between them or one
to a flag, and the tasks take them in turn. Start then succeeds if any task does.`,
		Example: `  taskr start fix-login -p "Fix the failing login test"
  taskr start tidy -- go mod tidy
  taskr start login-docs --after fix-login -p "Document the new login"
  taskr start parser -n 3 --agent claude,codex -p "Make the parser faster"`,
		Args:              nameAndCommand,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, args []string) error {
			names, command := splitAtDash(cmd, args)
			if options.NoAgent && len(command) > 0 {
				return usage("both --no-agent and a command are given", "leave one out")
			}
			if len(names) == 0 && !shared.hasPrompt(cmd) {
				return missingName(cmd)
			}
			if cmd.Flags().Changed("tries") {
				return a.runTries(cmd, project, shared, args, tries, options)
			}
			return a.runWork(cmd, project, shared, command, func(work task.Work, started func(name string)) (task.Status, error) {
				options.Work = work
				start := func(name string) (task.Status, error) {
					options.Started = func() { started(name) }
					return project.Start(cmd.Context(), name, options)
				}
				if len(names) == 0 {
					return startUnnamed(project, work.Prompt, start)
				}
				return start(names[0])
			})
		}),
	}
	shared.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Base, "base", "", "begin from `REV` instead of the target")
	flags.StringVar(&options.Target, "target", "", "land on `BRANCH`, and begin from it, instead of the current one")
	flags.BoolVar(&options.Dirty, "dirty", false, "begin from your checkout as it stands, uncommitted files included")
	flags.BoolVar(&options.NoAgent, "no-agent", false, "only create the task, for work by hand")
	flags.StringVar(&options.After, "after", "", "wait for the task `PARENT` to pass, and begin from its work")
	flags.IntVarP(&tries.Count, "tries", "n", 0, "try the work `N` times side by side, as NAME-1 to NAME-N")
	completeFlag(cmd, "after", a.completeTasks())
	cmd.MarkFlagsMutuallyExclusive("base", "dirty", "after")
	cmd.MarkFlagsMutuallyExclusive("target", "after")
	cmd.MarkFlagsMutuallyExclusive("no-agent", "agent")
	cmd.MarkFlagsMutuallyExclusive("no-agent", "model")
	cmd.MarkFlagsMutuallyExclusive("no-agent", "max-tokens")
	cmd.MarkFlagsMutuallyExclusive("no-agent", "detach")
	cmd.MarkFlagsMutuallyExclusive("no-agent", "interactive")
	return cmd
}

// startUnnamed takes the next name if another start with the same words was quicker.
func startUnnamed(project *task.Project, prompt string, start func(name string) (task.Status, error)) (task.Status, error) {
	name, err := project.NameFor(prompt)
	if err != nil {
		return task.Status{}, err
	}
	for {
		status, startErr := start(name)
		if status.Name != "" || task.Classify(startErr) != task.Refused {
			return status, startErr
		}
		next, err := project.NameFor(prompt)
		if err != nil || next == name {
			return status, startErr
		}
		name = next
	}
}

func newResumeCommand(a *app) *cobra.Command {
	var shared workFlags
	cmd := &cobra.Command{
		Use:   "resume [NAME] [flags] [-- CMD...]",
		Short: "Run the agent and the gates again in an existing task",
		Long: `Resume continues the agent's conversation, and tells it of conflicts and failed
gates. If the agent had finished when the task was interrupted, only the gates run.`,
		Args:              nameAndCommand,
		ValidArgsFunction: a.completeTasks(),
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, args []string) error {
			name, command, err := nameBeforeDash(cmd, project, args)
			if err != nil {
				return err
			}
			return a.runWork(cmd, project, shared, command, func(work task.Work, started func(name string)) (task.Status, error) {
				work.Started = func() { started(name) }
				return project.Resume(cmd.Context(), name, work)
			})
		}),
	}
	shared.addTo(cmd)
	return cmd
}
