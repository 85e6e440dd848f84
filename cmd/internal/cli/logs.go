package cli

import (
	"cmp"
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
	// out is stdout, or the pager.
	out *ui.Stream
}

func newLogsCommand(a *app) *cobra.Command {
	c := &logsCommand{app: a}
	cmd := &cobra.Command{
		Use:               "logs [NAME]",
		Short:             "Print the output of a task's agent and gates",
		Args:              arguments("[NAME]"),
		ValidArgsFunction: a.completeTasks(),
		RunE:              a.onTasks(c.run),
	}
	cmd.Flags().BoolVarP(&c.follow, "follow", "f", false, "go on until the task stops running")
	cmd.Flags().StringVar(&c.gate, "gate", "", "print only the log of `GATE`")
	completeFlag(cmd, "gate", a.completeGates())
	return cmd
}

func (c *logsCommand) run(cmd *cobra.Command, project *task.Project, names []string) error {
	if c.app.flags.json {
		return usage("logs are text", "`taskr show --json` gives their paths")
	}
	status, err := project.Show(names[0])
	if err != nil {
		return err
	}
	printTo := func(out *ui.Stream) error {
		c.out = out
		return c.printLogs(cmd.Context(), project, status)
	}
	if c.follow {
		c.app.progress.Silent = true // it would say that it waits, in the middle of the log
		err = printTo(c.app.printer.Out)
	} else {
		err = c.app.page(cmd.Context(), project, task.PageOptions{}, printTo)
	}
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
		c.out.LogTitle(result)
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
	output := c.out.OutputWriter("")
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
	output := c.out.OutputWriter("")
	defer output.Close()
	if !c.follow || status.State != task.Running {
		return status, log.CopyNew(output)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var last task.Status
	var waitErr error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		last, waitErr = project.Wait(ctx, status.Name)
	}()
	for {
		if err := log.CopyNew(output); err != nil {
			return status, err
		}
		select {
		case <-time.After(interval):
		case <-ended:
			if ctx.Err() != nil {
				return status, nil
			}
			return last, cmp.Or(waitErr, log.CopyNew(output))
		}
	}
}
