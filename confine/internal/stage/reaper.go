package stage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// reaperMain starts the runner, and kills whatever is left once the runner or
// the host has ended. Last it removes the run's temporary directory.
//
// The reaper is outside the Landlock domain, so nothing confined can signal it.
// As a subreaper it becomes the parent of every orphan in the sandbox.
func reaperMain(tempDir string) error {
	defer RemoveAll(tempDir) //nolint:errcheck // nobody is left to tell
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	pidfd := -1
	attr := &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{0, 1, 2, controlFD, specFD, hostStatFD},
		Sys:   &syscall.SysProcAttr{Setsid: true, PidFD: &pidfd},
	}
	args := []string{RunnerName, strconv.Itoa(os.Getpid())}
	if _, err := syscall.ForkExec("/proc/self/exe", args, attr); err != nil {
		return fmt.Errorf("start the runner: %w", err)
	}
	awaitRunnerOrHangup(pidfd)
	killDescendants()
	return nil
}

// awaitRunnerOrHangup returns when the runner exits or the host hangs up.
// Meanwhile it reaps orphans, so that they do not pile up as zombies.
func awaitRunnerOrHangup(runnerPidfd int) {
	const reapEveryMillis = 200
	watched := []unix.PollFd{
		{Fd: int32(runnerPidfd), Events: unix.POLLIN},
		{Fd: controlFD, Events: unix.POLLRDHUP},
	}
	for {
		ready, err := unix.Poll(watched, reapEveryMillis)
		if err == nil && ready > 0 {
			return
		}
		reapEnded()
	}
}

// killDescendants kills one generation after another: the children of a killed
// process become the reaper's own.
func killDescendants() {
	for {
		childrenRemain := reapEnded()
		if !childrenRemain {
			return
		}
		killed := killChildren()
		if killed > 0 {
			_, _ = unix.Wait4(-1, nil, 0, nil) // sleep until one of them has ended
		}
	}
}

// reapEnded reaps the children that have ended.
func reapEnded() (childrenRemain bool) {
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG, nil)
		if pid <= 0 {
			return !errors.Is(err, unix.ECHILD)
		}
	}
}

// killChildren kills each child and the process group that it leads. This is
// safe from pid reuse, since a child keeps its id until it is reaped.
func killChildren() (killed int) {
	for _, pid := range childrenByParent()[os.Getpid()] {
		_ = unix.Kill(-pid, unix.SIGKILL)
		_ = unix.Kill(pid, unix.SIGKILL)
		killed++
	}
	return killed
}

// RemoveAll removes a tree even if it holds read-only directories, as Go's
// module cache does. Nothing may be writing to the tree any more.
func RemoveAll(path string) error {
	if err := os.RemoveAll(path); err == nil {
		return nil
	}
	// Whatever fails here makes the second attempt fail, which reports it.
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
