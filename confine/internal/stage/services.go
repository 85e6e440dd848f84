package stage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// servicePatience is how long a service may take before the command's stderr says what it waits for.
const servicePatience = 2 * time.Second

// startService starts a service and waits until it is ready. If it never is,
// startService also returns the end of its log.
func (r *runner) startService(s Service) (logTail string, err error) {
	if err := os.Mkdir(s.DataDir, 0o700); err != nil {
		return "", fmt.Errorf("create its data directory: %w", err)
	}
	log, err := os.OpenFile(s.DataDir+".log", os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return "", fmt.Errorf("create its log: %w", err)
	}
	defer log.Close()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return "", fmt.Errorf("open its input: %w", err)
	}
	defer null.Close()

	pid, err := r.spawn(process{args: s.Args, env: s.Env, stdio: []uintptr{null.Fd(), log.Fd(), log.Fd()}})
	if err != nil {
		return "", fmt.Errorf("cannot run %s: %w", s.Args[0], err)
	}
	if err := r.awaitReady(s, pid, null.Fd()); err != nil {
		return tail(log), err
	}
	return "", nil
}

// tail returns as much of the end of a log as can be read.
func tail(log *os.File) string {
	const keep = 4 << 10
	size, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return ""
	}
	text, _ := io.ReadAll(io.NewSectionReader(log, max(0, size-keep), keep)) // a part is better than none
	return string(text)
}

// awaitReady repeats the readiness command until it succeeds. A service that
// exits with 0 may have left a daemon behind, so only its failure ends the wait.
func (r *runner) awaitReady(s Service, servicePID int, null uintptr) error {
	if len(s.Ready) == 0 {
		return nil
	}
	probe := process{args: s.Ready, env: s.Env, stdio: []uintptr{null, null, null}}
	probePID := 0 // while no probe is running
	explained := false
	start := r.pauser.runningTime()
	for waited := time.Duration(0); waited < s.Timeout; waited = r.pauser.runningTime() - start {
		if waited > servicePatience && !explained {
			_, _ = unix.Write(int(r.stdio[2]), fmt.Appendf(nil, "taskr: waiting for the service %s to be ready\n", s.Name))
			explained = true
		}
		if probePID == 0 {
			pid, err := r.spawn(probe)
			if err != nil {
				return fmt.Errorf("cannot run %s: %w", s.Ready[0], err)
			}
			probePID = pid
		}
		var status unix.WaitStatus
		child, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		switch {
		case err != nil || child == 0: // nothing has ended yet
			time.Sleep(2 * time.Millisecond)
		case child == servicePID && status.ExitStatus() != 0:
			return errors.New("it ended before it was ready")
		case child == probePID && status.ExitStatus() == 0:
			return nil
		case child == probePID:
			probePID = 0
			time.Sleep(probeInterval(waited))
		}
	}
	return fmt.Errorf("it was not ready within %s", s.Timeout)
}

// probeInterval grows with the wait, so that a quick service is noticed at once
// and a slow one is not flooded with probes.
func probeInterval(waited time.Duration) time.Duration {
	return min(10*time.Millisecond+waited/20, 250*time.Millisecond)
}
