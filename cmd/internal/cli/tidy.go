package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

func (a *app) remove() *cobra.Command {
	type removal struct {
		Name       string `json:"name"`
		Restorable bool   `json:"restorable"`
	}
	return &cobra.Command{
		Use: "rm NAME...", Short: "Remove tasks; unmerged work stays restorable",
		Long: "Remove deletes a task's worktree and branch. Its ignored files are not kept.",
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: a.taskNames(),
		RunE: a.inProject(func(_ *cobra.Command, p *task.Project, args []string) (outcome error) {
			removed := []removal{}
			for _, name := range args {
				restorable, err := p.Remove(name)
				if a.complain(err); err != nil {
					outcome = cmp.Or[error](outcome, exit(exitCode(err)))
				} else {
					removed = append(removed, removal{name, restorable})
				}
			}
			return cmp.Or(present(a, removed, func(all []removal) {
				for _, r := range all {
					if r.Restorable {
						a.Out.Linef("removed %s; `taskr restore %s` brings it back", ui.Plain(r.Name), ui.Word(r.Name))
					} else {
						a.Out.Linef("removed %s, which was merged", ui.Plain(r.Name))
					}
				}
			}), outcome)
		}),
	}
}

func (a *app) restore() *cobra.Command {
	c := a.aboutTask("restore NAME", "Bring back a removed task", (*task.Project).Restore, func(s task.Status) { a.Status(s) })
	c.ValidArgsFunction = cobra.NoFileCompletions
	return c
}

func (a *app) gc() *cobra.Command {
	var o task.GCOptions
	c := &cobra.Command{
		Use: "gc", Short: "Reclaim merged tasks, idle gate checkouts, caches and logs", Args: cobra.NoArgs,
		Long: `GC never touches what is in use, or work that has not landed. From an unmerged task
it takes the caches, and the ignored files and directories of 1 MiB or more.`,
		RunE: a.inProject(func(_ *cobra.Command, p *task.Project, _ []string) error {
			found, err := p.GC(o)
			return cmp.Or(err, present(a, found, func(all []task.Garbage) {
				var rows [][]string
				var total int64
				for _, g := range all {
					rows, total = append(rows, []string{ui.Bytes(g.Bytes), ui.Plain(g.What), a.Out.Paint(ui.Faint, ui.Plain(g.Path))}), total+g.Bytes
				}
				verb := map[bool]string{false: "reclaimed", true: "would be reclaimed"}[o.DryRun]
				a.Out.Line(ui.Table("", append(rows, []string{ui.Bytes(total), verb})))
			}))
		}),
	}
	c.Flags().BoolVarP(&o.DryRun, "dry-run", "n", false, "only show the sizes")
	c.Flags().DurationVar(&o.OlderThan, "older-than", 0, "spare what was used more recently")
	return c
}
