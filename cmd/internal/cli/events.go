package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

func newEventsCommand(a *app) *cobra.Command {
	var options task.EventOptions
	var since age
	cmd := &cobra.Command{
		Use:               "events [NAME...]",
		Short:             "Print what has happened to tasks, as lines of JSON",
		Long:              "Each line has time, task and kind, and state where that has changed. With no name, they are those of all tasks.",
		ValidArgsFunction: a.completeTasks(),
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, names []string) error {
			options.Tasks = names
			if cmd.Flags().Changed("since") {
				options.Since = time.Now().Add(-time.Duration(since))
			}
			err := project.Events(cmd.Context(), options, func(entry task.LogEntry) error { return ui.WriteJSONLine(a.printer, entry) })
			if errors.Is(err, unix.EPIPE) {
				return nil // the reader has had enough, as with `| head`
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&options.Follow, "follow", "f", false, "go on with new events, also of new tasks")
	cmd.Flags().Var(&since, "since", "leave out what is older, such as 1h; with 0, all of the past")
	return cmd
}
