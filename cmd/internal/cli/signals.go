package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// handleSignals decides what Ctrl-C and its kin do, and returns the context for the command.
//
// If a confined command of exec, shell or run is listening on forward, it gets
// the signal. Otherwise the context is cancelled, so that taskr stops in good
// order. A further signal then kills taskr at once, which loses no work either.
//
// Ctrl-Z needs no handler: package confine pauses a sandbox while taskr is stopped.
func handleSignals(ctx context.Context, forward chan<- os.Signal) context.Context {
	const waitForListener = 50 * time.Millisecond

	ctx, cancel := context.WithCancel(ctx)
	received := make(chan os.Signal, 4)
	for _, sig := range []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGPIPE} {
		// What the caller has set to be ignored stays so: SIGHUP by nohup, SIGINT by a script's `&`.
		if !signal.Ignored(sig) {
			signal.Notify(received, sig)
		}
	}
	go func() {
		for sig := range received {
			// SIGPIPE is caught only so that a closed stdout is a failed write, and
			// taskr lives to take the task's snapshot.
			if sig == unix.SIGPIPE {
				continue
			}
			select {
			case forward <- sig:
			case <-time.After(waitForListener):
				cancel()
				signal.Reset(unix.SIGINT, unix.SIGTERM, unix.SIGQUIT)
			}
		}
	}()
	return ctx
}

// An interruptibleReader gives up when its context ends, so that one Ctrl-C ends a wait for input.
type interruptibleReader struct {
	ctx  context.Context
	from io.Reader
}

func (r interruptibleReader) Read(p []byte) (int, error) {
	var n int
	var err error
	buffer := make([]byte, len(p)) // a read that was given up must not write to p
	done := make(chan struct{})
	go func() {
		defer close(done)
		n, err = r.from.Read(buffer)
	}()
	select {
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	case <-done:
		return copy(p, buffer[:n]), err
	}
}
