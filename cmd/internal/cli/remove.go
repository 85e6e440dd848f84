package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

func newRemoveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "rm [NAME...]",
		Short:             "Remove tasks; work that has not landed can be restored",
		Long:              "Remove deletes a task's worktree and branch. Its ignored files are not kept.",
		ValidArgsFunction: a.completeTasks(),
		RunE:              a.onTasks(a.removeTasks),
	}
}

// A removal is one item of rm's JSON.
type removal struct {
	Name       string `json:"name"`
	Restorable bool   `json:"restorable"`
}

// removeTasks goes on after a task that cannot be removed, and exits with the first such error's code.
func (a *app) removeTasks(cmd *cobra.Command, project *task.Project, names []string) error {
	removals := []removal{}
	var outcome error
	for _, name := range names {
		restorable, err := project.RemoveContext(cmd.Context(), name)
		if err == nil {
			removals = append(removals, removal{Name: name, Restorable: restorable})
			continue
		}
		a.printError(err)
		if outcome == nil {
			outcome = silentExit(exitCode(err))
		}
	}
	if err := printResult(a, removals, a.printRemovals); err != nil {
		return err
	}
	return outcome
}

func (a *app) printRemovals(removals []removal) {
	for _, r := range removals {
		if r.Restorable {
			a.printer.Out.Linef("removed %s; `taskr restore %s` brings it back", ui.Escape(r.Name), ui.ShellQuote(r.Name))
		} else {
			a.printer.Out.Linef("removed %s, which was merged", ui.Escape(r.Name))
		}
	}
}

func newRestoreCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "restore NAME",
		Short:             "Bring back a removed task",
		Long:              "Restore brings back the last removed task of that name. For an earlier one, give the ID that\n`taskr list --removed` shows.",
		Args:              arguments("NAME"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, args []string) error {
			status, err := project.RestoreContext(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return printResult(a, status, a.printer.Status)
		}),
	}
}

func newGCCommand(a *app) *cobra.Command {
	var options task.GCOptions
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Reclaim merged tasks, idle gate checkouts, caches and logs",
		Long: `GC never touches what is in use. From a task that has not landed it takes only the caches,
and the ignored files and directories of 1 MiB or more. It shows the removed tasks, and with
--older-than deletes them for good. It also takes the shared layers, which the next task makes again.`,
		Args: arguments(),
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, _ []string) error {
			options.Removed = cmd.Flags().Changed("older-than")
			return a.collectGarbage(cmd.Context(), project, options)
		}),
	}
	cmd.Flags().BoolVarP(&options.DryRun, "dry-run", "n", false, "only show the sizes")
	cmd.Flags().Var((*age)(&options.OlderThan), "older-than", "spare what was used more recently, and delete tasks that were removed longer ago; such as 12h or 7d")
	return cmd
}

// collectGarbage lists what it reclaimed, even if something else could not be.
func (a *app) collectGarbage(ctx context.Context, project *task.Project, options task.GCOptions) error {
	found, gcErr := project.GCContext(ctx, options)
	if found == nil && gcErr != nil {
		return gcErr
	}
	totalLabel := "reclaimed"
	if options.DryRun {
		totalLabel = "would be reclaimed"
	}
	err := printResult(a, found, func(found []task.Garbage) { a.printer.Garbage(found, totalLabel) })
	if err != nil {
		return err
	}
	if gcErr != nil || a.flags.json {
		return gcErr
	}
	removed, err := project.ListRemoved(ctx)
	if err != nil {
		return err
	}
	// A dry run has only listed those that are due.
	a.printer.KeptRemoved(slices.DeleteFunc(removed, func(r task.RemovedTask) bool {
		return options.Removed && time.Since(r.Removed) >= options.OlderThan
	}))
	return nil
}
