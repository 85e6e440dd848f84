package task

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// stoppable returns a context that ends when somebody writes to the task's
// FIFO. Unlike a process id, that can never reach the wrong process.
func (t *handle) stoppable(ctx context.Context) (context.Context, func(), error) {
	if err := unix.Mkfifo(t.path+"/stop", 0o600); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, nil, err
	}
	fifo, err := os.OpenFile(t.path+"/stop", os.O_RDWR, 0)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = fifo.Read(make([]byte, 1))
		cancel()
	}()
	return ctx, func() { fifo.Close() }, nil
}

// Stop ends a task's run and waits for it. Its files are kept.
func (p *Project) Stop(ctx context.Context, name string) (Status, error) {
	for {
		status, err := p.Show(name)
		if err != nil || status.State != Running {
			return status, err
		}
		// A run that is still writing its worktree does not listen yet.
		if fifo, err := os.OpenFile(p.taskDir(name)+"/stop", os.O_WRONLY|unix.O_NONBLOCK, 0); err == nil {
			_, _ = fifo.WriteString("\n")
			fifo.Close()
		}
		if err := pause(ctx, 50*time.Millisecond); err != nil {
			return status, err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
