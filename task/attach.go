package task

import (
	"context"
	"errors"
	"fmt"

	"github.com/taskr-dev/taskr/task/internal/console"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// Screen is what an interactive agent's terminal shows.
type Screen struct {
	// Lines hold printable text and the escape sequences for its colours, and nothing else. Each ends in the default colours.
	Lines []string
	// CursorX and CursorY count from zero.
	CursorX, CursorY int
	ShowsCursor      bool
	// IsFullScreen says that the agent has no lines above the screen to scroll back to.
	IsFullScreen bool
	// InputModes are the numbers of the DEC modes that the agent has set for its
	// input: those of the arrow keys, the mouse and bracketed paste.
	InputModes []int
	// Bells counts how often it has rung.
	Bells int
}

// Terminal is an attachment to an interactive agent, of which there may be several.
// One goroutine may wait in [Terminal.Next] while others use the rest.
type Terminal struct{ client *console.Client }

// Attach connects to the terminal of a task's interactive agent, and waits
// for that if the task is still in its setup. The terminal must be closed.
func (p *Project) Attach(ctx context.Context, name string) (*Terminal, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	var client *console.Client
	waitErr := lock.Await(ctx, "its agent to start", op.events.For(name).Notice, func() bool {
		if err = op.requireInteractive(name); err != nil {
			return true
		}
		client, err = console.Dial(op.state.Task(name).TerminalSocket())
		return err == nil
	})
	if err := errors.Join(waitErr, err); err != nil {
		return nil, err
	}
	return &Terminal{client: client}, nil
}

func (op *operation) requireInteractive(name string) error {
	r, err := op.tasks.Read(name)
	switch {
	case err != nil:
		return err
	case r.State != record.Running || !op.state.RunLock(name).IsHeld():
		return problem.Usage("task "+name+" is not running", "talk to its agent with `taskr resume -i "+name+"`")
	case !r.Interactive:
		hint := fmt.Sprintf("follow it with `taskr logs -f %s`, and talk to it with `taskr send %[1]s TEXT`", name)
		return problem.Usage("task "+name+" has no agent on a terminal", hint)
	}
	return nil
}

// Next returns the screen: at once the first time, and then when it has changed.
// The error is [io.EOF] once the agent has ended or the terminal is closed.
func (t *Terminal) Next() (Screen, error) {
	frame, err := t.client.Next()
	return Screen(frame), err
}

// Write presses keys.
func (t *Terminal) Write(keys []byte) (int, error) {
	if err := t.client.Press(keys); err != nil {
		return 0, err
	}
	return len(keys), nil
}

// Resize gives the agent a size, unless it has that of the terminal that it was started at.
func (t *Terminal) Resize(columns, rows int) error { return t.client.Resize(columns, rows) }

// Scroll shows what lies some lines further back, or forward if that is negative. A key returns to the end.
func (t *Terminal) Scroll(lines int) error { return t.client.Scroll(lines) }

// Close detaches, and leaves the agent running.
func (t *Terminal) Close() error { return t.client.Close() }
