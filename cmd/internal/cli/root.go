// Package cli is taskr's command line.
package cli

import (
	"bufio"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task"
)

// Process is what a command gets from outside.
type Process struct {
	Stdin, Stdout, Stderr *os.File
	Environ               []string
}

func (p Process) env(name string) string {
	for _, variable := range slices.Backward(p.Environ) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

type app struct {
	Process
	*ui.Progress
	args []string

	json, trust             bool
	isolation, settingsFrom string

	// relay takes the signals that a running command is to get.
	relay chan os.Signal
	// entered is set once the arguments have been accepted.
	entered bool
}

// exit ends a command with a status and nothing more to say.
type exit int

func (exit) Error() string { return "" }

// usageError is a fault in the arguments that cobra cannot see.
type usageError struct{ problem, hint string }

func (e *usageError) Error() string { return e.problem }
func (e *usageError) Hint() string  { return e.hint }

// Run executes a command line and returns its exit status.
func Run(args []string, p Process) int {
	a := &app{Process: p, Progress: &ui.Progress{Printer: ui.New(p.Stdout, p.Stderr, p.env)}, args: args, relay: make(chan os.Signal)}
	root := a.root()
	root.SetArgs(args)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	command, err := root.ExecuteContextC(a.interruptible(context.Background()))
	if err != nil && !a.entered {
		err = &usageError{err.Error(), "see `" + command.CommandPath() + " --help`"}
	}
	a.complain(err)
	code := exitCode(err)
	a.releaseParent(code)
	return code
}

// Command returns the command tree, for generating its reference.
func Command() *cobra.Command { return (&app{Progress: &ui.Progress{}}).root() }

func exitCode(err error) int {
	if status, ok := errors.AsType[exit](err); ok {
		return int(status)
	}
	_, misused := errors.AsType[*usageError](err)
	switch class := task.Classify(err); {
	case err == nil:
		return 0
	case misused, class == task.Usage:
		return 2
	case class == task.Refused:
		return 3
	case class == task.Unconfinable:
		return 125
	}
	return 1
}

type hinted interface {
	error
	Hint() string
}

func (a *app) complain(err error) {
	if _, silent := errors.AsType[exit](err); err == nil || silent {
		return
	}
	if errors.Is(err, context.Canceled) {
		a.Error("interrupted", "")
	} else if h, ok := errors.AsType[hinted](err); ok {
		a.Error(err.Error(), h.Hint())
	} else {
		a.Error(err.Error(), "")
	}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "taskr",
		Short: "Run tasks and their gates in fresh worktrees, under one kernel confinement",
		Long: `taskr gives each task a fresh git worktree, and runs its agent and every gate
under the same Landlock and seccomp confinement. What lands is the tree that passed.

Exit status: 0 done; 1 the agent or a gate failed; 2 usage, settings or trust;
3 refused in order to protect work; 125 cannot confine, and nothing ran.`,
		Version:       versionText(),
		SilenceErrors: true, SilenceUsage: true, DisableAutoGenTag: true,
	}
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "write one JSON document to stdout")
	flags.BoolVar(&a.trust, "trust", false, "accept the grants in taskr.toml and go on")
	flags.StringVar(&a.isolation, "isolation", "", "`full` or landlock")
	flags.StringVar(&a.settingsFrom, "settings-from", "", "read taskr.toml from the revision `REV`")
	completeWith(root, "isolation", fixed("full", "landlock"))
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Work", []*cobra.Command{a.start(), a.resume(), a.batch(), a.exec(), a.shell(), a.run(), a.stop(), a.wait()}},
		{"Check and land", []*cobra.Command{a.gate(), a.diff(), a.sync(), a.merge(), a.hook()}},
		{"Look and tidy", []*cobra.Command{a.list(), a.show(), a.logs(), a.path(), a.remove(), a.restore(), a.gc()}},
		{"Set up", []*cobra.Command{a.initialise(), a.doctor(), a.accept(), a.allow(), a.login(), a.policy(), a.schema(), a.version()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return root
}

type action func(c *cobra.Command, args []string) error

func (a *app) does(run action) action {
	return func(c *cobra.Command, args []string) error {
		a.entered = true
		return run(c, args)
	}
}

// inProject opens the repository for a command.
func (a *app) inProject(run func(c *cobra.Command, p *task.Project, args []string) error) action {
	return a.does(func(c *cobra.Command, args []string) error {
		p, err := task.Open(a.options())
		if err != nil {
			return err
		}
		return run(c, p, args)
	})
}

func (a *app) options() task.Options {
	return task.Options{
		Dir: ".", Environ: a.Environ, Isolation: confine.Isolation(a.isolation), SettingsFrom: a.settingsFrom,
		Trust: a.askTrust, Events: a.Event,
	}
}

func (a *app) askTrust(path string, grants []string) bool {
	if a.trust || !ui.IsTerminal(a.Stdin) || !a.Err.Terminal {
		return a.trust
	}
	a.Err.Line(ui.Plain(path) + " asks for:")
	for _, line := range grants {
		a.Err.Line("  " + ui.Plain(line))
	}
	_, _ = a.Stderr.WriteString("Accept? [y/N] ")
	answer, _ := bufio.NewReader(a.Stdin).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// atTerminal reports whether a command can be given the user's terminal.
func (a *app) atTerminal() bool { return ui.IsTerminal(a.Stdin) && a.Out.Terminal && !a.json }

// present writes a result as JSON or for people.
func present[T any](a *app, value T, forPeople func(T)) error {
	if a.json {
		return ui.JSON(a.Printer, value)
	}
	forPeople(value)
	return nil
}
