package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/confine"
)

const (
	defaultTimeout = 30 * time.Minute
	// exitNotFound is what a shell exits with if it cannot find the program.
	exitNotFound = 127
	// explainedBytes is how much of the end of a failure's log is searched for denied paths.
	explainedBytes = 64 << 10
)

// runJob gives a job one try in the sandbox, and fills in its result. A failure of the command is not an error.
func (c *check) runJob(ctx context.Context, j *job) error {
	slot, err := c.waitForSlot(ctx, j)
	if err != nil {
		return err
	}
	defer slot.release()

	if err := c.beginTry(j); err != nil {
		return err
	}
	if err := c.runOnce(ctx, j, j.log); err != nil {
		return err
	}
	result := &j.result
	j.awaitsRerun = result.Limit.DeservesRerun(j.reruns)
	if j.awaitsRerun {
		j.reruns++
		fmt.Fprintln(j.log, "taskr: it runs again, with no other gate beside it")
		return nil
	}
	if j.mayRetry() {
		fmt.Fprintf(j.log, "taskr: %s; retry %d of %d\n", result.Status, j.tries, j.gate.Retries)
		return nil
	}
	if err := j.closeLog(); err != nil {
		return err
	}
	if result.Limit.Limit != "" {
		result.Reason = "it hit " + result.Limit.String()
	}
	if result.Status == Passed {
		result.Flaky = j.tries > 1
		// Whatever was refused, the gate did not need it.
		result.Denials = nil
		return nil
	}
	deniedPaths := c.sandbox.Explain(Tail(result.Log, explainedBytes))
	result.Denials = append(result.Denials, deniedPaths...)
	return nil
}

// beginTry reports that a job is running, and readies its log and the checkout.
func (c *check) beginTry(j *job) error {
	isFirst := j.tries == 0
	if !j.awaitsRerun {
		j.tries++
	}
	j.result.Status = Running
	j.result.Clean = c.fresh
	j.result.Log = filepath.Join(c.request.Dir, "logs", j.gate.Name+".log")
	progress := j.result
	progress.Limit = confine.Overrun{}
	if j.awaitsRerun {
		progress.Reason = "it was killed for " + j.result.Limit.String()
	} else if !isFirst {
		progress.Reason = "it failed, and may try again"
	}
	c.report(progress)

	if j.started.IsZero() {
		j.started = time.Now()
	}
	if isFirst {
		if err := c.startLog(j); err != nil {
			return err
		}
	}
	if !j.gate.Staged {
		return nil
	}
	bench, ok := c.request.Checkout.(Workbench)
	if !ok {
		return j.gate.fault("staged", "this checkout cannot stage a change", "remove staged")
	}
	if err := bench.Stage(); err != nil {
		return fmt.Errorf("stage the change for %s: %w", j.gate.Name, err)
	}
	return nil
}

// startLog replaces the log of any run whose result was dropped.
func (c *check) startLog(j *job) error {
	if err := j.closeLog(); err != nil {
		return err
	}
	rename := c.request.Rename
	if c.request.RenameInLogs != nil {
		rename = c.request.RenameInLogs()
	}
	log, err := CreateLog(j.result.Log, c.request.LogLimit, rename)
	if err != nil {
		return err
	}
	j.log = log
	return nil
}

func (j *job) closeLog() error {
	if j.log == nil {
		return nil
	}
	log := j.log
	j.log = nil
	return log.Close()
}

func (c *check) runOnce(ctx context.Context, j *job, log *Log) error {
	expectation := j.gate.NewExpectation()
	command := j.gate.Command(c.request.Base)
	command.Stdout = io.MultiWriter(log, expectation)
	command.Stderr = command.Stdout
	outcome, err := c.sandbox.Run(ctx, command)

	result := &j.result
	result.Status = Failed
	result.ExitCode = outcome.ExitCode
	result.Denials = outcome.Denials
	result.Expected = ""
	result.DurationMS += outcome.Duration.Milliseconds()
	result.CPUMS += outcome.CPUTime.Milliseconds()
	result.PeakMemory = max(result.PeakMemory, outcome.PeakMemory)
	result.Limit = outcome.Overrun

	// A broken service or a missing program is the gate's failure. Any other
	// error is the sandbox's or the context's, and says nothing about the tree.
	service, serviceFailed := errors.AsType[*confine.ServiceError](err)
	_, programMissing := errors.AsType[*confine.ProgramError](err)
	switch {
	case outcome.Overrun.Limit != "" && ctx.Err() == nil:
		result.ExitCode = cmp.Or(outcome.ExitCode, 1)
		fmt.Fprintln(log, "taskr: ended for hitting", outcome.Overrun)
	case serviceFailed:
		result.Service = service.Name
		result.ExitCode = 1
		fmt.Fprintln(log, "taskr:", err)
	case programMissing:
		result.ExitCode = exitNotFound
		fmt.Fprintln(log, "taskr:", err)
	case err != nil:
		return err
	case outcome.TimedOut:
		result.Status = Timeout
		fmt.Fprintln(log, "taskr: stopped after", command.Timeout)
	case outcome.ExitCode != 0:
	case !expectation.Met():
		result.Expected = j.gate.Expect
		fmt.Fprintf(log, "\ntaskr: the command succeeded, but no line of its output matches expect = '%s'; did it run any test?\n", j.gate.Expect)
	default:
		result.Status = Passed
	}
	return nil
}

// Command returns what runs for a definition, without its streams. Base is for TASKR_BASE.
func (g Gate) Command(base string) confine.Command {
	command := confine.Command{Args: g.Run, Dir: g.Dir, Env: g.environment(base), Timeout: g.Timeout, Services: g.Services}
	command.Memory = g.Memory
	if g.Role != AsCommand {
		command.EndsAtLimit = true // a test runner may wait for ever for a worker that was killed
		command.Timeout = cmp.Or(g.Timeout, defaultTimeout)
	}
	return command
}

// environment returns the variables that a command gets beyond the sandbox's own.
func (g Gate) environment(base string) []string {
	phase := "gate"
	if g.Role == AsSetup {
		phase = "setup"
	}
	env := []string{"TASKR_PHASE=" + phase}
	if g.Base {
		env = append(env, "TASKR_BASE="+base)
	}
	for _, name := range slices.Sorted(maps.Keys(g.Env)) {
		env = append(env, name+"="+g.Env[name])
	}
	return env
}
