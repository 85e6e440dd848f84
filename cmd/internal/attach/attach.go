// Package attach shows an interactive agent's screen on the user's terminal, and passes their keys on.
package attach

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/signal"
	"time"

	uv "github.com/charmbracelet/ultraviolet"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/taskr-dev/taskr/task"
)

const (
	// detachKeys are Ctrl-Q and Ctrl-].
	detachKeys       = "\x11\x1d"
	pageUp, pageDown = "\x1b[5~", "\x1b[6~"
	hint             = " Ctrl-Q detaches "
	hintLasts        = 3 * time.Second
)

// Session is the user's terminal.
type Session struct {
	Keyboard, Screen *os.File
	Environ          []string
}

// Run returns when the user detaches, their terminal goes away, or ctx or the agent ends. It leaves
// the user's terminal as it found it. The caller must then close the agent's.
func (s Session) Run(ctx context.Context, agent *task.Terminal) (agentHasEnded bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	mode, err := term.MakeRaw(int(s.Keyboard.Fd()))
	if err != nil {
		return false, fmt.Errorf("put the terminal in raw mode: %w", err)
	}
	defer term.Restore(int(s.Keyboard.Fd()), mode) //nolint:errcheck // the terminal may have gone
	keys, stopReading, err := s.readKeys(ctx)
	if err != nil {
		return false, err
	}
	defer stopReading()
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, unix.SIGWINCH)
	defer signal.Stop(resized)
	resized <- unix.SIGWINCH

	p := newPainter(s.Screen, s.Environ)
	defer p.close()
	screens := receiveScreens(ctx, agent)
	hintIsOver := time.After(hintLasts)
	for {
		select {
		case <-ctx.Done():
			return false, nil
		case <-resized:
			p.resize()
			_ = agent.Resize(p.columns, p.rows) // if the agent has ended, its screens do too
		case <-hintIsOver:
			p.hint = ""
		case screen, isOpen := <-screens:
			if !isOpen {
				return true, nil
			}
			p.screen = screen
		case pressed, isOpen := <-keys:
			if !isOpen || !passOn(pressed, agent, p) {
				return false, nil
			}
		}
		p.paint()
	}
}

// passOn reports false if the user detaches.
func passOn(keys []byte, agent *task.Terminal, p *painter) (goesOn bool) {
	end := bytes.IndexAny(keys, detachKeys)
	// If the agent has ended, its screens do too.
	switch {
	case end >= 0:
		_, _ = agent.Write(keys[:end])
		return false
	case string(keys) == pageUp && !p.screen.IsFullScreen:
		_ = agent.Scroll(p.rows / 2)
	case string(keys) == pageDown && !p.screen.IsFullScreen:
		_ = agent.Scroll(-p.rows / 2)
	default:
		_, _ = agent.Write(keys)
	}
	return true
}

// readKeys reads no more after stop, so that what the user types next reaches their shell.
func (s Session) readKeys(ctx context.Context) (keys <-chan []byte, stop func(), err error) {
	keyboard, err := uv.NewCancelReader(s.Keyboard)
	if err != nil {
		return nil, nil, fmt.Errorf("read the keyboard: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	pressed := make(chan []byte)
	go func() {
		defer close(pressed)
		for {
			buffer := make([]byte, 4096)
			n, err := keyboard.Read(buffer)
			if err != nil {
				return
			}
			select {
			case pressed <- buffer[:n]:
			case <-ctx.Done():
				return
			}
		}
	}()
	return pressed, func() {
		cancel()
		keyboard.Cancel()
		for range pressed { // until the reader has ended
		}
		keyboard.Close()
	}, nil
}

func receiveScreens(ctx context.Context, agent *task.Terminal) <-chan task.Screen {
	screens := make(chan task.Screen)
	go func() {
		defer close(screens)
		for {
			screen, err := agent.Next()
			if err != nil {
				return
			}
			select {
			case screens <- screen:
			case <-ctx.Done():
				return
			}
		}
	}()
	return screens
}
