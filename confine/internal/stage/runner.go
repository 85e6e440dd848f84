package stage

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// control is the runner's and the reaper's end of the channel to the host.
const control = Channel(controlFD)

// init takes the process over if it was started under one of this package's names.
// Package initialisation runs on a locked thread, so the thread that restricts
// itself is also the one that starts the command.
func init() {
	if len(os.Args) == 0 {
		return
	}
	var err error
	switch os.Args[0] {
	case RunnerName:
		err = runnerMain()
	case ReaperName:
		err = reaperMain(os.Args[1])
	case MounterName:
		err = mounterMain()
	case SweeperName:
		err = sweeperMain(os.Args[1])
	case KeeperName:
		keeperMain()
	default:
		return
	}
	if err != nil {
		_ = control.Send(Message{Kind: SetupFailed, Number: errnoOf(err), Text: err.Error()})
	}
	syscall.Exit(0)
}

// errnoOf returns the errno that err wraps, or 0.
func errnoOf(err error) int {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return int(errno)
	}
	return 0
}

// FDPath returns the path under which this process can open one of its descriptors again.
func FDPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// A runner builds one sandbox and runs the services and the command in it.
type runner struct {
	spec   *Spec
	pauser *pauser
	stdio  []uintptr // the command's stdin, stdout and stderr
	// limited is closed once the host has put this process into the run's cgroup.
	limited chan struct{}

	// starting is held while the command is started, so that a signal comes either before or after that.
	starting   sync.Mutex
	commandPID int // 0 until the command has started
}

// runnerMain is the whole life of the runner. No program is started until
// every restriction is in force.
func runnerMain() error {
	spec, err := readSpec()
	if err != nil {
		return err
	}
	root, err := rootProcess(spec)
	if err != nil {
		return err
	}
	r := &runner{spec: spec, pauser: &pauser{root: root, created: time.Now()}, stdio: []uintptr{0, 1, 2}, limited: make(chan struct{})}
	if err := unix.CloseRange(controlFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close inherited descriptors: %w", err)
	}
	go r.obeyHost()
	shareNicenessWithSession()
	// A move between cgroups makes the kernel wait, so the sandbox is built meanwhile.
	if spec.Limited {
		if err := control.Send(Message{Kind: Unlimited, Number: os.Getpid()}); err != nil {
			return err
		}
	}
	if spec.Namespaces {
		if err := buildRoot(spec.Inherited, spec.Mounts); err != nil {
			return err
		}
		if err := openNetwork(spec.Listen); err != nil {
			return err
		}
	}
	if spec.Terminal != nil {
		if err := r.openTerminal(); err != nil {
			return fmt.Errorf("open a terminal: %w", err)
		}
	}
	if spec.Limited {
		<-r.limited
	}
	if err := restrict(spec); err != nil {
		return err
	}
	go r.pauser.followHost()
	for i, service := range spec.Services {
		logTail, err := r.startService(service)
		if err != nil {
			return control.Send(Message{Kind: ServiceFailed, Number: i, Text: err.Error() + "\n" + logTail})
		}
	}
	return r.runCommand()
}

// rootProcess returns the process from which all in the sandbox descend. A reaper gives its id as the argument.
func rootProcess(spec *Spec) (pid int, err error) {
	if spec.Namespaces {
		return os.Getpid(), nil
	}
	pid, err = strconv.Atoi(os.Args[len(os.Args)-1])
	if err != nil {
		return 0, fmt.Errorf("read the reaper's id: %w", err)
	}
	return pid, nil
}

// obeyHost takes the host's messages, and passes its signals on to the command.
// When the host hangs up it exits, which ends the sandbox.
func (r *runner) obeyHost() {
	// Catch and drop these, so that a `kill 1` or `kill $PPID` from inside does
	// not end the runner before it has reported the command's status.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	for {
		message, err := control.Receive()
		if err != nil {
			syscall.Exit(0)
		}
		if message.Kind == Limited {
			close(r.limited)
		} else {
			r.deliver(unix.Signal(message.Number))
		}
	}
}

// deliver signals the command. If that has not started, the run ends with the status that the signal would have caused.
func (r *runner) deliver(number unix.Signal) {
	r.starting.Lock()
	defer r.starting.Unlock()
	if r.commandPID == 0 {
		_ = control.Send(Message{Kind: Exited, Number: SignalStatus(number)}) // the host may have hung up
		syscall.Exit(0)
	}
	r.pauser.signal(r.commandPID, number)
}

// runCommand starts the command and reports on it until it has ended.
func (r *runner) runCommand() error {
	r.starting.Lock()
	pid, err := r.spawn(process{
		args:       r.spec.Args,
		env:        r.spec.Env,
		stdio:      r.stdio,
		foreground: r.spec.Terminal != nil,
	})
	r.commandPID = pid
	r.starting.Unlock()
	if err != nil {
		return control.Send(Message{Kind: ProgramFailed, Number: errnoOf(err)})
	}
	if err := control.Send(Message{Kind: Started}); err != nil {
		return err
	}
	for {
		var status unix.WaitStatus
		child, err := unix.Wait4(-1, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return fmt.Errorf("wait for the command: %w", err)
		case child != pid:
			continue // a service or an orphan
		case status.Stopped():
			if r.pauser.stoppedItself(pid) {
				_ = control.Send(Message{Kind: Stopped})
			}
		case status.Signaled():
			return r.reportExit(SignalStatus(status.Signal()))
		default:
			return r.reportExit(status.ExitStatus())
		}
	}
}

// reportExit also explains the status of a program that the filter has killed, which a shell passes on.
func (r *runner) reportExit(status int) error {
	if status == SignalStatus(unix.SIGSYS) {
		const message = "taskr: the sandbox killed a program for a 32-bit system call (SIGSYS); use a 64-bit build of it\n"
		_, _ = unix.Write(int(r.stdio[2]), []byte(message)) // the status says as much
	}
	return control.Send(Message{Kind: Exited, Number: status})
}

// SignalStatus returns the status that a shell gives a command that a signal ended.
func SignalStatus(number unix.Signal) int { return 128 + int(number) }

// A process is a program for the runner to start.
type process struct {
	args       []string
	env        []string
	stdio      []uintptr
	foreground bool // make it the foreground job of the terminal that is its stdin
}

// spawn starts a process in a group of its own. It must be called on the restricted thread.
func (r *runner) spawn(p process) (pid int, err error) {
	program, err := LookPath(p.args[0], p.env)
	if err != nil {
		return 0, err
	}
	// Nothing starts during a pause. Nor may one begin now: a child that is
	// stopped before it has executed would block the runner.
	r.pauser.mu.Lock()
	defer r.pauser.mu.Unlock()
	attr := &syscall.ProcAttr{
		Dir:   r.spec.Dir,
		Env:   p.env,
		Files: p.stdio,
		Sys:   &syscall.SysProcAttr{Setpgid: true, Foreground: p.foreground, Ctty: int(p.stdio[0])},
	}
	pid, err = syscall.ForkExec(program, p.args, attr)
	if errors.Is(err, unix.ENOEXEC) {
		// Run a script without a #! line in the shell, as execvp does.
		shellArgs := append([]string{"sh", program}, p.args[1:]...)
		return syscall.ForkExec("/bin/sh", shellArgs, attr)
	}
	return pid, err
}

// openTerminal makes the runner the session leader of a new pty, and sends the
// host its master. The command is then a job below the runner, which is what
// lets Ctrl-Z stop it.
func (r *runner) openTerminal() error {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/ptmx", flags, 0)
	if err != nil {
		return fmt.Errorf("open /dev/ptmx: %w", err)
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return fmt.Errorf("unlock the pty: %w", err)
	}
	slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return fmt.Errorf("open the pty's slave: %w", errno)
	}
	if err := unix.IoctlSetWinsize(master, unix.TIOCSWINSZ, r.spec.Terminal); err != nil {
		return fmt.Errorf("set the pty's size: %w", err)
	}
	if err := unix.IoctlSetInt(int(slave), unix.TIOCSCTTY, 0); err != nil {
		return fmt.Errorf("make the pty the controlling terminal: %w", err)
	}
	r.stdio = []uintptr{slave, slave, slave}
	r.spec.Rules = append(r.spec.Rules, Rule{Path: FDPath(int(slave)), Access: Device})
	return control.Send(Message{Kind: Master, FD: master})
}
