package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

func newInitCommand(a *app) *cobra.Command {
	var printOnly bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Detect the project's gates, and write and trust taskr.toml",
		Long: `Init reads the manifests of the whole tree and the project's CI workflows, and gives
each part its setup and gates. The file ends with comments on the tests, manifests and
CI commands that no gate covers. At a terminal, init offers to run the gates once.`,
		Args: arguments(),
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, _ []string) error {
			if printOnly {
				return a.printSuggestion(project)
			}
			return a.initialize(cmd, project)
		}),
	}
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the settings and write nothing, even if the file exists")
	return cmd
}

type initDocument struct {
	Path     string `json:"path"`
	Settings string `json:"settings"`
}

func (a *app) printSuggestion(project *task.Project) error {
	path, text, err := project.Suggest()
	if err != nil {
		return err
	}
	return printResult(a, initDocument{Path: path, Settings: text}, func(initDocument) { a.printSettings(text, "") })
}

func (a *app) initialize(cmd *cobra.Command, project *task.Project) error {
	path, text, err := project.Init()
	if err != nil {
		return err
	}
	if a.flags.json {
		return ui.WriteJSON(a.printer, initDocument{Path: path, Settings: text})
	}
	out := a.printer.Out
	out.Linef("wrote %s:\n", ui.Escape(path))
	a.printSettings(text, "  ")
	out.Line("")

	gates, err := project.GateNames()
	switch {
	case err != nil:
		return err
	case len(gates) == 0:
		out.Line("It has no gate that can run yet.")
	case a.canLendTerminal() && a.confirm("Run the gates once?"):
		return a.runNewGates(cmd.Context(), project)
	default:
		out.Next("taskr gate")
	}
	return nil
}

func (a *app) printSettings(text, indent string) {
	for line := range strings.Lines(text) {
		a.printer.Out.Line(indent + ui.Escape(strings.TrimSuffix(line, "\n")))
	}
}

// runNewGates checks the checkout. Nothing has changed but the settings, so there is no base to compare with.
func (a *app) runNewGates(ctx context.Context, project *task.Project) error {
	stopProgress := a.progress.Start()
	verdict, err := project.Gate(ctx, task.GateOptions{NoBase: true})
	stopProgress()
	if err != nil {
		return err
	}
	a.printer.Verdict(verdict)
	if !verdict.Passed {
		return silentExit(exitFailed)
	}
	return nil
}
