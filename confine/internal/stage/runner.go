package stage

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

const control = Channel(controlFD)

// Package initialisation runs on a locked thread, which is the one that restricts itself.
func init() {
	if len(os.Args) == 0 {
		return
	}
	var err error
	switch os.Args[0] {
	case RunnerName:
		err = run()
	case ReaperName:
		err = reap()
	default:
		return
	}
	if err != nil {
		var errno unix.Errno
		errors.As(err, &errno)
		_ = control.Send(Message{Kind: SetupFailed, Number: int(errno), Text: err.Error()})
	}
	syscall.Exit(0)
}

type runner struct {
	*Spec
	stdio   []uintptr
	command atomic.Int64 // its pid, once started
}

func run() error {
	spec, err := readSpec()
	if err != nil {
		return err
	}
	r := &runner{Spec: spec, stdio: []uintptr{0, 1, 2}}
	if err := unix.CloseRange(controlFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close inherited descriptors: %w", err)
	}
	go r.obey()
	if r.Namespaces {
		if err := errors.Join(r.buildRoot(), r.openNetwork()); err != nil {
			return err
		}
	}
	if r.Terminal != nil {
		if err := r.openTerminal(); err != nil {
			return fmt.Errorf("open a terminal: %w", err)
		}
	}
	if err := r.restrict(); err != nil {
		return err
	}
	if failure := r.startServices(); failure != nil {
		return control.Send(*failure)
	}
	return r.supervise()
}

// obey passes the host's signals on, and ends the sandbox when the host is gone.
func (r *runner) obey() {
	// A `kill 1` or `kill $PPID` from inside must not take the command's status with it.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	for {
		m, err := control.Receive()
		if err != nil {
			syscall.Exit(0)
		}
		if pid := int(r.command.Load()); pid != 0 {
			_ = unix.Kill(-pid, unix.Signal(m.Number))
		}
	}
}

func (r *runner) supervise() error {
	pid, err := r.spawn(r.Args, r.Env, r.stdio, r.Terminal != nil)
	if err != nil {
		var errno unix.Errno
		errors.As(err, &errno)
		return control.Send(Message{Kind: ProgramFailed, Number: int(errno)})
	}
	r.command.Store(int64(pid))
	if err := control.Send(Message{Kind: Started}); err != nil {
		return err
	}
	for {
		var status unix.WaitStatus
		child, err := unix.Wait4(-1, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR) || err == nil && child != pid:
		case err != nil:
			return err
		case status.Stopped():
			_ = control.Send(Message{Kind: Stopped})
		case status.Signaled():
			return control.Send(Message{Kind: Exited, Number: 128 + int(status.Signal())})
		default:
			return control.Send(Message{Kind: Exited, Number: status.ExitStatus()})
		}
	}
}

// spawn starts a process group. It must be called on the restricted thread.
func (r *runner) spawn(args, env []string, stdio []uintptr, foreground bool) (int, error) {
	program, err := LookPath(args[0], env)
	if err != nil {
		return 0, err
	}
	attr := &syscall.ProcAttr{
		Dir: r.Dir, Env: env, Files: stdio,
		Sys: &syscall.SysProcAttr{Setpgid: true, Foreground: foreground, Ctty: int(stdio[0])},
	}
	pid, err := syscall.ForkExec(program, args, attr)
	if errors.Is(err, unix.ENOEXEC) { // a script without a #! line, as execvp runs it
		return syscall.ForkExec("/bin/sh", append([]string{"sh", program}, args[1:]...), attr)
	}
	return pid, err
}

// openTerminal makes the runner the session leader of a new pty. The command
// is then a job below it, which is what lets Ctrl-Z stop it.
func (r *runner) openTerminal() error {
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return err
	}
	slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		return errno
	}
	err = errors.Join(unix.IoctlSetWinsize(master, unix.TIOCSWINSZ, r.Terminal), unix.IoctlSetInt(int(slave), unix.TIOCSCTTY, 0))
	if err != nil {
		return err
	}
	r.stdio = []uintptr{slave, slave, slave}
	r.Rules = append(r.Rules, Rule{fmt.Sprint("/proc/self/fd/", slave), Device})
	return control.Send(Message{Kind: Master, FD: master})
}
