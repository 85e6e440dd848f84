package stage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// startServices starts the services in order, each once the one before is ready.
func (r *runner) startServices() *Message {
	for i, service := range r.Services {
		if log, err := r.startService(service); err != nil {
			return &Message{Kind: ServiceFailed, Number: i, Text: err.Error() + "\n" + log}
		}
	}
	return nil
}

func (r *runner) startService(s Service) (tail string, err error) {
	if err := os.Mkdir(s.Data, 0o700); err != nil {
		return "", err
	}
	log, err := os.OpenFile(s.Data+".log", os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return "", err
	}
	defer log.Close()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer null.Close()
	pid, err := r.spawn(s.Args, s.Env, []uintptr{null.Fd(), log.Fd(), log.Fd()}, false)
	if err != nil {
		return "", fmt.Errorf("cannot run %s: %w", s.Args[0], err)
	}
	if err = r.awaitReady(s, pid, null.Fd()); err == nil {
		return "", nil
	}
	const keep = 4 << 10
	size, _ := log.Seek(0, io.SeekEnd)
	text, _ := io.ReadAll(io.NewSectionReader(log, max(0, size-keep), keep))
	return string(text), err
}

// awaitReady repeats the readiness command until it succeeds. A service that
// exits with 0 may have left a daemon behind, so only a failure ends the wait.
func (r *runner) awaitReady(s Service, service int, null uintptr) error {
	if len(s.Ready) == 0 {
		return nil
	}
	probe, start := 0, time.Now()
	for time.Since(start) < s.Timeout {
		if probe == 0 {
			var err error
			if probe, err = r.spawn(s.Ready, s.Env, []uintptr{null, null, null}, false); err != nil {
				return fmt.Errorf("cannot run %s: %w", s.Ready[0], err)
			}
		}
		var status unix.WaitStatus
		switch child, _ := unix.Wait4(-1, &status, unix.WNOHANG, nil); {
		case child == service && status.ExitStatus() != 0:
			return errors.New("it ended before it was ready")
		case child == probe && status.ExitStatus() == 0:
			return nil
		case child == probe:
			probe = 0
			time.Sleep(min(10*time.Millisecond+time.Since(start)/20, 250*time.Millisecond))
		case child <= 0:
			time.Sleep(2 * time.Millisecond)
		}
	}
	return fmt.Errorf("it was not ready within %s", s.Timeout)
}
