package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/task"
)

type syncCommand struct {
	app     *app
	options task.SyncOptions
	all     bool
}

func newSyncCommand(a *app) *cobra.Command {
	c := &syncCommand{app: a}
	cmd := &cobra.Command{
		Use:   "sync [NAME]",
		Short: "Bring a task's target or parent into it, and mark conflicts in its files",
		Long: `Sync merges the target into a task, or the task's parent while that has yet to land. If the
task has commits that were since squashed, rewritten or dropped, it rebases the rest instead.
Conflicts are left in the files, and git status and git mergetool in the task's directory see them.`,
		Args:              arguments("[NAME]"),
		ValidArgsFunction: a.completeTasks(),
		RunE:              a.inProject(c.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&c.options.From, "from", "", "bring in `REV` instead of the target")
	flags.BoolVar(&c.options.Rebase, "rebase", false, "put the task's commits on top, instead of merging")
	flags.BoolVarP(&c.all, "all", "a", false, "sync every task that is neither merged nor running, parents first")
	flags.BoolVar(&c.options.Resolved, "resolved", false, "accept the conflicted files that have no markers as they are")
	flags.BoolVar(&c.options.Abort, "abort", false, "go back to before the sync that left conflicts")
	for _, other := range []string{"from", "rebase", "all"} {
		cmd.MarkFlagsMutuallyExclusive(other, "resolved", "abort")
	}
	return cmd
}

func (c *syncCommand) run(cmd *cobra.Command, project *task.Project, args []string) error {
	if c.all && len(args) > 0 {
		return usage("both --all and a name are given", "leave one out")
	}
	if c.all {
		return c.syncAll(cmd.Context(), project)
	}
	names, err := namesOrCurrent(cmd, project, args)
	if err != nil {
		return err
	}
	status, err := project.Sync(cmd.Context(), names[0], c.options)
	if err != nil {
		return err
	}
	if err := printResult(c.app, status, c.app.printer.Status); err != nil {
		return err
	}
	return exitForConflicts(status)
}

// syncAll goes on after a task that cannot be synced, and exits as for the first.
func (c *syncCommand) syncAll(ctx context.Context, project *task.Project) error {
	a := c.app
	all, err := project.ListContext(ctx) // a parent is older than its children
	if err != nil {
		return err
	}
	synced := []task.Status{}
	var outcome error
	for _, before := range all {
		if before.State == task.Running {
			a.progress.Event(task.Event{Task: before.Name, Notice: "left out, since it is running"})
		}
		if before.State == task.Running || before.State == task.Merged || before.Held {
			continue
		}
		status, err := project.Sync(ctx, before.Name, c.options)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			a.printError(fmt.Errorf("%s is left out: %w", before.Name, err))
			outcome = cmp.Or(outcome, error(silentExit(exitCode(err))))
			status = before
		}
		synced = append(synced, status)
		outcome = cmp.Or(outcome, exitForConflicts(status))
	}
	err = printResult(a, synced, func(synced []task.Status) {
		if len(synced) == 0 {
			a.printer.Out.Line("there is no task to sync")
			return
		}
		a.printer.Tasks(synced)
	})
	return cmp.Or(err, outcome)
}

func exitForConflicts(status task.Status) error {
	if len(status.Conflicts) > 0 {
		return silentExit(exitRefused)
	}
	return nil
}
