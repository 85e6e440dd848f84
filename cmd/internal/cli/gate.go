package cli

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

func (a *app) gate() *cobra.Command {
	var o task.GateOptions
	var watch bool
	var occasion string
	occasions := []string{"task", "commit", "push", "merge"}
	c := &cobra.Command{
		Use:   "gate [GATE...]",
		Short: "Run gates, confined, on this checkout, a task or a revision",
		Long: `Gate checks the directory that it is run in: the task there, or else the checkout
as it stands, uncommitted and untracked files included. Gates run in a checkout
of their own, and one whose inputs have passed before is not run again.`,
		Example:           "  taskr gate test\n  taskr gate --watch\n  taskr gate --rev origin/their-branch",
		ValidArgsFunction: a.completing((*task.Project).GateNames),
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, args []string) error {
			if o.Gates, o.Occasion = args, gate.Occasion(occasion); occasion != "" && !slices.Contains(occasions, occasion) {
				return &usageError{"unknown occasion " + ui.Word(occasion), "use " + strings.Join(occasions, ", ")}
			}
			if err := checkGateFlags(c, o, watch); err != nil {
				return err
			}
			stop := a.Start()
			if watch {
				defer stop()
				return p.Watch(c.Context(), o, a.round)
			}
			v, err := p.Gate(c.Context(), o)
			if stop(); err != nil {
				return err
			}
			if err := present(a, v, a.Verdict); err != nil || v.Passed {
				return err
			}
			return exit(1)
		}),
	}
	flags := c.Flags()
	flags.StringVar(&o.Task, "task", "", "check the task `NAME`")
	flags.StringVar(&o.Rev, "rev", "", "check the commit `REV`, under your own policy and gates")
	flags.BoolVar(&o.Staged, "staged", false, "check the index")
	flags.BoolVarP(&watch, "watch", "w", false, "check again whenever files change")
	flags.BoolVar(&o.NoCache, "no-cache", false, "run every gate, from a fresh checkout and caches")
	flags.IntVarP(&o.Jobs, "jobs", "j", 0, "gates to run at once")
	flags.StringVar(&occasion, "on", "", "run the gates for an `OCCASION`: task, commit, push or merge")
	flags.StringVar(&o.Base, "base", "", "compare with `REV`, and give it to gates as TASKR_BASE")
	flags.BoolVar(&o.NoBase, "no-base", false, "do not check whether a failing gate fails on the base too")
	flags.BoolVarP(&a.Verbose, "verbose", "v", false, "print every gate's whole log")
	completeWith(c, "task", a.taskNames())
	completeWith(c, "on", fixed(occasions...))
	return c
}

func checkGateFlags(c *cobra.Command, o task.GateOptions, watch bool) error {
	var targets []string
	for _, name := range []string{"task", "rev", "staged"} {
		if flag := c.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return &usageError{"--" + name + " is empty", "give it a name, or leave it out"}
		} else if flag.Changed {
			targets = append(targets, "--"+name)
		}
	}
	switch {
	case len(targets) > 1:
		return &usageError{strings.Join(targets, " and ") + " each say what to check", "give one of them"}
	case watch && (o.Rev != "" || o.Staged):
		return &usageError{"--watch follows files, so it cannot go with " + targets[0], "leave one of them out"}
	case o.Jobs < 0:
		return &usageError{"--jobs is negative", "give 1 or more"}
	}
	return nil
}

// round reports one verdict of a watch.
func (a *app) round(v gate.Verdict, err error) {
	a.Forget()
	if err == nil {
		err = present(a, v, a.Verdict)
	}
	a.complain(err)
	a.Err.Line(a.Err.Paint(ui.Faint, "watching for changes"))
}

func (a *app) hook() *cobra.Command {
	c := &cobra.Command{
		Use: "hook", Short: "Gate what git is about to commit, merge or push",
		Long: "A fast-forward runs no git hook. `taskr merge BRANCH` gates that too.",
		Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	listed := func(verb string) func([]string) {
		return func(paths []string) {
			for _, path := range paths {
				a.Out.Line(verb + " " + ui.Plain(path))
			}
		}
	}
	c.AddCommand(&cobra.Command{
		Use: "install [HOOK...]", Short: "Install pre-commit, pre-merge-commit and pre-push", ValidArgs: task.Hooks(),
		RunE: a.inProject(func(_ *cobra.Command, p *task.Project, args []string) error {
			program, err := os.Executable()
			if err != nil {
				return err
			}
			written, err := p.InstallHooks(program, args)
			return cmp.Or(present(a, append([]string{}, written...), listed("installed")), err)
		}),
	}, &cobra.Command{
		Use: "uninstall", Short: "Remove the hooks that taskr installed", Args: cobra.NoArgs,
		RunE: a.inProject(func(_ *cobra.Command, p *task.Project, _ []string) error {
			removed, err := p.UninstallHooks()
			return cmp.Or(present(a, append([]string{}, removed...), listed("removed")), err)
		}),
	}, &cobra.Command{
		Use: "run HOOK [ARG...]", Short: "Do a hook's work, for git or a hook manager", Args: cobra.MinimumNArgs(1), ValidArgs: task.Hooks(),
		RunE: a.inProject(a.runHook),
	})
	return c
}

func (a *app) runHook(c *cobra.Command, p *task.Project, args []string) error {
	var input io.Reader = a.Stdin
	if ui.IsTerminal(a.Stdin) {
		input = strings.NewReader("")
	}
	stop := a.Start()
	verdicts, err := p.RunHook(c.Context(), args[0], input)
	if stop(); err != nil {
		return err
	}
	err = present(a, verdicts, func(all []gate.Verdict) {
		for _, v := range all {
			a.Verdict(v)
		}
	})
	if slices.ContainsFunc(verdicts, func(v gate.Verdict) bool { return !v.Passed && len(v.Gates) > 0 }) {
		return exit(1)
	}
	return err
}
