package cli

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/task"
)

func newListCommand(a *app) *cobra.Command {
	var watch, removed bool
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the tasks",
		Long:    "BEHIND counts the commits on a task's target that the task does not have yet.",
		Args:    cobra.NoArgs,
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, _ []string) error {
			if removed {
				found, err := project.ListRemoved(cmd.Context())
				if err != nil {
					return err
				}
				return printResult(a, found, a.printer.Removed)
			}
			if watch {
				return a.watchList(cmd.Context(), project)
			}
			statuses, err := project.ListContext(cmd.Context())
			if err != nil {
				return err
			}
			return printResult(a, statuses, a.printer.Tasks)
		}),
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep the list up to date")
	cmd.Flags().BoolVar(&removed, "removed", false, "list the removed tasks that can be restored")
	cmd.MarkFlagsMutuallyExclusive("watch", "removed")
	return cmd
}

// watchList redraws the list on a terminal. Elsewhere it prints the list again
// whenever a task has changed.
func (a *app) watchList(ctx context.Context, project *task.Project) error {
	if a.printer.CanRedraw() && a.printer.Out.IsTerminal() && !a.flags.json {
		var table atomic.Pointer[string]
		table.Store(new(""))
		stop := a.printer.ShowLive(func() string { return *table.Load() })
		defer stop()
		return pollTasks(ctx, project, func(statuses []task.Status) error {
			table.Store(new(a.printer.Err.TaskTable(statuses)))
			return nil
		})
	}

	var printed []task.Status
	return pollTasks(ctx, project, func(statuses []task.Status) error {
		if printed != nil && slices.EqualFunc(statuses, printed, sameInList) {
			return nil
		}
		printed = statuses
		return printResult(a, statuses, a.printer.Tasks)
	})
}

// pollTasks lists the tasks for show, again and again until ctx ends.
func pollTasks(ctx context.Context, project *task.Project, show func([]task.Status) error) error {
	const interval = 500 * time.Millisecond
	for {
		statuses, err := project.List()
		if err != nil {
			return err
		}
		if err := show(statuses); err != nil {
			return err
		}
		if !sleep(ctx, interval) {
			return nil
		}
	}
}

func sameInList(a, b task.Status) bool {
	return a.Name == b.Name && a.State == b.State && a.Head == b.Head && a.Behind == b.Behind
}

func newShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "show NAME",
		Short:             "Show a task: its prompt, last message, usage, commits and gates",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeTasks(),
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, args []string) error {
			status, err := project.ShowContext(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return printResult(a, status, a.printer.Details)
		}),
	}
}

func newPathCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "path NAME",
		Short:             "Print the path of a task's worktree",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeTasks(),
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, args []string) error {
			status, err := project.ShowContext(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return printResult(a, status, func(status task.Status) { a.printer.Out.Line(status.Worktree) })
		}),
	}
}
