package stage

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// reap starts the runner and outlives it. It is outside the Landlock domain,
// so nothing confined can signal it, and every orphan becomes its child.
// Its one argument is the run's temporary directory.
func reap() error {
	defer RemoveAll(os.Args[1]) //nolint:errcheck // nobody is left to tell
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	pidfd := -1
	_, err := syscall.ForkExec("/proc/self/exe", []string{RunnerName}, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{0, 1, 2, controlFD, specFD},
		Sys: &syscall.SysProcAttr{Setsid: true, PidFD: &pidfd},
	})
	if err != nil {
		return err
	}
	watched := []unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}, {Fd: controlFD, Events: unix.POLLRDHUP}}
	for {
		const sweepMillis = 200
		if n, _ := unix.Poll(watched, sweepMillis); n > 0 {
			break
		}
		collect()
	}
	for collect() {
		if killChildren() {
			_, _ = unix.Wait4(-1, nil, 0, nil)
		}
	}
	return nil
}

// collect reaps the children that have ended, and reports whether any remain.
func collect() bool {
	for {
		if pid, err := unix.Wait4(-1, nil, unix.WNOHANG, nil); pid <= 0 {
			return !errors.Is(err, unix.ECHILD)
		}
	}
}

// killChildren is safe from pid reuse, since a child keeps its id until it is reaped.
func killChildren() (found bool) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && Parent(pid) == os.Getpid() {
			_ = unix.Kill(-pid, unix.SIGKILL)
			_ = unix.Kill(pid, unix.SIGKILL)
			found = true
		}
	}
	return found
}

// Parent returns the parent of a process or thread, or 0.
func Parent(pid int) int {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(string(fields[1]))
	return parent
}

// RemoveAll removes a tree that nothing writes any more, whatever its modes.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
