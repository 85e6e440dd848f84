package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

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

	if c.gate != "" {
		for _, result := range resultsWithLogs(status) {
			if result.Name == c.gate {
				return c.printLog(result.Log)
			}
		}
		return usage("the task has no log of a gate "+ui.ShellQuote(c.gate), "`taskr show` lists the gates that ran")
	}

	status, err = c.printAgentLog(cmd.Context(), project, status)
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

// resultsWithLogs returns setup and the gates, without those that never started.
func resultsWithLogs(status task.Status) []gate.Result {
	var results []gate.Result
	if status.Setup != nil && status.Setup.Log != "" {
		results = append(results, *status.Setup)
	}
	for _, result := range status.Gates {
		if result.Log != "" {
			results = append(results, result)
		}
	}
	return results
}

func (c *logsCommand) printLog(path string) error {
	log := c.newLogCopier(path)
	defer log.close()
	return log.copyNew()
}

// printAgentLog prints the log of the last attempt and, with --follow, those of
// the attempts after it. It returns the status that the task has by then.
func (c *logsCommand) printAgentLog(ctx context.Context, project *task.Project, status task.Status) (task.Status, error) {
	const interval = 100 * time.Millisecond

	log := c.newLogCopier(status.Log)
	defer log.close()
	for {
		// The status is older than this copy, so the log of a task that has stopped is complete.
		if err := log.copyNew(); err != nil {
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

// A logCopier follows a log as `tail -F` does. Each attempt puts a new file at the same path.
type logCopier struct {
	path string
	to   io.WriteCloser
	// file is nil until there is a file at the path.
	file *os.File
}

func (c *logsCommand) newLogCopier(path string) *logCopier {
	return &logCopier{path: path, to: c.app.printer.Out.OutputWriter("")}
}

// copyNew copies what has been logged since the last call. A missing log is an empty one.
func (l *logCopier) copyNew() error {
	// Look first, and finish the old file after that, so that none of its lines is missed.
	replaced, err := l.isReplaced()
	if err != nil {
		return fmt.Errorf("look for the log: %w", err)
	}
	if err := l.copyRest(); err != nil {
		return err
	}
	if !replaced {
		return nil
	}

	next, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("open the log: %w", err)
	}
	l.closeFile()
	l.file = next
	return l.copyRest()
}

// isReplaced reports whether the path has a file other than the open one.
func (l *logCopier) isReplaced() (bool, error) {
	atPath, err := os.Stat(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if l.file == nil {
		return true, nil
	}
	open, err := l.file.Stat()
	if err != nil {
		return false, err
	}
	return !os.SameFile(open, atPath), nil
}

func (l *logCopier) copyRest() error {
	if l.file == nil {
		return nil
	}
	if _, err := io.Copy(l.to, l.file); err != nil {
		return fmt.Errorf("print the log: %w", err)
	}
	return nil
}

func (l *logCopier) closeFile() {
	if l.file != nil {
		l.file.Close()
	}
}

func (l *logCopier) close() {
	l.closeFile()
	l.to.Close()
}
