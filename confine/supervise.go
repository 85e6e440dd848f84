package confine

import (
	"context"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// gracePeriod is how long a command has between SIGTERM and the end of its sandbox.
const gracePeriod = 2 * time.Second

// never is a time that no clock reaches.
const never = time.Duration(math.MaxInt64)

// A supervisor follows the runner's reports, and ends the command when it must.
// Hanging up on the runner kills everything in the sandbox.
type supervisor struct {
	run      *run
	pid      int // the sandbox's first process
	runner   int // the runner, once it is in a cgroup
	control  stage.Channel
	streams  *streams
	terminal *terminal // the user's, if the command has it

	// The times below are read from clock.
	clock     stopwatch
	started   bool
	startedAt time.Duration
	timeoutAt time.Duration // when the command's time is up
	hangUpAt  time.Duration // when it has had its chance to end by itself

	// What to return if the runner were to end now.
	result Result
	err    error
}

// supervise returns once the runner has ended.
func (s *supervisor) supervise(commandCtx, networkCtx context.Context) (Result, error) {
	s.err = &SetupError{Cause: "the sandbox ended while it was being built", Remedy: "run `taskr doctor`"}
	reports := receiveAll(s.control)
	cancelled := commandCtx.Done()
	s.clock = stopwatch{lastRead: time.Now()}
	s.timeoutAt = never
	s.hangUpAt = never
	for {
		select {
		case report, open := <-reports:
			if !open {
				return s.result, s.err
			}
			if err := s.handleReport(networkCtx, report); err != nil {
				s.err = err
				s.control.Hangup()
			}
		case signal := <-s.run.command.Signals:
			s.forwardSignal(signal)
		case <-cancelled:
			cancelled = nil
			s.terminate()
		case <-time.After(min(tick, s.timeoutAt-s.clock.elapsed)):
		}
		s.keepTime()
		s.watchLimits()
	}
}

func (s *supervisor) watchLimits() {
	r := s.run
	if !s.started || r.cgroup == nil {
		return
	}
	r.cgroup.NoticeKills()
	// The kernel only refuses further processes to a run that is to end at that limit.
	if r.command.EndsAtLimit && r.limits.Processes > 0 && r.cgroup.HasHitProcesses() {
		s.control.Hangup()
	}
}

// limitRunner puts the runner into the run's cgroup, and lets it go on. Its id is the one that it gave.
func (s *supervisor) limitRunner(ctx context.Context, id int) error {
	if s.run.spec.Namespaces {
		id = s.pid
	}
	if err := s.run.limit(ctx, id); err != nil {
		return err
	}
	s.runner = id
	_ = s.control.Send(stage.Message{Kind: stage.Limited}) // if it has ended, it has said why
	return nil
}

// now reads the clock.
func (s *supervisor) now() time.Duration {
	wasSuspended := s.clock.advance(time.Now())
	if wasSuspended && s.terminal != nil {
		s.terminal.forget() // the user's shell has had it meanwhile
	}
	return s.clock.elapsed
}

// keepTime does what has become due.
func (s *supervisor) keepTime() {
	now := s.now()
	if now >= s.timeoutAt {
		s.timeoutAt = never
		s.result.TimedOut = true
		s.result.Duration = s.run.command.Timeout
		s.terminate()
	}
	if now >= s.hangUpAt {
		s.control.Hangup()
	}
	if s.terminal != nil {
		s.terminal.followForeground()
	}
}

// receiveAll delivers messages until the other end is gone.
func receiveAll(channel stage.Channel) <-chan stage.Message {
	messages := make(chan stage.Message)
	go func() {
		defer close(messages)
		for {
			message, err := channel.Receive()
			if err != nil {
				return
			}
			messages <- message
		}
	}()
	return messages
}

func (s *supervisor) handleReport(networkCtx context.Context, m stage.Message) error {
	r := s.run
	switch m.Kind {
	case stage.Listener:
		listener, err := listenerFromFD(m.FD)
		if err != nil {
			return fmt.Errorf("take over the sandbox's listener on port %d: %w", m.Number, err)
		}
		go r.servers[m.Number](networkCtx, listener)
	case stage.Unlimited:
		return s.limitRunner(networkCtx, m.Number)
	case stage.Notifier:
		r.broker.Start(m.FD, s.pid)
	case stage.Master:
		return s.streams.openPty(m.FD)
	case stage.Started:
		s.commandStarted()
	case stage.Stopped:
		if s.terminal != nil {
			s.terminal.suspend()
			s.keepTime()
		}
		// With no terminal of the user's, there is no shell to go back to.
		if s.streams.pty != nil {
			s.signal(unix.SIGCONT)
		}
	case stage.Exited:
		s.result.ExitCode = m.Number
		if !s.started { // a signal came first
			s.err = nil
			return nil
		}
		s.result.Duration = s.now() - s.startedAt
		s.timeoutAt = never
	case stage.ProgramFailed:
		return &ProgramError{Name: r.command.Args[0], Err: unix.Errno(m.Number)}
	case stage.ServiceFailed:
		reason, log, _ := strings.Cut(m.Text, "\n")
		return &ServiceError{Name: r.command.Services[m.Number].Name, Reason: reason, Log: log}
	case stage.SetupFailed:
		return r.policy.setupError(m.Text, unix.Errno(m.Number))
	default:
		return fmt.Errorf("unexpected message %d from the sandbox", m.Kind)
	}
	return nil
}

func listenerFromFD(fd int) (net.Listener, error) {
	file := os.NewFile(uintptr(fd), "listener")
	defer file.Close()
	return net.FileListener(file)
}

func (s *supervisor) commandStarted() {
	// The runner starts nothing more. It must not be killed for the command's memory, or lack a thread.
	if s.runner != 0 {
		_ = s.run.cgroup.Release(s.runner) // it may have ended already
	}
	s.started = true
	s.startedAt = s.now()
	s.err = nil
	// If the runner reports no exit, the command was killed along with it.
	s.result.ExitCode = stage.SignalStatus(unix.SIGKILL)
	if limit := s.run.command.Timeout; limit > 0 {
		s.timeoutAt = s.startedAt + min(limit, never-s.startedAt)
	}
}

// forwardSignal passes a signal on. Only the runner knows whether the command has started by now.
func (s *supervisor) forwardSignal(signal os.Signal) {
	if number, ok := signal.(syscall.Signal); ok {
		s.signal(number)
	}
}

// terminate asks the command to end. If it has not started, the sandbox ends
// at once, and that is no failure of its setup.
func (s *supervisor) terminate() {
	s.signal(unix.SIGTERM)
	if s.started {
		s.hangUpAt = s.now() + gracePeriod
		return
	}
	s.err = nil
	s.control.Hangup()
}

func (s *supervisor) signal(number syscall.Signal) {
	_ = s.control.Send(stage.Message{Kind: stage.Signal, Number: int(number)}) // the runner may have ended
}
