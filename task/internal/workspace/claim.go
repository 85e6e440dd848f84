package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// Owned is an open task that this process alone may run, sync or land.
type Owned struct {
	*Task
	reservation *Reservation
}

// Claim opens a task for a run. It is refused if another process has claimed it.
func (s *Store) Claim(ctx context.Context, name string) (*Owned, error) {
	reservation, err := s.Reserve(ctx, name)
	if err != nil {
		return nil, err
	}
	return reservation.Open()
}

// Context is the one that the task was claimed with, and also ends on [Store.Stop].
func (o *Owned) Context() context.Context { return o.reservation.ctx }

// Close gives up the task's locks.
func (o *Owned) Close() {
	o.Task.Close()
	o.reservation.Release()
}

// Reservation is the claim to a task that is not yet open. It is cheap, so a queue can hold many.
type Reservation struct {
	store    *Store
	name     string
	runLock  *lock.Held
	stopPipe *os.File
	ctx      context.Context
}

// Reserve is the first half of [Store.Claim].
func (s *Store) Reserve(ctx context.Context, name string) (*Reservation, error) {
	runLock, err := s.lockRun(name)
	if err != nil {
		return nil, err
	}
	if _, err := s.Read(name); err != nil {
		runLock.Release()
		return nil, err
	}
	return s.newReservation(ctx, name, runLock)
}

func (s *Store) lockRun(name string) (*lock.Held, error) {
	held, err := s.Dir.RunLock(name).Try()
	if errors.Is(err, lock.ErrHeld) {
		return nil, claimedError(name)
	}
	return held, err
}

// ErrClaimed matches the refusal of a task that another process has claimed.
var ErrClaimed = errors.New("the task is claimed")

type claimRefusal struct{ refusal error }

func (e claimRefusal) Error() string   { return e.refusal.Error() }
func (e claimRefusal) Unwrap() []error { return []error{e.refusal, ErrClaimed} }

func claimedError(name string) error {
	hint := fmt.Sprintf("wait with `taskr wait %s`, or end it with `taskr stop %[1]s`", name)
	return claimRefusal{problem.Refusal("task "+name+" is in use by another taskr", hint)}
}

// newReservation takes over the run lock, also if it fails. It listens for a
// stop on a FIFO: unlike a signal to a process id, that cannot reach the wrong process.
func (s *Store) newReservation(ctx context.Context, name string, runLock *lock.Held) (*Reservation, error) {
	pipe, err := openPipe(s.Dir.Task(name).StopPipe())
	if err != nil {
		runLock.Release()
		return nil, fmt.Errorf("listen for `taskr stop %s`: %w", name, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = pipe.Read(make([]byte, 1)) // returns on a stop, or on Release
		cancel()
	}()
	return &Reservation{store: s, name: name, runLock: runLock, stopPipe: pipe, ctx: ctx}, nil
}

func openPipe(path string) (*os.File, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, err
	}
	// For writing too, so that the open does not wait and a read never sees the end.
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := continueOnInput(fd); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// continueOnInput has the kernel send this process SIGCONT whenever somebody
// writes to a FIFO, so that it hears of a stop even while it is suspended.
func continueOnInput(fd int) error {
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETSIG, int(unix.SIGCONT)); err != nil {
		return err
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETOWN, os.Getpid()); err != nil {
		return err
	}
	// Without O_NONBLOCK, closing the file would not end a read.
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_ASYNC|unix.O_NONBLOCK)
	return err
}

// Context is as [Owned.Context].
func (r *Reservation) Context() context.Context { return r.ctx }

// Release gives the claim up. It may be called again, from any goroutine.
func (r *Reservation) Release() {
	r.stopPipe.Close()
	r.runLock.Release()
}

// Open is the second half of [Store.Claim]. It takes over the reservation, also if it fails.
func (r *Reservation) Open() (*Owned, error) {
	t, err := r.store.Open(r.ctx, r.name)
	if err != nil {
		r.Release()
		return nil, err
	}
	owned := &Owned{Task: t, reservation: r}
	// The claim was free, so whoever left the task running is dead.
	if t.record.State == record.Running {
		if err := t.Apply(r.ctx, (*record.Record).Interrupt); err != nil {
			owned.Close()
			return nil, err
		}
	}
	return owned, nil
}

// Stop ends the work of whichever process has claimed a task, and waits for that.
// A suspended process is continued, so that it can save the task's files. A batch drops the task.
func (s *Store) Stop(ctx context.Context, name string) error {
	if err := s.dequeue(name); err != nil {
		return err
	}
	return s.whileClaimed(ctx, name, func() {
		// This fails while nobody listens yet, and is then tried again.
		pipe, err := os.OpenFile(s.Dir.Task(name).StopPipe(), os.O_WRONLY|unix.O_NONBLOCK, 0)
		if err == nil {
			_, _ = pipe.WriteString("\n")
			pipe.Close()
		}
	})
}

// IsBusy reports whether a process has claimed a task, or a batch has yet to finish it.
func (s *Store) IsBusy(name string) bool { return s.IsQueued(name) || s.Dir.RunLock(name).IsHeld() }

// Wait returns once a task is not busy.
func (s *Store) Wait(ctx context.Context, name string) error {
	isOut := func() bool { return !s.IsQueued(name) }
	if err := lock.Await(ctx, "the batch that has this task", s.Events.For(name).Notice, isOut); err != nil {
		return err
	}
	return s.whileClaimed(ctx, name, func() {})
}

func (s *Store) whileClaimed(ctx context.Context, name string, act func()) error {
	return s.Dir.RunLock(name).AwaitRelease(ctx, s.Events.For(name).Notice, act)
}

// RequireIdle refuses while a command of `taskr exec` or `taskr shell` runs in the task.
func (o *Owned) RequireIdle() error { return o.store.requireIdle(o.name) }

func (s *Store) requireIdle(name string) error {
	if s.Dir.SandboxLock(name).IsHeld() {
		return problem.Refusal("a command is still running in task "+name, "end its `taskr exec` or `taskr shell` first")
	}
	return nil
}
