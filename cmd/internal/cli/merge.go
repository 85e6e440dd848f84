package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/task"
)

func newMergeCommand(a *app) *cobra.Command {
	var options task.MergeOptions
	cmd := &cobra.Command{
		Use:   "merge [NAME...]",
		Short: "Land tasks or local branches in order, if the merged tree passes",
		Long: `Merge computes the tree that the target would have with the task in it, and runs the
gates on that tree in a fresh checkout. Only if they pass does it move the target and
update the checkout that has it. A task that conflicts or fails is set aside, and the
rest go on.`,
		Example: `  taskr merge fix-login fix-parser
  taskr merge fix-login --new-branch login --squash -m "Fix the login"`,
		ValidArgsFunction: a.completeTasks(),
		RunE: a.onTasks(func(cmd *cobra.Command, project *task.Project, names []string) error {
			return a.merge(cmd.Context(), project, names, options)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Into, "into", "", "land on `BRANCH` instead of the task's target")
	flags.StringVar(&options.NewBranch, "new-branch", "", "put the result on a new `BRANCH`, for a pull request")
	flags.BoolVar(&options.Squash, "squash", false, "land each as one commit")
	flags.StringVarP(&options.Message, "message", "m", "", "the message of the merge or squash commit")
	flags.BoolVar(&options.Approve, "approve", false, "allow changes to protected paths")
	flags.BoolVarP(&options.DryRun, "dry-run", "n", false, "print what would land, run no gate and change nothing")
	return cmd
}

func (a *app) merge(ctx context.Context, project *task.Project, names []string, options task.MergeOptions) error {
	stopProgress := a.progress.Start()
	landings, mergeErr := project.Merge(ctx, names, options)
	stopProgress()
	if landings == nil {
		return mergeErr
	}

	err := printResult(a, landings, func(landings []task.Landing) {
		if options.DryRun {
			a.printer.Plans(landings)
			return
		}
		a.printer.Landings(landings)
		if options.NewBranch != "" {
			a.printer.NewBranchSteps(options.NewBranch, landings)
		}
	})
	if err != nil {
		return err
	}
	if err := a.explainNotLanded(landings); err != nil {
		return err
	}
	return mergeErr
}

// explainNotLanded prints why each task that did not land was set aside. It returns
// the exit code of the first, unless a later one found that taskr cannot confine.
func (a *app) explainNotLanded(landings []task.Landing) error {
	var outcome error
	for _, landing := range landings {
		if landing.Err == nil {
			continue
		}
		a.printError(landing.Err)
		code := exitCode(landing.Err)
		if outcome == nil || code == exitCannotConfine {
			outcome = silentExit(code)
		}
	}
	return outcome
}

func newSyncCommand(a *app) *cobra.Command {
	var options task.SyncOptions
	cmd := &cobra.Command{
		Use:               "sync [NAME]",
		Short:             "Merge a task's target into it, and mark conflicts in its files",
		Args:              arguments("[NAME]"),
		ValidArgsFunction: a.completeTasks(),
		RunE: a.onTasks(func(cmd *cobra.Command, project *task.Project, names []string) error {
			status, err := project.Sync(cmd.Context(), names[0], options)
			if err != nil {
				return err
			}
			if err := printResult(a, status, a.printer.Status); err != nil {
				return err
			}
			if len(status.Conflicts) > 0 {
				return silentExit(exitRefused)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&options.From, "from", "", "bring in `REV` instead of the target")
	cmd.Flags().BoolVar(&options.Resolved, "resolved", false, "accept the conflicted files that have no markers as they are")
	cmd.MarkFlagsMutuallyExclusive("from", "resolved")
	return cmd
}
