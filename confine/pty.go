package confine

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Pty is the host's hold on the pseudo-terminal of one command. It is safe for concurrent use.
type Pty struct {
	// opened is closed once the sandbox has its terminal, and ended once the run is over.
	opened, ended chan struct{}
	copying       sync.WaitGroup

	mu     sync.Mutex
	size   unix.Winsize
	master *os.File
	// masterFD and slaveFD are -1 while they are not open. The slave serves only to see what the command has yet to read.
	masterFD, slaveFD int
	leftUnread        bool
}

// NewPty returns a terminal of a size, for one [Command].
func NewPty(columns, rows int) *Pty {
	p := &Pty{opened: make(chan struct{}), ended: make(chan struct{}), masterFD: -1, slaveFD: -1}
	p.Resize(columns, rows)
	return p
}

// Size returns the terminal's size.
func (p *Pty) Size() (columns, rows int) {
	size := p.winsize()
	return int(size.Col), int(size.Row)
}

func (p *Pty) winsize() unix.Winsize {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.size
}

// Resize changes the terminal's size, and tells the command.
func (p *Pty) Resize(columns, rows int) {
	p.setWinsize(unix.Winsize{Col: uint16(columns), Row: uint16(rows)})
}

func (p *Pty) setWinsize(size unix.Winsize) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size = size
	if p.masterFD >= 0 {
		_ = unix.IoctlSetWinsize(p.masterFD, unix.TIOCSWINSZ, &size) // the sandbox may have ended
	}
}

// Write presses keys. It waits for the terminal to exist and to have room, and fails once the run is over.
func (p *Pty) Write(keys []byte) (int, error) {
	select {
	case <-p.opened:
		return p.master.Write(keys)
	case <-p.ended:
		return 0, os.ErrClosed
	}
}

// Type is [Pty.Write] for text whose lines may be longer than a terminal in line mode can hold.
func (p *Pty) Type(text string) error {
	const longestLine = 4000
	var keys []byte
	endOfFile, isLineMode := p.lineMode()
	length := 0
	for _, b := range []byte(text) {
		// In the middle of a line, that key only hands the command what has been typed so far.
		if isLineMode && length == longestLine {
			keys = append(keys, endOfFile)
			length = 0
		}
		keys = append(keys, b)
		length++
		if b == '\n' {
			length = 0
		}
	}
	_, err := p.Write(keys)
	return err
}

func (p *Pty) lineMode() (endOfFile byte, isOn bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	mode, err := unix.IoctlGetTermios(p.masterFD, unix.TCGETS)
	if err != nil {
		return 0, false
	}
	return mode.Cc[unix.VEOF], mode.Lflag&unix.ICANON != 0
}

// AwaitRead waits until the command has read all keys so far. It reports false if the run or ctx ends without that.
func (p *Pty) AwaitRead(ctx context.Context) bool {
	const interval = 20 * time.Millisecond
	for p.hasUnread() {
		select {
		case <-p.ended:
			return !p.hasUnread()
		case <-ctx.Done():
			return !p.hasUnread()
		case <-time.After(interval):
		}
	}
	return true
}

func (p *Pty) hasUnread() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.leftUnread || isReadable(p.slaveFD)
}

// isReadable is false for -1. Unlike a count of the queued bytes, poll includes those on their way from the master.
func isReadable(fd int) bool {
	fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(fds, 0); err != unix.EINTR {
			return fds[0].Revents&unix.POLLIN != 0
		}
	}
}

// open takes over the master that the sandbox has sent, and starts copying the command's output.
func (p *Pty) open(masterFD int, out io.Writer) error {
	if err := unix.SetNonblock(masterFD, true); err != nil {
		return fmt.Errorf("set up the sandbox's pty: %w", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.masterFD = masterFD
	p.master = os.NewFile(uintptr(masterFD), "pty")
	const flags = unix.O_RDONLY | unix.O_NOCTTY | unix.O_CLOEXEC
	// This fails only if the sandbox has ended already.
	if slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(masterFD), unix.TIOCGPTPEER, flags); errno == 0 {
		p.slaveFD = int(slave)
	}
	_ = unix.IoctlSetWinsize(masterFD, unix.TIOCSWINSZ, &p.size) // it may have changed since the sandbox was told
	close(p.opened)
	p.copying.Go(func() { _, _ = io.Copy(&sequenceFilter{to: out}, p.master) }) // it ends with EIO once no slave is open
	return nil
}

// close is for when the sandbox has ended. It waits for the last output.
func (p *Pty) close() {
	p.mu.Lock()
	p.leftUnread = isReadable(p.slaveFD)
	if p.slaveFD >= 0 {
		unix.Close(p.slaveFD)
	}
	p.slaveFD = -1
	p.masterFD = -1
	p.mu.Unlock()

	p.copying.Wait()
	if p.master != nil {
		p.master.Close()
	}
	close(p.ended)
}
