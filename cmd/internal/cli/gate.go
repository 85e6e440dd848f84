package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

// occasions are the values of --on.
var occasions = []string{string(gate.OnTask), string(gate.OnCommit), string(gate.OnPush), string(gate.OnMerge)}

type gateCommand struct {
	app      *app
	options  task.GateOptions
	occasion string
	watch    bool
	verbose  bool
	list     bool
}

func newGateCommand(a *app) *cobra.Command {
	c := &gateCommand{app: a}
	cmd := &cobra.Command{
		Use:   "gate [flags] [GATE... | GATE -- ARGS...]",
		Short: "Run gates, confined, on this checkout, a task or a revision",
		Long: `Gate takes a snapshot of your checkout, uncommitted and untracked files included, and
runs the gates on a copy of it. In a task's worktree it checks that task. A gate that
has a stored pass for the same inputs is not run again.

ARGS go to the end of the gate's command, or where that says "$@". Such a run stores no pass.

Inside a task's sandbox, the agent can run it with the names of gates and --json. The
taskr outside then checks that task, and stores no pass.`,
		Example: `  taskr gate test
  taskr gate test -- -run TestLogin
  taskr gate --fix
  taskr gate --watch
  taskr gate --rev origin/their-branch`,
		ValidArgsFunction: a.completeGates(),
		RunE:              a.inProject(c.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&c.options.Task, "task", "", "check the task `NAME`")
	flags.StringVar(&c.options.Rev, "rev", "", "check the commit `REV`, with your own grants and gates")
	flags.BoolVar(&c.options.Staged, "staged", false, "check the index")
	flags.BoolVarP(&c.watch, "watch", "w", false, "check again whenever files change")
	flags.BoolVar(&c.options.NoCache, "no-cache", false, "run every gate, from a fresh checkout and caches")
	flags.IntVarP(&c.options.Jobs, "jobs", "j", 0, "gates to run at once")
	flags.StringVar(&c.occasion, "on", "", "run the gates for an `OCCASION`: task, commit, push or merge")
	flags.StringVar(&c.options.Base, "base", "", "compare with `REV`, and give it to gates as TASKR_BASE")
	flags.BoolVar(&c.options.NoBase, "no-base", false, "do not check whether a failing gate fails on the base too")
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "print every gate's whole log")
	flags.BoolVar(&c.options.Fix, "fix", false, "run the fixes of failed gates, bring their changes back, and check again")
	flags.BoolVar(&c.options.Approve, "approve", false, "with --fix, allow changes to protected paths")
	flags.BoolVarP(&c.list, "list", "l", false, "show the gates and commands, and run nothing")
	completeFlag(cmd, "task", a.completeTasks())
	completeFlag(cmd, "on", completeWords(occasions...))
	return cmd
}

func (c *gateCommand) run(cmd *cobra.Command, project *task.Project, args []string) error {
	a := c.app
	if c.list {
		return a.listDefinitions(project, args)
	}
	if err := c.checkFlags(cmd); err != nil {
		return err
	}
	options := c.options
	options.Gates = args
	// With no name before it, -- only ends the flags.
	if dash := cmd.ArgsLenAtDash(); dash > 0 {
		options.Gates = args[:dash]
		options.Args = args[dash:]
	}
	options.Occasion = gate.Occasion(c.occasion)
	a.progress.Verbose = c.verbose
	if c.watch {
		return a.watchGates(cmd.Context(), project, options)
	}

	stopProgress := a.progress.Start()
	verdict, err := project.Gate(cmd.Context(), options)
	stopProgress()
	if err != nil {
		return err
	}
	if err := printResult(a, verdict, a.printer.Verdict); err != nil {
		return err
	}
	if verdict.Passed {
		return nil
	}
	c.suggestFix(verdict)
	return silentExit(exitFailed)
}

// suggestFix names --fix if a failed gate has a fix that it would run.
func (c *gateCommand) suggestFix(verdict gate.Verdict) {
	if c.options.Fix || c.options.Rev != "" || c.options.Staged || c.app.flags.json {
		return
	}
	if slices.ContainsFunc(verdict.Failures(), func(result gate.Result) bool { return result.Fixable }) {
		c.app.printer.Out.Next("run it again with --fix")
	}
}

func (a *app) listDefinitions(project *task.Project, args []string) error {
	if len(args) > 0 {
		return usage("--list shows all gates and commands", "leave out the names")
	}
	all, err := project.Definitions()
	if err != nil {
		return err
	}
	definitions := []ui.Definition{}
	for _, g := range all {
		definitions = append(definitions, ui.NewDefinition(g))
	}
	return printResult(a, definitions, a.printer.Definitions)
}

func (c *gateCommand) checkFlags(cmd *cobra.Command) error {
	if c.occasion != "" && !slices.Contains(occasions, c.occasion) {
		return usage("unknown occasion "+ui.ShellQuote(c.occasion), "use "+strings.Join(occasions, ", "))
	}

	// These flags each choose something other than the checkout to check.
	var chosen []string
	for _, name := range []string{"task", "rev", "staged"} {
		flag := cmd.Flags().Lookup(name)
		if !flag.Changed {
			continue
		}
		if flag.Value.String() == "" {
			return usage(fmt.Sprintf("--%s is empty", name), "give it a name, or leave it out")
		}
		chosen = append(chosen, "--"+name)
	}

	checksFixedTree := c.options.Rev != "" || c.options.Staged
	switch {
	case len(chosen) > 1:
		return usage(strings.Join(chosen, " and ")+" each say what to check", "give one of them")
	case c.watch && checksFixedTree:
		return usage("--watch follows files, so it cannot go with "+chosen[0], "leave one of them out")
	case c.options.Jobs < 0:
		return usage("--jobs is negative", "give 1 or more")
	default:
		return nil
	}
}

// watchGates prints a verdict after each change of the files. An error in one
// round is printed too, and the watch goes on.
func (a *app) watchGates(ctx context.Context, project *task.Project, options task.GateOptions) error {
	stopProgress := a.progress.Start()
	defer stopProgress()
	return project.Watch(ctx, options, func(verdict gate.Verdict, err error) {
		a.progress.Reset()
		if err == nil {
			err = printResult(a, verdict, a.printer.Verdict)
		}
		a.printError(err)
		a.printer.Err.Faint("watching for changes")
	})
}
