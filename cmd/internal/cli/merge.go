package cli

import (
	"cmp"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

func (a *app) merge() *cobra.Command {
	var o task.MergeOptions
	c := &cobra.Command{
		Use:   "merge NAME...",
		Short: "Land tasks or local branches in order, each gated as merged",
		Long: `Merge computes the merged tree, gates that very tree from a fresh checkout, and only
then moves the branch and the checkout that has it. One that conflicts or fails
is set aside, and the rest go on.`,
		Example: "  taskr merge fix-login fix-parser\n  taskr merge fix-login --new-branch login --squash -m \"Fix the login\"",
		Args:    cobra.MinimumNArgs(1), ValidArgsFunction: a.taskNames(),
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, args []string) error {
			stop := a.Start()
			landings, err := p.Merge(c.Context(), args, o)
			if stop(); landings == nil {
				return err
			}
			return cmp.Or(present(a, landings, func(all []task.Landing) { a.landings(all, o) }), a.setAside(landings))
		}),
	}
	c.Flags().StringVar(&o.Into, "into", "", "land on `BRANCH` instead of the task's target")
	c.Flags().StringVar(&o.NewBranch, "new-branch", "", "put the result on a new `BRANCH`, for a pull request")
	c.Flags().BoolVar(&o.Squash, "squash", false, "land each as one commit")
	c.Flags().StringVarP(&o.Message, "message", "m", "", "the message of the merge or squash commit")
	c.Flags().BoolVar(&o.Approve, "approve", false, "allow changes to protected paths")
	return c
}

// setAside explains what did not land, and returns the first one's exit status.
func (a *app) setAside(landings []task.Landing) (outcome error) {
	for _, l := range landings {
		if a.complain(l.Err); l.Err != nil {
			if code := exitCode(l.Err); outcome == nil || code == 125 {
				outcome = exit(code)
			}
		}
	}
	return outcome
}

func (a *app) landings(all []task.Landing, o task.MergeOptions) {
	var landed []task.Landing
	for _, l := range all {
		if l.Verdict != nil && (len(all) == 1 || !l.Verdict.Passed) {
			a.Verdict(*l.Verdict)
		}
		if l.Landed {
			landed = append(landed, l)
			a.Out.Linef("%s %s %s at %.12s", ui.Plain(l.Name), a.Out.Paint(ui.Good, "landed on"), ui.Plain(l.Into), l.Commit)
		} else {
			a.Out.Linef("%s %s", ui.Plain(l.Name), a.Out.Paint(ui.Bad, "set aside"))
		}
	}
	if o.NewBranch == "" || len(landed) == 0 {
		return
	}
	branch, last := ui.Word(o.NewBranch), landed[len(landed)-1]
	parents := "-p " + landed[0].From.String()
	a.Out.Line("\nTo sign it as one commit, which keeps the tree and so the verdict:")
	a.Out.Linef(`  git branch -f %s "$(git log -1 --format=%%B %s | git commit-tree -S %s %s)"`, branch, last.Commit, parents, last.Verdict.Tree)
	a.Out.Line("To push it:\n  git push -u origin " + branch)
}

func (a *app) sync() *cobra.Command {
	var o task.SyncOptions
	c := &cobra.Command{
		Use: "sync NAME", Short: "Merge the target branch into a task, conflicts as markers",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.taskNames(),
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, args []string) error {
			status, err := p.Sync(c.Context(), args[0], o)
			if err != nil {
				return err
			}
			if err := present(a, status, a.Status); err != nil || len(status.Conflicts) == 0 {
				return err
			}
			return exit(3)
		}),
	}
	c.Flags().StringVar(&o.From, "from", "", "bring in `REV` instead of the target")
	c.Flags().BoolVar(&o.Resolved, "resolved", false, "keep the conflicted files that have no markers as they are")
	c.MarkFlagsMutuallyExclusive("from", "resolved")
	return c
}

func (a *app) diff() *cobra.Command {
	var stat bool
	c := &cobra.Command{
		Use: "diff NAME", Short: "Show what a task has changed",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.taskNames(),
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, args []string) error {
			// Into a pipe it is a patch that git apply takes.
			var to io.Writer = a.Stdout
			var patch strings.Builder
			painted := a.Out.Diff()
			if a.json {
				to = &patch
			} else if a.Out.Terminal || a.Actions {
				to = painted
			}
			status, err := p.Diff(c.Context(), args[0], to, stat)
			if painted.Close(); err != nil {
				return err
			}
			type document struct {
				task.Status
				Diff string `json:"diff"`
			}
			return present(a, document{status, patch.String()}, func(document) { a.Err.Protected(status.Protected) })
		}),
	}
	c.Flags().BoolVar(&stat, "stat", false, "list the files instead of the patch")
	return c
}
