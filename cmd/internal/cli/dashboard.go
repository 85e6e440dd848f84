package cli

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/dashboard"
	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task"
)

func newUICommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "ui",
		Short: "Watch and steer all tasks on one screen",
		Long:  "The dashboard shows the tasks beside the output, diff or gates of one. Press ? for its keys.\nLeaving it stops nothing.",
		Args:  arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !a.canLendTerminal() || a.process.getenv("TERM") == "dumb" {
				return usage("the dashboard needs a terminal, and writes no JSON", "use `taskr list` or `taskr events`")
			}
			options := a.taskOptions()
			options.Trust = nil
			options.Events = nil // they would land in the middle of the screen
			project, err := task.Open(options)
			if err != nil {
				return err
			}
			return dashboard.Run(cmd.Context(), dashboard.Options{
				Project:  project,
				Keyboard: a.process.Stdin,
				Screen:   a.process.Stdout,
				Environ:  a.process.Environ,
				Taskr:    a.runApart,
			})
		},
	}
}

// runApart runs a command of taskr's in a process that outlives this one, and returns what it printed.
func (a *app) runApart(args ...string) (output string, succeeded bool, err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return "", false, fmt.Errorf("make a pipe to `taskr %s`: %w", args[0], err)
	}
	defer reader.Close()
	defer writer.Close()
	null, err := os.Open(os.DevNull)
	if err != nil {
		return "", false, err
	}
	defer null.Close()

	process, err := confine.StartDetached(slices.Concat(args[:1], a.flags.forChild(), args[1:]), a.process.Environ, null, writer, writer)
	if err != nil {
		return "", false, err
	}
	writer.Close() // the child has its own copy
	text, readErr := io.ReadAll(reader)
	state, err := process.Wait()
	if err != nil {
		return "", false, fmt.Errorf("wait for `taskr %s`: %w", args[0], err)
	}
	return string(text), state.Success(), readErr
}

// forChild returns the flags with which another taskr works as this one does.
func (f globalFlags) forChild() []string {
	return []string{"--isolation=" + f.isolation, "--settings-from=" + f.settingsFrom, fmt.Sprint("--trust=", f.trust)}
}
