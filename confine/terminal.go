package confine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A terminal connects the user's terminal to the sandbox's pty. The user's own
// never gets inside, so nothing there can type into it or keep it open.
//
// The user's terminal may go away at any time, and nothing can be done about
// it. Errors in resizing and restoring it are therefore ignored.
type terminal struct {
	in  *os.File
	out io.Writer

	pty *Pty // set by attach
	// savedMode is the mode in which the user's terminal was found. It is nil while that mode is in force.
	savedMode *term.State
	// stopInput is nil while the keyboard is left to the user's shell.
	stopInput func()

	resized  chan os.Signal
	resizing sync.WaitGroup
}

func newTerminal(in io.Reader, out io.Writer) (*terminal, error) {
	file, isFile := in.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return nil, errors.New("the input is not a terminal")
	}
	return &terminal{in: file, out: out, resized: make(chan os.Signal, 1)}, nil
}

func (t *terminal) fd() int { return int(t.in.Fd()) }

func (t *terminal) size() unix.Winsize {
	size, err := unix.IoctlGetWinsize(t.fd(), unix.TIOCGWINSZ)
	if err != nil || size.Col == 0 {
		return unix.Winsize{Row: 24, Col: 80}
	}
	return *size
}

// inForeground reports whether this process may read the user's terminal and
// set its mode. The kernel stops a job in the background that tries.
func (t *terminal) inForeground() bool {
	group, err := unix.IoctlGetUint32(t.fd(), unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp() // only the controlling terminal has jobs
}

// take puts the user's terminal in raw mode, and starts copying keys to the pty.
func (t *terminal) take() error {
	mode, err := term.MakeRaw(t.fd())
	if err != nil {
		return fmt.Errorf("put the terminal in raw mode: %w", err)
	}
	if t.savedMode == nil {
		t.savedMode = mode
	}
	t.stopInput, err = copyInput(t.pty, t.in, func() {})
	if err != nil {
		return fmt.Errorf("connect the keyboard: %w", err)
	}
	select {
	case t.resized <- unix.SIGWINCH: // the size may have changed while the shell had the terminal
	default:
	}
	return nil
}

// forget stops copying keys, and leaves the terminal's mode as it is.
func (t *terminal) forget() {
	if t.stopInput != nil {
		t.stopInput()
		t.stopInput = nil
	}
}

// giveBack undoes take.
func (t *terminal) giveBack() {
	t.forget()
	if t.savedMode != nil && t.inForeground() {
		_ = term.Restore(t.fd(), t.savedMode)
	}
	t.savedMode = nil
}

// followForeground takes the user's terminal after `fg`. A job that is already running gets no signal for that.
func (t *terminal) followForeground() {
	isLeftToShell := t.pty != nil && t.stopInput == nil
	if isLeftToShell && t.inForeground() {
		_ = t.take()
	}
}

// attach starts passing size changes on to the pty. Keys are passed on too,
// whenever this process is in the foreground.
func (t *terminal) attach(pty *Pty) error {
	t.pty = pty
	signal.Notify(t.resized, unix.SIGWINCH)
	t.resizing.Go(func() {
		for range t.resized {
			pty.setWinsize(t.size())
		}
	})
	if !t.inForeground() {
		return nil
	}
	return t.take()
}

// suspend stops this process, as Ctrl-Z has stopped the command, so that the
// user gets their shell back. It returns when they continue the job.
func (t *terminal) suspend() {
	t.giveBack()
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	const ownProcessGroup = 0
	_ = unix.Kill(ownProcessGroup, unix.SIGTSTP)
	select {
	case <-continued:
	case <-time.After(time.Second): // with no shell to return to, the kernel ignores the signal
	}
}

// What a program that was killed had no chance to send.
const (
	resetColours        = "\x1b[0m"
	showCursor          = "\x1b[?25h"
	noMouseOrPasteModes = "\x1b[?1000;1002;1003;1006;2004l"
)

// detach follows the last output, and leaves the user's terminal as attach found it.
func (t *terminal) detach() {
	if t.pty == nil {
		return
	}
	t.forget()
	signal.Stop(t.resized)
	close(t.resized)
	t.resizing.Wait()
	_, _ = io.WriteString(t.out, resetColours+showCursor+noMouseOrPasteModes)
	t.giveBack()
	if !t.inForeground() {
		return
	}
	// Drop unread input. The terminal's answers to the command's queries must
	// not reach the shell as if the user had typed them.
	_ = unix.IoctlSetInt(t.fd(), unix.TCFLSH, unix.TCIFLUSH)
}
