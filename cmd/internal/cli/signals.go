package cli

import (
	"context"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// interruptible passes a signal to the command that is listening for one, and
// otherwise ends the context. A signal after that ends the process, which loses nothing.
func (a *app) interruptible(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	signals := make(chan os.Signal, 4)
	// With SIGPIPE caught, a closed pipe is a failed write, and the task is still settled.
	signal.Notify(signals, unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGPIPE)
	go func() {
		for received := range signals {
			if received == unix.SIGPIPE {
				continue
			}
			select {
			case a.relay <- received:
			case <-time.After(50 * time.Millisecond):
				cancel()
				signal.Reset(unix.SIGINT, unix.SIGTERM, unix.SIGQUIT)
			}
		}
	}()
	return ctx
}
