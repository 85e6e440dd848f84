package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// runJob runs a job in the sandbox and fills in its result. A failure of the command is not an error.
func (c *check) runJob(ctx context.Context, j *job) error {
	slot, err := c.waitForSlot(ctx, j)
	if err != nil {
		return err
	}
	defer slot.Close()

	result := &j.result
	result.Status = Running
	result.Clean = c.fresh
	result.Log = filepath.Join(c.request.Dir, "logs", j.gate.Name+".log")
	c.report(*result)

	log, err := CreateLog(result.Log, c.request.LogLimit, c.request.Rename)
	if err != nil {
		return err
	}
	runErr := c.runWithRetries(ctx, j, log)
	closeErr := log.Close()
	if err := errors.Join(runErr, closeErr); err != nil {
		return err
	}
	if result.Status == Passed {
		// Whatever was refused, the gate did not need it.
		result.Denials = nil
		return nil
	}
	deniedPaths := c.sandbox.Explain(Tail(result.Log, explainedBytes))
	result.Denials = append(result.Denials, deniedPaths...)
	return nil
}

// runWithRetries does not retry a gate whose service did not come up.
func (c *check) runWithRetries(ctx context.Context, j *job, log *Log) error {
	result := &j.result
	for retries := 0; ; retries++ {
		if err := c.runOnce(ctx, j, log); err != nil {
			return err
		}
		if result.Status == Passed {
			result.Flaky = retries > 0
			return nil
		}
		if result.Service != "" || retries == j.gate.Retries {
			return nil
		}
		fmt.Fprintf(log, "taskr: %s; retry %d of %d\n", result.Status, retries+1, j.gate.Retries)
	}
}

func (c *check) runOnce(ctx context.Context, j *job, log *Log) error {
	command := confine.Command{
		Args:     j.gate.Run,
		Dir:      j.gate.Dir,
		Env:      c.environment(j),
		Stdout:   log,
		Stderr:   log,
		Timeout:  cmp.Or(j.gate.Timeout, defaultTimeout),
		Services: j.gate.Services,
	}
	outcome, err := c.sandbox.Run(ctx, command)

	result := &j.result
	result.Status = Failed
	result.ExitCode = outcome.ExitCode
	result.Denials = outcome.Denials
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
		if j.gate.Dir != "" {
			fmt.Fprintf(log, "taskr: or the gate's dir, %q, does not exist\n", j.gate.Dir)
		}
	case err != nil:
		return err
	case outcome.TimedOut:
		result.Status = Timeout
		fmt.Fprintln(log, "taskr: stopped after", command.Timeout)
	case outcome.ExitCode == 0:
		result.Status = Passed
	}
	return nil
}

// environment returns the variables that a job gets beyond the sandbox's own.
func (c *check) environment(j *job) []string {
	phase := "gate"
	if j.isSetup() {
		phase = "setup"
	}
	env := []string{"TASKR_PHASE=" + phase}
	if j.gate.Base {
		env = append(env, "TASKR_BASE="+c.request.Base)
	}
	for _, name := range slices.Sorted(maps.Keys(j.gate.Env)) {
		env = append(env, name+"="+j.gate.Env[name])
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
