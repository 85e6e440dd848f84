package cli

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

type diffCommand struct {
	app     *app
	options task.DiffOptions
}

func newDiffCommand(a *app) *cobra.Command {
	c := &diffCommand{app: a}
	cmd := &cobra.Command{
		Use:   "diff [NAME [OTHER]] [flags] [-- PATH...]",
		Short: "Show what a merge of a task would change on its target",
		Long: `Diff shows the difference between the target as it is now and the tree that would land.
Piped, it is a patch that git apply takes. If the task cannot be merged, diff says why
and shows the task's own side. For a merged task it shows what landed, and for one whose
parent has yet to land, its own part. With two names it shows how OTHER differs from NAME.`,
		Args:              twoNamesAndPaths,
		ValidArgsFunction: a.completeTasks(),
		RunE:              a.inProject(c.run),
	}
	flags := cmd.Flags()
	flags.BoolVar(&c.options.Stat, "stat", false, "list the files instead of the patch")
	flags.BoolVar(&c.options.NameOnly, "name-only", false, "print only the names of the files")
	flags.BoolVar(&c.options.SinceLast, "since-last", false, "show only what has changed since your last message")
	cmd.MarkFlagsMutuallyExclusive("stat", "name-only")
	return cmd
}

func twoNamesAndPaths(cmd *cobra.Command, args []string) error {
	if names, _ := splitAtDash(cmd, args); len(names) > 2 {
		return errors.New("give one name or two, and put a path after --")
	}
	return nil
}

// diffDocument is a task's JSON with one more field. The status is embedded so
// that its fields stay at the top level.
type diffDocument struct {
	task.Status
	Diff string `json:"diff"`
}

// run chooses where the patch goes: into a JSON document, in colour to a
// terminal, or unchanged to a pipe or a file, so that git apply takes it.
func (c *diffCommand) run(cmd *cobra.Command, project *task.Project, args []string) error {
	a := c.app
	names, paths := splitAtDash(cmd, args)
	// Outside a task's directory, a -- with no name before it only ends the flags.
	if len(names) == 0 && len(paths) == 1 && project.CurrentTask() == "" {
		names, paths = paths, nil
	}
	names, err := namesOrCurrent(cmd, project, names)
	if err != nil {
		return err
	}
	c.options.Paths = paths
	if len(names) == 2 {
		if c.options.SinceLast {
			return usage("--since-last is for one task", "leave it out, or give one name")
		}
		if _, err := project.ShowContext(cmd.Context(), names[1]); task.Classify(err) == task.Usage {
			return usage(err.Error(), "name two tasks, or put a path after --")
		}
		c.options.From = names[0]
		names = names[1:]
	}
	var status task.Status
	writeDiff := func(to io.Writer) (err error) {
		status, err = project.DiffWith(cmd.Context(), names[0], to, c.options)
		return err
	}

	switch {
	case a.flags.json:
		var patch strings.Builder
		if err := writeDiff(&patch); err != nil {
			return err
		}
		return ui.WriteJSON(a.printer, diffDocument{Status: status, Diff: patch.String()})
	case a.printer.Out.NeedsEscaping():
		err = a.page(cmd.Context(), project, task.PageOptions{IsDiff: true}, func(out *ui.Stream) error {
			escaped := out.DiffWriter()
			if c.options.NameOnly {
				escaped = out.OutputWriter("")
			}
			defer escaped.Close()
			return writeDiff(escaped)
		})
	default:
		err = writeDiff(a.process.Stdout)
	}
	if err != nil {
		return err
	}
	if c.options.From == "" {
		a.printer.Err.DiffNotes(status)
	}
	return nil
}

// page gives write a stream to the pager if the user is at a terminal, and otherwise stdout.
func (a *app) page(ctx context.Context, project *task.Project, o task.PageOptions, write func(*ui.Stream) error) error {
	if !a.canLendTerminal() || !a.printer.Out.IsInForeground() {
		return write(a.printer.Out)
	}
	o.Keyboard = a.process.Stdin
	o.Screen = a.process.Stdout
	return project.Page(ctx, o, func(to io.Writer) error { return write(a.printer.Out.Through(to)) })
}
