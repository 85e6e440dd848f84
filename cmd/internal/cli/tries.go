package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

// choice is a string flag that remembers each value it was given. The last one counts, unless there are several tries.
type choice struct {
	last *string
	all  []string
}

func (c *choice) Type() string   { return "string" }
func (c *choice) String() string { return *c.last }

func (c *choice) Set(value string) error {
	*c.last = value
	for item := range strings.SplitSeq(value, ",") {
		c.all = append(c.all, strings.TrimSpace(item))
	}
	return nil
}

// runTries is start with -n. It succeeds if any of the tasks does.
func (a *app) runTries(cmd *cobra.Command, project *task.Project, flags workFlags, args []string, tries task.Tries, options task.StartOptions) error {
	ctx := cmd.Context()
	if flags.work.Interactive && !flags.detach {
		return usage("several tasks cannot share the terminal", "add -d, and use `taskr attach` or `taskr send` later")
	}
	if flags.detach && !a.isDetachedChild() {
		return a.triesInBackground(cmd, project, tries)
	}
	names, command := splitAtDash(cmd, args)
	var err error
	options.Work, err = flags.toWork(cmd, command, a.input)
	if err != nil {
		return err
	}
	tries.Agents = flags.agents.all
	tries.Models = flags.models.all
	var name string
	if len(names) > 0 {
		name = names[0]
	} else if name, err = project.NameFor(options.Prompt); err != nil {
		return err
	}

	giveWay()
	options.Started = func() { a.releaseParent(exitOK, name) }
	a.progress.Fleet = true
	stopProgress := a.progress.Start()
	ranked, runErr := project.StartTries(ctx, name, tries, options)
	stopProgress()
	if len(ranked) == 0 {
		return runErr
	}
	if err := printResult(a, ranked, a.printer.Ranking); err != nil {
		return err
	}
	if slices.ContainsFunc(ranked, func(status task.Status) bool { return isSuccess(status.State) }) {
		a.printError(runErr)
		return nil
	}
	return cmp.Or(runErr, exitForTasks(ranked...))
}

// triesInBackground starts them in a child, and says so.
func (a *app) triesInBackground(cmd *cobra.Command, project *task.Project, tries task.Tries) error {
	name, err := a.startDetachedChild()
	if err != nil {
		return err
	}
	statuses, err := project.ListContext(cmd.Context())
	if err != nil {
		return err
	}
	names := tries.Names(name)
	statuses = slices.DeleteFunc(statuses, func(status task.Status) bool { return !slices.Contains(names, status.Name) })
	return printResult(a, statuses, func([]task.Status) {
		a.printer.Out.Linef("%s run in the background", ui.Escape(strings.Join(names, ", ")))
		a.printer.Out.Next("taskr wait; taskr compare " + ui.ShellQuote(name))
	})
}

func newCompareCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "compare NAME...",
		Short: "Rank tasks that try the same work, best first",
		Long: `NAME is one that start -n was given, or a task's. Tasks are ranked by their gates, then by the
lines and files that they change, and then by their usage. To see how two differ, use taskr diff A B.`,
		Args:              arguments("NAME..."),
		ValidArgsFunction: a.completeTasks(),
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, names []string) error {
			ranked, err := project.Compare(cmd.Context(), names...)
			if err != nil {
				return err
			}
			return printResult(a, ranked, a.printer.Ranking)
		}),
	}
}
