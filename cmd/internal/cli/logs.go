package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/cmd/internal/follow"
	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

type logsCommand struct {
	app    *app
	follow bool
	gate   string
}

func newLogsCommand(a *app) *cobra.Command {
	c := &logsCommand{app: a}
	cmd := &cobra.Command{
		Use:               "logs NAME",
		Short:             "Print the output of a task's agent and gates",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeTasks(),
		RunE:              a.inProject(c.run),
	}
	cmd.Flags().BoolVarP(&c.follow, "follow", "f", false, "go on until the task stops running")
	cmd.Flags().StringVar(&c.gate, "gate", "", "print only the log of `GATE`")
	completeFlag(cmd, "gate", a.completeGates())
	return cmd
}

func (c *logsCommand) run(cmd *cobra.Command, project *task.Project, args []string) error {
	if c.app.flags.json {
		return usage("logs are text", "`taskr show --json` gives their paths")
	}
	status, err := project.Show(args[0])
	if err != nil {
		return err
	}
	err = c.printLogs(cmd.Context(), project, status)
	if errors.Is(err, unix.EPIPE) {
		return nil // the reader has had enough, as with `| head`
	}
	return err
}

func (c *logsCommand) printLogs(ctx context.Context, project *task.Project, status task.Status) error {
	if c.gate != "" {
		for _, result := range resultsWithLogs(status) {
			if result.Name == c.gate {
				return c.printLog(result.Log)
			}
		}
		return usage("the task has no log of a gate "+ui.ShellQuote(c.gate), "`taskr show` lists the gates that ran")
	}

	status, err := c.printAgentLog(ctx, project, status)
	if err != nil {
		return err
	}
	for _, result := range resultsWithLogs(status) {
		c.app.printer.Out.LogTitle(result)
		if err := c.printLog(result.Log); err != nil {
			return err
		}
	}
	return nil
}

// resultsWithLogs returns the setups and the gates, without those that never started.
func resultsWithLogs(status task.Status) []gate.Result {
	results := gate.Verdict{Gates: status.Gates, Setup: status.Setup, Setups: status.Setups}.Results()
	return slices.DeleteFunc(results, func(result gate.Result) bool { return result.Log == "" })
}

func (c *logsCommand) printLog(path string) error {
	log := follow.New(path)
	defer log.Close()
	output := c.app.printer.Out.OutputWriter("")
	if err := log.CopyNew(output); err != nil {
		return err
	}
	return output.Close()
}

// printAgentLog prints the log of the last attempt and, with --follow, those of
// the attempts after it. It returns the status that the task has by then.
func (c *logsCommand) printAgentLog(ctx context.Context, project *task.Project, status task.Status) (task.Status, error) {
	const interval = 50 * time.Millisecond

	log := follow.New(status.Log)
	defer log.Close()
	output := c.app.printer.Out.OutputWriter("")
	defer output.Close()
	for {
		// The status is older than this copy, so the log of a task that has stopped is complete.
		if err := log.CopyNew(output); err != nil {
			return status, err
		}
		if !c.follow || status.State != task.Running {
			return status, nil
		}
		if !sleep(ctx, interval) {
			return status, nil
		}
		current, err := project.Show(status.Name)
		if err != nil {
			return status, err
		}
		status = current
	}
}
