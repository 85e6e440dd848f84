package confine

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/internal/broker"
	"github.com/taskr-dev/taskr/confine/internal/cgroup"
	"github.com/taskr-dev/taskr/confine/internal/compat"
	"github.com/taskr-dev/taskr/confine/internal/proxy"
	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// ownExecutable is the only program that this package starts on the host.
const ownExecutable = "/proc/self/exe"

// A run is the host's side of one command. The other side is package stage.
type run struct {
	sandbox *Sandbox
	policy  *Policy // the sandbox's
	layout  *Layout // the sandbox's
	home    privateHome
	command Command
	limits  Limits      // the policy's, lowered by the command's
	cgroup  *cgroup.Run // nil until a run with limits has started

	// What prepare builds.
	spec         stage.Spec
	env          environment
	placeholders placeholders
	runDir       string // relative to the home; removed when the run ends
	cleanups     []func()

	// ports are the loopback ports that are in use for the sandbox. Under isolation
	// Full they are not given out again; under Landlock the broker allows them.
	ports []int
	// servers wait, by port, for the listeners that the runner opens under isolation Full.
	servers map[int]server
	broker  *broker.Broker // under isolation Landlock only
	network proxy.Network  // the way out
	proxy   compat.Proxy   // the way to the general proxy
	runner  runnerDialer   // the way in, under isolation Full
	denials denialLog
	model   compat.ModelWatcher
}

// Run executes a command and returns once every process of it has ended.
// A command's failure is not an error. If ctx ends, so does the command, and
// the error is the context's. While this process is suspended, so is the sandbox.
func (s *Sandbox) Run(ctx context.Context, c Command) (Result, error) {
	if len(c.Args) == 0 {
		return Result{}, &ProgramError{Err: unix.ENOENT}
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	if s.lacksDir(c.Dir) {
		return Result{}, &ProgramError{Name: c.Args[0], Err: unix.ENOENT, Dir: c.Dir}
	}
	r := &run{
		sandbox: s,
		policy:  s.policy,
		layout:  &s.layout,
		home:    privateHome{onHost: s.layout.Overlays.Path(s.layout.Home), inside: s.layout.homeDir()},
		command: c,
		limits:  s.policy.limitsFor(c),
		servers: map[int]server{},
	}
	defer r.cleanUp()

	// The network outlives ctx, since a command that is told to end may have something to finish.
	networkCtx, stopNetwork := context.WithCancel(context.WithoutCancel(ctx))
	defer stopNetwork()
	commandCtx, stopCommand := context.WithCancel(ctx)
	defer stopCommand()
	if c.Headless {
		r.model.GiveUp = stopCommand
	}

	if err := r.prepare(networkCtx); err != nil {
		return Result{}, err
	}
	result, err := r.execute(commandCtx, networkCtx)
	result.Denials = r.denials.list()
	result.ModelRefusal, result.ModelError = r.model.Finish()
	result.GaveUp = commandCtx.Err() != nil && ctx.Err() == nil
	return result, errors.Join(err, ctx.Err())
}

// execute starts the prepared sandbox. It returns when all of its processes
// have ended and all of their output has been copied.
func (r *run) execute(commandCtx, networkCtx context.Context) (Result, error) {
	if r.broker != nil {
		defer r.broker.Close()
	}
	streams, err := openStreams(r.command)
	if err != nil {
		return Result{}, err
	}
	defer streams.close()
	if streams.pty != nil {
		r.spec.Terminal = new(streams.pty.winsize())
	}

	pid, control, err := r.start(networkCtx, streams)
	streams.closeGuestEnds()
	if err != nil {
		return Result{}, err
	}
	s := &supervisor{run: r, pid: pid, control: control, streams: streams, terminal: streams.terminal}
	result, err := s.supervise(commandCtx, networkCtx)
	control.Hangup()
	result.CPUTime = awaitExit(pid)
	if r.cgroup != nil {
		result.Overrun = r.overrun()
		result.PeakMemory = r.cgroup.PeakMemory()
		result.CPUTime = r.cgroup.CPUTime()
	}
	return result, err
}

// start creates the sandbox's first process, and returns the channel to it.
func (r *run) start(networkCtx context.Context, streams *streams) (pid int, control stage.Channel, err error) {
	mounts, err := r.inheritOverlays()
	if err != nil {
		return 0, 0, err
	}
	spec, err := r.spec.File()
	if err != nil {
		return 0, 0, err
	}
	defer spec.Close()

	ownStat, err := os.Open("/proc/self/stat")
	if err != nil {
		return 0, 0, &SetupError{Cause: err.Error(), Remedy: "check that /proc is mounted"}
	}
	defer ownStat.Close()

	control, guestControl, err := stage.Pair()
	if err != nil {
		return 0, 0, err
	}
	defer guestControl.Close()
	r.onCleanUp(control.Close)

	dial, guestDial, err := stage.Pair()
	if err != nil {
		return 0, 0, err
	}
	defer guestDial.Close()
	r.runner.open(dial)
	r.onCleanUp(r.runner.close)

	if err := r.publishPorts(networkCtx); err != nil {
		return 0, 0, err
	}
	// Package stage expects the descriptors in this order.
	files := append(streams.guestFDs(), uintptr(guestControl), spec.Fd(), ownStat.Fd(), uintptr(guestDial))
	files = append(files, mounts...)
	if r.spec.Namespaces {
		pid, err = r.startRunner(files)
	} else {
		pid, err = r.startReaper(files)
	}
	return pid, control, err
}

// stageAttr describes a first process that inherits nothing but the given descriptors.
func stageAttr(files []uintptr) *syscall.ProcAttr {
	return &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{"GOMAXPROCS=2"},
		Files: files,
		Sys:   &syscall.SysProcAttr{Setsid: true},
	}
}

// inUserNamespace gives a process user and mount namespaces in which it keeps the user's ids and can mount.
func inUserNamespace(attr *syscall.SysProcAttr) {
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE}
}

// startRunner starts the runner as pid 1 of new namespaces. It has the
// capabilities to build the sandbox until it drops them.
func (r *run) startRunner(files []uintptr) (pid int, err error) {
	attr := stageAttr(files)
	inUserNamespace(attr.Sys)
	attr.Sys.Cloneflags |= unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC
	attr.Sys.AmbientCaps = append(attr.Sys.AmbientCaps, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE)
	pid, err = syscall.ForkExec(ownPath(), []string{stage.RunnerName}, attr)
	if err != nil {
		return 0, r.policy.namespaceError(err.Error())
	}
	return pid, nil
}

// ownPath names this program so that a new mount namespace finds it on a mount of its own, which the
// runner can close. Through ownExecutable it would lie on the host's. That remains once its file is deleted.
func ownPath() string {
	path, err := os.Readlink(ownExecutable)
	if err != nil {
		return ownExecutable
	}
	running, runningErr := os.Stat(ownExecutable)
	named, namedErr := os.Stat(path)
	if runningErr != nil || namedErr != nil || !os.SameFile(running, named) {
		return ownExecutable
	}
	return path
}

// startReaper starts the reaper, which starts the runner.
func (r *run) startReaper(files []uintptr) (pid int, err error) {
	pid, err = syscall.ForkExec(ownExecutable, []string{stage.ReaperName, r.spec.Temp}, stageAttr(files))
	if err != nil {
		return 0, &SetupError{
			Cause:  "start the reaper: " + err.Error(),
			Remedy: "check that /proc is mounted and the process limit is not reached",
		}
	}
	return pid, nil
}

// awaitExit returns the CPU time of a child and of the descendants that it has waited for.
func awaitExit(pid int) time.Duration {
	for {
		var usage unix.Rusage
		_, err := unix.Wait4(pid, nil, 0, &usage)
		if !errors.Is(err, unix.EINTR) {
			return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
	}
}

// onCleanUp has a function called when the run ends. As with defer, the last comes first.
func (r *run) onCleanUp(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *run) cleanUp() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

// newSecret returns a random word that is safe in a path, a URL and a header.
func newSecret() string { return strings.ToLower(rand.Text()) }

// lacksDir reports whether a command's directory is certain to be missing. Inside,
// that could not be told from a missing program. It follows no link to the outside.
func (s *Sandbox) lacksDir(dir string) bool {
	if dir == "" {
		return false
	}
	root, err := os.OpenRoot(s.layout.Overlays.Path(s.layout.Dir))
	if err != nil {
		return false
	}
	defer root.Close()
	info, err := root.Stat(dir)
	if err != nil {
		return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)
	}
	return !info.IsDir()
}
