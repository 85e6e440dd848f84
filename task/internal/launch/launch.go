// Package launch runs a confined command, and finds out what the sandbox denied it if it fails.
package launch

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"sync"

	"github.com/taskr-dev/taskr/confine"
)

// tailSize is how much of a command's last output is searched for complaints.
const tailSize = 64 << 10

// Run runs a command. If that fails, the result's denials include the
// ungranted paths that its output complains of.
func Run(ctx context.Context, box *confine.Sandbox, command confine.Command) (confine.Result, error) {
	return Observed(ctx, box, command, io.Discard)
}

// Observed is [Run] that also copies both streams to an observer, which must be safe for concurrent use.
func Observed(ctx context.Context, box *confine.Sandbox, command confine.Command, observer io.Writer) (confine.Result, error) {
	var output tail
	// One writer for both streams must stay one, so that its lines keep their order.
	joined := sameWriter(command.Stdout, command.Stderr)
	command.Stdout = output.beside(command.Stdout, observer)
	command.Stderr = output.beside(command.Stderr, observer)
	if joined {
		command.Stderr = command.Stdout
	}
	result, err := box.Run(ctx, command)
	if result.ExitCode != 0 {
		result.Denials = append(result.Denials, box.Explain(output.String())...)
	}
	return result, err
}

// Logged is [Observed] in a new sandbox, for a command that writes to a log. It closes the log.
func Logged(ctx context.Context, policy *confine.Policy, layout confine.Layout, command confine.Command, log io.Closer, observer io.Writer) (confine.Result, error) {
	box, err := policy.Sandbox(layout)
	if err != nil {
		log.Close()
		return confine.Result{}, err
	}
	result, err := Observed(ctx, box, command, observer)
	closeErr := log.Close()
	if err == nil && closeErr != nil {
		return result, fmt.Errorf("write the log: %w", closeErr)
	}
	return result, err
}

// sameWriter is a == b, which would panic for a type that cannot be compared.
func sameWriter(a, b io.Writer) bool {
	if a != nil && !reflect.ValueOf(a).Comparable() {
		return false
	}
	return a == b
}

// tail keeps at least the last tailSize bytes that are written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

// beside returns a writer to w, which may be nil, to the observer and to the tail.
func (t *tail) beside(w, observer io.Writer) io.Writer {
	if w == nil {
		return io.MultiWriter(observer, t)
	}
	return io.MultiWriter(w, observer, t)
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	if len(t.text) > 2*tailSize {
		t.text = append(t.text[:0], t.text[len(t.text)-tailSize:]...)
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}
