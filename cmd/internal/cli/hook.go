package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

func newHookCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Run the gates on what git is about to commit, merge or push",
		Long:  "git runs none of these hooks for a fast-forward, cherry-pick, rebase or revert, until you push.\n`taskr merge BRANCH` runs the gates for a fast-forward too.",
		Args:  arguments(),
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(&cobra.Command{
		Use:       "install [HOOK...]",
		Short:     "Install pre-commit, pre-merge-commit and pre-push",
		ValidArgs: task.Hooks(),
		RunE:      a.inProject(a.installHooks),
	})
	cmd.AddCommand(&cobra.Command{
		Use:   "uninstall",
		Short: "Remove the hooks that taskr installed",
		Args:  arguments(),
		RunE:  a.inProject(a.uninstallHooks),
	})
	cmd.AddCommand(&cobra.Command{
		Use:       "run HOOK [ARG...]",
		Short:     "Do a hook's work, for git or a hook manager",
		Args:      arguments("HOOK", "[ARGS...]"),
		ValidArgs: task.Hooks(),
		RunE:      a.inProject(a.runHook),
	})
	return cmd
}

// installHooks lists the hooks that it wrote, even if it failed to write another.
func (a *app) installHooks(_ *cobra.Command, project *task.Project, hooks []string) error {
	program, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find taskr's own path for the hooks: %w", err)
	}
	installed, installErr := project.InstallHooks(program, hooks)
	if err := a.printList("installed", installed); err != nil {
		return err
	}
	return installErr
}

func (a *app) uninstallHooks(_ *cobra.Command, project *task.Project, _ []string) error {
	removed, removeErr := project.UninstallHooks()
	if err := a.printList("removed", removed); err != nil {
		return err
	}
	return removeErr
}

func (a *app) runHook(cmd *cobra.Command, project *task.Project, args []string) error {
	stopProgress := a.progress.Start()
	verdicts, err := project.RunHookWithArgs(cmd.Context(), args[0], args[1:], a.process.Stdin)
	stopProgress()
	if err != nil {
		return err
	}

	err = printResult(a, verdicts, func(verdicts []gate.Verdict) {
		for _, verdict := range verdicts {
			a.printer.Verdict(verdict)
		}
	})
	if err != nil {
		return err
	}
	for _, verdict := range verdicts {
		// A verdict with no gates is no pass, but it is no reason to stop git either.
		if len(verdict.Gates) > 0 && !verdict.Passed {
			return silentExit(exitFailed)
		}
	}
	return nil
}
