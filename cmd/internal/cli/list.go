package cli

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

type listCommand struct {
	app                 *app
	watch, removed, all bool
}

func newListCommand(a *app) *cobra.Command {
	c := &listCommand{app: a}
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "Show what is happening, and which tasks need you",
		Long: `Tasks that need you come first. NOW says why, or else what a task is busy with. QUIET is the
time since its last output, and BEHIND counts the commits that its target has gained.`,
		Args: arguments(),
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.BoolVarP(&c.watch, "watch", "w", false, "keep the list up to date")
	flags.BoolVar(&c.removed, "removed", false, "list the removed tasks that can be restored")
	flags.BoolVarP(&c.all, "all", "a", false, "list the tasks of every repository")
	cmd.MarkFlagsMutuallyExclusive("watch", "removed", "all")
	return cmd
}

func (c *listCommand) run(cmd *cobra.Command, _ []string) error {
	a := c.app
	ctx := cmd.Context()
	if c.all {
		return a.listAll(ctx)
	}
	project, err := task.Open(a.taskOptions())
	if err != nil {
		return err
	}
	if c.watch {
		return a.watchList(ctx, project)
	}
	if c.removed {
		found, err := project.ListRemoved(ctx)
		if err != nil {
			return err
		}
		return printResult(a, found, a.printer.Removed)
	}
	statuses, err := project.ListContext(ctx)
	if err != nil {
		return err
	}
	return printResult(a, statuses, a.printer.TasksByNeed)
}

func (a *app) listAll(ctx context.Context) error {
	account, err := task.OpenAccount(a.taskOptions())
	if err != nil {
		return err
	}
	statuses, err := account.ListAll(ctx)
	if err != nil {
		return err
	}
	return printResult(a, statuses, a.printer.TasksByRepository)
}

// watchList redraws the list on a terminal. Elsewhere it prints the list again
// whenever a task has changed by more than its output.
func (a *app) watchList(ctx context.Context, project *task.Project) error {
	if a.printer.CanRedraw() && a.printer.Out.IsTerminal() && !a.flags.json {
		var latest atomic.Pointer[[]task.Status]
		stop := a.printer.ShowLive(func() string {
			if latest.Load() == nil {
				return ""
			}
			return a.printer.Err.TaskTable(*latest.Load())
		})
		defer stop()
		return project.WatchTasks(ctx, func(statuses []task.Status) error {
			latest.Store(new(ui.ByNeed(statuses)))
			return nil
		})
	}

	var printed []task.Status
	return project.WatchTasks(ctx, func(statuses []task.Status) error {
		if printed != nil && slices.EqualFunc(statuses, printed, sameInList) {
			return nil
		}
		printed = statuses
		return printResult(a, statuses, a.printer.TasksByNeed)
	})
}

func sameInList(a, b task.Status) bool {
	return a.Name == b.Name && a.State == b.State && ui.Now(a) == ui.Now(b) && a.Head == b.Head && a.Behind == b.Behind
}

func newShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "show [NAME]",
		Short:             "Show a task: its prompt, last message, usage, commits and gates",
		Args:              arguments("[NAME]"),
		ValidArgsFunction: a.completeTasks(),
		RunE: a.onTasks(func(cmd *cobra.Command, project *task.Project, names []string) error {
			status, err := project.ShowContext(cmd.Context(), names[0])
			if err != nil {
				return err
			}
			return printResult(a, status, a.printer.Details)
		}),
	}
}

func newPathCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "path [NAME]",
		Short:             "Print the path of a task's worktree",
		Args:              arguments("[NAME]"),
		ValidArgsFunction: a.completeTasks(),
		RunE: a.onTasks(func(cmd *cobra.Command, project *task.Project, names []string) error {
			status, err := project.ShowContext(cmd.Context(), names[0])
			if err != nil {
				return err
			}
			return printResult(a, status, func(status task.Status) { a.printer.Out.Line(status.Worktree) })
		}),
	}
}
