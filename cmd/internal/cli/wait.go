package cli

import (
	"context"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

func newStopCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:               "stop [NAME...]",
		Short:             "End the runs of tasks, and keep their files",
		ValidArgsFunction: a.completeTasks(),
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, args []string) error {
			if all && len(args) > 0 {
				return usage("both --all and a name are given", "leave one out")
			}
			if all {
				return a.stopAll(cmd.Context(), project)
			}
			names, err := namesOrCurrent(cmd, project, args)
			if err != nil {
				return err
			}
			if len(names) > 1 {
				return a.stopSeveral(cmd.Context(), project, names)
			}
			status, err := project.Stop(cmd.Context(), names[0])
			if err != nil {
				return err
			}
			return printResult(a, status, a.printer.Status)
		}),
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "stop every task that is running or queued")
	return cmd
}

func (a *app) stopAll(ctx context.Context, project *task.Project) error {
	statuses, err := project.ListContext(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, status := range statuses {
		if status.State == task.Running {
			names = append(names, status.Name)
		}
	}
	return a.stopSeveral(ctx, project, names)
}

// stopSeveral goes on after a task that cannot be stopped, and exits with the first such error's code.
func (a *app) stopSeveral(ctx context.Context, project *task.Project, names []string) error {
	statuses := make([]task.Status, len(names))
	errs := make([]error, len(names))
	// Those that a batch has queued come first, or they would begin in the place of the others.
	for i, name := range names {
		if status, err := project.ShowContext(ctx, name); err == nil && status.Phase == task.PhaseQueued {
			statuses[i], errs[i] = project.Stop(ctx, name)
		}
	}
	var stopping sync.WaitGroup
	for i, name := range names {
		if statuses[i].Name == "" {
			stopping.Go(func() { statuses[i], errs[i] = project.Stop(ctx, name) })
		}
	}
	stopping.Wait()

	var outcome error
	for _, err := range errs {
		a.printError(err)
		if err != nil && outcome == nil {
			outcome = silentExit(exitCode(err))
		}
	}
	stopped := slices.DeleteFunc(statuses, func(status task.Status) bool { return status.Name == "" })
	err := printResult(a, stopped, func(stopped []task.Status) {
		if len(stopped) > 0 {
			a.printer.Tasks(stopped)
		} else if len(names) == 0 {
			a.printer.Out.Line("no task is running")
		}
	})
	if err != nil {
		return err
	}
	return outcome
}

func newWaitCommand(a *app) *cobra.Command {
	var first bool
	cmd := &cobra.Command{
		Use:   "wait [NAME...]",
		Short: "Wait for tasks, and exit as their start would have",
		Long: `With no name, wait is for all tasks and batches; in a task's directory, for that task.

With --any it prints the name of the first to have ended, at once if one has. With no name,
that is among the tasks that have not landed.`,
		ValidArgsFunction: a.completeTasks(),
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, names []string) error {
			ctx := cmd.Context()
			switch {
			case first:
				status, err := project.WaitAny(ctx, names)
				return a.reportEnded([]task.Status{status}, err, func([]task.Status) { a.printer.Out.Line(ui.Escape(status.Name)) })
			case len(names) == 0 && project.CurrentTask() == "":
				statuses, err := project.WaitAll(ctx)
				return a.reportEnded(statuses, err, a.printer.Tasks)
			case len(names) == 0:
				names = []string{project.CurrentTask()}
			}
			statuses, err := waitForEach(ctx, project, names)
			return a.reportEnded(statuses, err, func(statuses []task.Status) {
				for _, status := range statuses {
					a.printer.Status(status)
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&first, "any", false, "wait only for the first to end, and print its name")
	return cmd
}

func waitForEach(ctx context.Context, project *task.Project, names []string) ([]task.Status, error) {
	var statuses []task.Status
	for _, name := range names {
		status, err := project.Wait(ctx, name)
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

// reportEnded prints the tasks that a wait has returned, unless that failed, and exits as they did.
func (a *app) reportEnded(statuses []task.Status, waitErr error, printText func([]task.Status)) error {
	if waitErr != nil {
		return waitErr
	}
	if err := printResult(a, statuses, printText); err != nil {
		return err
	}
	return exitForTasks(statuses...)
}
