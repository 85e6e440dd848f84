package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine"
)

const defaultTimeout = 30 * time.Minute

// run fills in a job's result, or its error.
func (c *check) run(ctx context.Context, j *job) {
	slot, err := c.takeSlot(ctx, j)
	if j.err = err; err != nil {
		return
	}
	defer slot.Close()
	r := &j.result
	r.Status, r.Clean, r.Log = Running, c.fresh, filepath.Join(c.Dir, "logs", j.Name+".log")
	c.report(*r)
	log, err := CreateLog(r.Log, c.LogLimit, c.Rename)
	if j.err = err; err != nil {
		return
	}
	for try := 0; j.err == nil; try++ {
		j.err = c.runOnce(ctx, j, log)
		if r.Flaky = try > 0 && r.Status == Passed; r.Status == Passed || r.Service != "" || try == j.Retries {
			break
		}
		fmt.Fprintf(log, "taskr: %s; retry %d of %d\n", r.Status, try+1, j.Retries)
	}
	if j.err = errors.Join(j.err, log.Close()); r.Status == Passed {
		r.Denials = nil
	} else {
		r.Denials = append(r.Denials, c.box.Explain(Tail(r.Log, 64<<10))...)
	}
}

func (c *check) runOnce(ctx context.Context, j *job, log *Log) error {
	command := confine.Command{
		Args: j.Run, Dir: j.Dir, Env: []string{"TASKR_PHASE=gate"}, Stdout: log, Stderr: log,
		Timeout: cmp.Or(j.Timeout, defaultTimeout), Services: j.Services,
	}
	if j == c.setup {
		command.Env = []string{"TASKR_PHASE=setup"}
	}
	if j.Base {
		command.Env = append(command.Env, "TASKR_BASE="+c.Base)
	}
	for name, value := range j.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	outcome, err := c.box.Run(ctx, command)
	r := &j.result
	r.Status, r.ExitCode, r.Denials = Failed, outcome.ExitCode, outcome.Denials
	r.DurationMS += outcome.Duration.Milliseconds()
	service, down := errors.AsType[*confine.ServiceError](err)
	switch _, missing := errors.AsType[*confine.ProgramError](err); {
	case down:
		r.Service, r.ExitCode = service.Name, 1
		fmt.Fprintln(log, "taskr:", err)
	case missing:
		r.ExitCode = 127
		if fmt.Fprintln(log, "taskr:", err); j.Dir != "" {
			fmt.Fprintf(log, "taskr: or the gate's dir, %q, does not exist\n", j.Dir)
		}
	case err != nil:
		return err
	case outcome.TimedOut:
		r.Status = Timeout
		fmt.Fprintln(log, "taskr: stopped after", command.Timeout)
	case outcome.ExitCode == 0:
		r.Status = Passed
	}
	return nil
}

// takeSlot locks one of the files that all processes share. The kernel frees a dead holder's.
func (c *check) takeSlot(ctx context.Context, j *job) (*os.File, error) {
	if err := os.MkdirAll(c.Slots, 0o700); err != nil {
		return nil, err
	}
	for round := 0; ; round++ {
		for i := range max(c.Capacity, c.Jobs, 1) {
			slot, err := os.OpenFile(filepath.Join(c.Slots, fmt.Sprint(i)), os.O_RDWR|os.O_CREATE, 0o600)
			if err != nil || unix.Flock(int(slot.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
				return slot, err
			}
			slot.Close()
		}
		if round == 10 {
			c.report(Result{Name: j.Name, Status: Waiting})
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Duration(min(round+1, 50)) * 2 * time.Millisecond):
		}
	}
}
