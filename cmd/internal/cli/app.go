// Package cli is taskr's command line. It turns arguments into calls of package
// task, hands the results to package ui, and maps errors to exit codes.
//
// Each command is built by a constructor, newXCommand, which receives the [app]
// that holds its streams. [newRootCommand] lists them all.
package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task"
)

// Process is all that a command gets from outside.
type Process struct {
	// Args are the arguments after the program's name.
	Args    []string
	Environ []string
	// Program is the path of this executable, or empty if that is not known.
	Program string

	Stdin, Stdout, Stderr *os.File
}

func (p Process) getenv(name string) string {
	for _, variable := range slices.Backward(p.Environ) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// An app is what all commands share: the streams, the ways to print on them,
// and the flags that every command takes.
type app struct {
	process  Process
	printer  *ui.Printer
	progress *ui.Progress
	flags    globalFlags
	// input is stdin, for what taskr reads itself.
	input io.Reader

	// signals carries this process's signals to a confined command, while one
	// is listening. See [handleSignals].
	signals chan os.Signal
}

// Run executes a command line and returns its exit code.
func Run(process Process) int {
	printer := ui.NewPrinter(process.Stdout, process.Stderr, process.getenv)
	a := &app{
		process:  process,
		printer:  printer,
		progress: ui.NewProgress(printer),
		signals:  make(chan os.Signal),
	}
	ctx := handleSignals(context.Background(), a.signals)
	a.input = interruptibleReader{ctx: ctx, from: process.Stdin}

	if a.isDetachedChild() {
		giveWay()
	}
	err := a.execute(ctx)
	a.printError(err)
	code := exitCode(err)
	a.releaseParent(code, "")
	return code
}

// execute parses the arguments and runs the command that they name.
func (a *app) execute(ctx context.Context) error {
	root := newRootCommand(a)
	if sandbox, found := task.Inside(a.process.getenv); found {
		a.restrictToSandbox(root, sandbox)
	}
	root.SetArgs(a.process.Args)
	root.SetOut(a.process.Stdout)
	root.SetErr(a.process.Stderr)

	// Cobra gives its own errors no type. They are those that come before a command runs.
	began := false
	beforeEachRun(root, func() { began = true })
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !began {
		return argumentError(cmd, err)
	}
	return err
}

// beforeEachRun makes cmd and its subcommands call notify when they begin to run.
// Cobra's PreRun hooks would be too early: it checks groups of flags after them.
func beforeEachRun(cmd *cobra.Command, notify func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			notify()
			return run(cmd, args)
		}
	}
	for _, subcommand := range cmd.Commands() {
		beforeEachRun(subcommand, notify)
	}
}

// A projectFunc is the body of a command that works on a repository.
type projectFunc func(cmd *cobra.Command, project *task.Project, args []string) error

// inProject returns a cobra RunE that opens the current directory's repository and then calls run.
func (a *app) inProject(run projectFunc) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		project, err := task.Open(a.taskOptions())
		if err != nil {
			return err
		}
		return run(cmd, project, args)
	}
}

func (a *app) taskOptions() task.Options {
	return task.Options{
		Dir:          ".",
		Environ:      a.process.Environ,
		Program:      a.process.Program,
		Isolation:    confine.Isolation(a.flags.isolation),
		SettingsFrom: a.flags.settingsFrom,
		Trust:        a.askTrust,
		Events:       a.progress.Event,
	}
}

// askTrust reports whether the user accepts the grants of a settings file.
// With nobody at a terminal to ask, only --trust accepts them.
func (a *app) askTrust(path string, grants []string) bool {
	if a.flags.trust {
		return true
	}
	stderr := a.printer.Err
	if !ui.IsTerminal(a.process.Stdin) || !stderr.IsTerminal() {
		return false
	}

	stderr.Linef("%s asks for:", ui.Escape(path))
	for _, grant := range grants {
		stderr.Line("  " + ui.Escape(grant))
	}
	return a.confirm("Accept?")
}

// confirm asks a question at the terminal. Anything but yes is no.
func (a *app) confirm(question string) bool {
	a.printer.Err.Ask(question + " [y/N] ")
	answers := bufio.NewScanner(a.input)
	if !answers.Scan() {
		return false
	}
	answer := strings.ToLower(strings.TrimSpace(answers.Text()))
	return answer == "y" || answer == "yes"
}

// canLendTerminal reports whether a confined command can have the user's keyboard and screen.
func (a *app) canLendTerminal() bool {
	return ui.IsTerminal(a.process.Stdin) && a.printer.Out.IsTerminal() && !a.flags.json
}

// printResult writes a command's result: as JSON under --json, and otherwise with printText.
func printResult[T any](a *app, result T, printText func(T)) error {
	if a.flags.json {
		return ui.WriteJSON(a.printer, result)
	}
	printText(result)
	return nil
}

// printList is printResult for a list that has a line for each item. In JSON an
// empty list is [], never null.
func (a *app) printList(verb string, items []string) error {
	if a.flags.json {
		return ui.WriteJSON(a.printer, append([]string{}, items...))
	}
	for _, item := range items {
		a.printer.Out.Linef("%s %s", verb, ui.Escape(item))
	}
	return nil
}
