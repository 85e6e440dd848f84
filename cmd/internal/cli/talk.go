package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/attach"
	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

func newSendCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "send [NAME] TEXT",
		Short: "Give a task's agent a message",
		Long: `Send types TEXT into an interactive agent, and queues it as a headless one's next turn.
A task that is not running is resumed with it, in the background. With - as TEXT, the
message is read from stdin. If send fails, the task does not have the message.`,
		Example:           `  taskr send fix-login "Yes, drop the old column too"`,
		Args:              arguments("[NAME]", "TEXT"),
		ValidArgsFunction: a.completeTasks(),
		RunE:              a.inProject(a.send),
	}
}

// send always has a detached child do the work, since only that can tell whether there will be a run.
func (a *app) send(cmd *cobra.Command, project *task.Project, args []string) error {
	names, text := args[:len(args)-1], args[len(args)-1]
	if _, err := project.Show(text); len(names) == 0 && (err == nil || project.CurrentTask() == "") {
		return usage("give the task's name and the message", usageHint(cmd))
	}
	names, err := namesOrCurrent(cmd, project, names)
	if err != nil {
		return err
	}
	name := names[0]
	if !a.isDetachedChild() {
		if text == "-" && ui.IsTerminal(a.process.Stdin) {
			a.printer.Err.Faint("waiting for the message: type it, and then Ctrl-D")
		}
		outcome, err := a.startDetachedChild()
		if err != nil {
			return err
		}
		return a.printStarted(cmd.Context(), project, name, outcome)
	}

	if text == "-" {
		if text, err = readText("send", text, a.input); err != nil {
			return err
		}
	}
	work := task.Work{Started: func() { a.releaseParent(exitOK, "runs in the background, with the message") }}
	status, err := project.Send(cmd.Context(), name, text, work)
	switch {
	case err != nil:
		return err
	case status.Interactive:
		a.releaseParent(exitOK, "gets the message typed into its terminal")
	default:
		a.releaseParent(exitOK, "gets the message as its next turn")
	}
	return nil
}

func newAttachCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "attach [NAME]",
		Short: "Show an interactive agent's screen, and take its keyboard",
		Long: `Ctrl-Q or Ctrl-] detaches, and so does closing the terminal. The agent goes on.
Page Up and Page Down scroll back, unless the agent draws on the whole screen.`,
		Example: `  taskr start fix-login -i -d -p "Fix the failing login test"
  taskr attach fix-login`,
		Args:              arguments("[NAME]"),
		ValidArgsFunction: a.completeTasks(),
		RunE:              a.onTasks(a.attach),
	}
}

func (a *app) attach(cmd *cobra.Command, project *task.Project, names []string) error {
	name := ui.ShellQuote(names[0])
	terminal, err := project.Attach(cmd.Context(), names[0])
	if err != nil {
		return err
	}
	defer terminal.Close()
	if !a.canLendTerminal() {
		return usage("attach needs a terminal, and writes no JSON", fmt.Sprintf("from a script, use `taskr send %s TEXT`", name))
	}
	session := attach.Session{Keyboard: a.process.Stdin, Screen: a.process.Stdout, Environ: a.process.Environ}
	hasEnded, err := session.Run(cmd.Context(), terminal)
	switch {
	case err != nil:
		return err
	case hasEnded:
		a.printer.Out.Linef("the agent of %s has ended", name)
		a.printer.Out.Next("taskr wait " + name)
	default:
		a.printer.Out.Linef("detached; %s goes on", name)
		a.printer.Out.Next("taskr attach " + name)
	}
	return nil
}
