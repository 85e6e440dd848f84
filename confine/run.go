package confine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// grace is how long a command has between SIGTERM and the end of its sandbox.
const grace = 2 * time.Second

// Run executes a command and returns once every process of it has ended.
// A command's failure is not an error. If ctx ends, so does the command, and
// the error is the context's.
func (s *Sandbox) Run(ctx context.Context, c Command) (Result, error) {
	if len(c.Args) == 0 {
		return Result{}, &ProgramError{"", unix.ENOENT}
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	r := &run{Sandbox: s, Command: c}
	defer r.cleanUp()
	// The network outlives ctx, for a command that has something to finish.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	running, giveUp := context.WithCancel(ctx)
	defer giveUp()
	r.giveUp = giveUp

	if err := r.prepare(serving); err != nil {
		return Result{}, err
	}
	streams, err := r.openStreams()
	if err != nil {
		return Result{}, err
	}
	pid, err := r.start(serving, streams)
	if err == nil {
		err = r.attend(running, serving, streams)
		r.control.Hangup()
		for _, err := unix.Wait4(pid, nil, 0, nil); errors.Is(err, unix.EINTR); {
			_, err = unix.Wait4(pid, nil, 0, nil)
		}
	}
	streams.close()
	if r.broker != nil {
		r.broker.Close()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.result, errors.Join(err, ctx.Err())
}

// start executes this binary again as the first stage.
func (r *run) start(ctx context.Context, streams *streams) (pid int, err error) {
	defer streams.handedOver()
	spec, err := r.spec.File()
	if err != nil {
		return 0, err
	}
	defer spec.Close()
	control, guestControl, err := stage.Pair()
	if err != nil {
		return 0, err
	}
	defer guestControl.Close()
	r.control, r.cleanups = control, append(r.cleanups, control.Close)
	dial, guestDial, err := stage.Pair()
	if err != nil {
		return 0, err
	}
	defer guestDial.Close()
	r.dial, r.cleanups = dial, append(r.cleanups, func() {
		r.dialing.Lock()
		defer r.dialing.Unlock()
		r.dial.Close()
		r.dial = -1
	})
	if err := r.publish(ctx); err != nil {
		return 0, err
	}

	args := []string{stage.ReaperName, r.spec.Temp}
	attr := &syscall.ProcAttr{
		Dir: "/", Env: []string{"GOMAXPROCS=2"}, Sys: &syscall.SysProcAttr{Setsid: true},
		Files: append(streams.guestFDs(), uintptr(guestControl), spec.Fd(), uintptr(guestDial)),
	}
	if r.spec.Namespaces {
		args = []string{stage.RunnerName}
		attr.Sys.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC
		attr.Sys.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		attr.Sys.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		attr.Sys.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_DAC_OVERRIDE}
	}
	switch pid, err = syscall.ForkExec("/proc/self/exe", args, attr); {
	case err != nil && r.spec.Namespaces:
		return 0, r.policy.namespaceError(err.Error())
	case err != nil:
		return 0, &SetupError{"start the reaper: " + err.Error(), "check that /proc is mounted and the process limit is not reached"}
	case r.broker != nil:
		r.broker.Reaper = pid
	}
	return pid, nil
}

// attend follows the runner's reports until it has ended.
func (r *run) attend(running, serving context.Context, streams *streams) error {
	reports := make(chan stage.Message)
	go func() {
		defer close(reports)
		for m, err := r.control.Receive(); err == nil; m, err = r.control.Receive() {
			reports <- m
		}
	}()
	var (
		started           time.Time
		deadline, overdue <-chan time.Time
		cancelled               = running.Done()
		outcome           error = &SetupError{"the sandbox ended while it was being built", "run `taskr doctor`"}
	)
	terminate := func() {
		r.signal(unix.SIGTERM)
		if overdue = time.After(grace); started.IsZero() {
			outcome, overdue = nil, time.After(0)
		}
	}
	for {
		select {
		case m, open := <-reports:
			switch {
			case !open:
				return outcome
			case m.Kind == stage.Started:
				started, outcome, r.result.ExitCode = time.Now(), nil, 128+int(unix.SIGKILL)
				if r.Timeout > 0 {
					deadline = time.After(r.Timeout)
				}
			case m.Kind == stage.Exited:
				r.result.ExitCode, r.result.Duration, deadline = m.Number, time.Since(started), nil
			default:
				if err := r.handle(serving, m, streams); err != nil {
					outcome = err
					r.control.Hangup()
				}
			}
		case signal := <-r.Signals:
			if number, ok := signal.(syscall.Signal); ok && !started.IsZero() {
				r.signal(number)
			} else if ok {
				r.result.ExitCode = 128 + int(number)
				terminate()
			}
		case <-deadline:
			r.result.TimedOut, r.result.Duration = true, r.Timeout
			terminate()
		case <-cancelled:
			cancelled = nil
			terminate()
		case <-overdue:
			r.control.Hangup()
		}
	}
}

func (r *run) signal(number syscall.Signal) {
	_ = r.control.Send(stage.Message{Kind: stage.Signal, Number: int(number)})
}

func (r *run) handle(ctx context.Context, m stage.Message, streams *streams) error {
	switch m.Kind {
	case stage.Listener:
		file := os.NewFile(uintptr(m.FD), "listener")
		defer file.Close()
		listener, err := net.FileListener(file)
		if err != nil {
			return err
		}
		go r.servers[m.Number](ctx, listener)
	case stage.Notifier:
		r.broker.Start(m.FD)
	case stage.Master:
		return streams.terminal.attach(m.FD)
	case stage.Stopped:
		if streams.terminal != nil {
			streams.terminal.suspend()
			r.signal(unix.SIGCONT)
		}
	case stage.ProgramFailed:
		return &ProgramError{r.Args[0], unix.Errno(m.Number)}
	case stage.ServiceFailed:
		reason, log, _ := strings.Cut(m.Text, "\n")
		return &ServiceError{r.Services[m.Number].Name, reason, log}
	case stage.SetupFailed:
		return r.setupError(m.Text, unix.Errno(m.Number))
	default:
		return fmt.Errorf("unexpected message %d from the sandbox", m.Kind)
	}
	return nil
}

func (r *run) setupError(cause string, errno unix.Errno) error {
	cause, _, _ = strings.Cut(cause, "\n")
	switch {
	case strings.Contains(cause, ": overlay: "):
		return &SetupError{cause, "set TASKR_HOME to a directory on ext4, xfs, btrfs or tmpfs, or remove `caches` from the settings"}
	// AppArmor and container runtimes let the namespace be made and then deny its use.
	case r.spec.Namespaces && (errno == unix.EPERM || errno == unix.EACCES):
		return r.policy.namespaceError(cause)
	}
	return &SetupError{cause, "run `taskr doctor` to see which layer is missing"}
}
