package cli

import (
	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/task"
)

func newStartCommand(a *app) *cobra.Command {
	var shared workFlags
	var options task.StartOptions
	cmd := &cobra.Command{
		Use:   "start NAME [flags] [-- CMD...]",
		Short: "Start a task: run an agent in a new worktree, then the gates",
		Long: `Start makes the branch taskr/NAME and a worktree for it, and runs the agent there,
confined. It then commits a snapshot of the files and runs the gates on it. Failures
go back to the agent until the gates pass or the attempts are spent.

CMD takes the agent's place, and gets the prompt and any failures on stdin.
With no prompt, at a terminal, the agent is interactive.`,
		Example: `  taskr start fix-login -p "Fix the failing login test"
  taskr start tidy -- go mod tidy`,
		Args:              nameAndOptionalCommand,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, args []string) error {
			if options.NoAgent && len(args) > 1 {
				return usage("both --no-agent and a command are given", "leave one out")
			}
			return a.runWork(cmd, project, shared, args, func(name string, work task.Work) (task.Status, error) {
				options.Work = work
				return project.Start(cmd.Context(), name, options)
			})
		}),
	}
	shared.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Base, "base", "", "begin from `REV` instead of the target")
	flags.StringVar(&options.Target, "target", "", "land on `BRANCH`, and begin from it, instead of the current one")
	flags.BoolVar(&options.Dirty, "dirty", false, "begin from your checkout as it stands, uncommitted files included")
	flags.BoolVar(&options.NoAgent, "no-agent", false, "only create the task, for work by hand")
	cmd.MarkFlagsMutuallyExclusive("base", "dirty")
	cmd.MarkFlagsMutuallyExclusive("no-agent", "agent")
	cmd.MarkFlagsMutuallyExclusive("no-agent", "model")
	cmd.MarkFlagsMutuallyExclusive("no-agent", "max-tokens")
	cmd.MarkFlagsMutuallyExclusive("no-agent", "detach")
	return cmd
}

func newResumeCommand(a *app) *cobra.Command {
	var shared workFlags
	cmd := &cobra.Command{
		Use:   "resume NAME [flags] [-- CMD...]",
		Short: "Run the agent and the gates again in an existing task",
		Long: `Resume continues the agent's conversation, and tells it of conflicts and failed
gates. If the agent had finished when the task was interrupted, only the gates run.`,
		Args:              nameAndOptionalCommand,
		ValidArgsFunction: a.completeTasks(),
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, args []string) error {
			return a.runWork(cmd, project, shared, args, func(name string, work task.Work) (task.Status, error) {
				return project.Resume(cmd.Context(), name, work)
			})
		}),
	}
	shared.addTo(cmd)
	return cmd
}

func newStopCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "stop NAME",
		Short:             "End a task's run, and keep its files",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeTasks(),
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, args []string) error {
			status, err := project.Stop(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return printResult(a, status, a.printer.Status)
		}),
	}
}

func newWaitCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "wait NAME...",
		Short:             "Wait for tasks, and exit as their start would have",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeTasks(),
		RunE:              a.inProject(a.waitForTasks),
	}
}

func (a *app) waitForTasks(cmd *cobra.Command, project *task.Project, names []string) error {
	var statuses []task.Status
	for _, name := range names {
		status, err := project.Wait(cmd.Context(), name)
		if err != nil {
			return err
		}
		statuses = append(statuses, status)
	}
	err := printResult(a, statuses, func(statuses []task.Status) {
		for _, status := range statuses {
			a.printer.Status(status)
		}
	})
	if err != nil {
		return err
	}
	return exitForTasks(statuses...)
}
