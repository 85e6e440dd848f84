package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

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
	defer slot.Close()

	if err := c.beginTry(j); err != nil {
		return err
	}
	if err := c.runOnce(ctx, j, j.log); err != nil {
		return err
	}
	result := &j.result
	if j.mayRetry() {
		fmt.Fprintf(j.log, "taskr: %s; retry %d of %d\n", result.Status, j.tries, j.gate.Retries)
		return nil
	}
	if err := j.closeLog(); err != nil {
		return err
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
	j.tries++
	j.result.Status = Running
	j.result.Clean = c.fresh
	j.result.Log = filepath.Join(c.request.Dir, "logs", j.gate.Name+".log")
	progress := j.result
	if j.tries > 1 {
		progress.Reason = "it failed, and may try again"
	}
	c.report(progress)

	if j.started.IsZero() {
		j.started = time.Now()
	}
	if j.tries == 1 {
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

	// A broken service or a missing program is the gate's failure. Any other
	// error is the sandbox's or the context's, and says nothing about the tree.
	service, serviceFailed := errors.AsType[*confine.ServiceError](err)
	_, programMissing := errors.AsType[*confine.ProgramError](err)
	switch {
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
	if g.Role != AsCommand {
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

// The search for a free slot is repeated after pauses that grow by a step each time.
const (
	slotPauseStep = 2 * time.Millisecond
	maxSlotPause  = 100 * time.Millisecond
	// quietSlotTries take about a tenth of a second. A shorter wait is not reported.
	quietSlotTries = 10
)

// waitForSlot bounds the gates that all processes run at once. A slot is a
// locked file, so closing it frees it, and so does the death of its holder.
func (c *check) waitForSlot(ctx context.Context, j *job) (*os.File, error) {
	if err := os.MkdirAll(c.request.Slots, 0o700); err != nil {
		return nil, fmt.Errorf("take a slot for %s: %w", j.gate.Name, err)
	}
	count := max(c.request.Capacity, c.request.Jobs, 1)
	var pause time.Duration
	for tries := 0; ; tries++ {
		slot, err := lockFreeSlot(c.request.Slots, count)
		if err == nil {
			return slot, nil
		}
		if !errors.Is(err, errNoFreeSlot) {
			return nil, fmt.Errorf("take a slot for %s: %w", j.gate.Name, err)
		}
		if tries == quietSlotTries {
			c.report(Result{Name: j.gate.Name, Status: Waiting})
		}
		pause = min(pause+slotPauseStep, maxSlotPause)
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

var errNoFreeSlot = errors.New("every slot is taken")

// lockFreeSlot tries the files in dir that are named 0 to count-1.
func lockFreeSlot(dir string, count int) (*os.File, error) {
	for number := range count {
		path := filepath.Join(dir, strconv.Itoa(number))
		slot, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		err = unix.Flock(int(slot.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return slot, nil
		}
		slot.Close()
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
	}
	return nil, errNoFreeSlot
}
