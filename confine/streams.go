package confine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// pipeCapacity is how much a pipe holds by default.
const pipeCapacity = 64 << 10

// streams carries a command's input and output over pipes.
type streams struct {
	// The ends of the pipes that go into the sandbox. The last two may be one file.
	guestStdin  *os.File
	guestStdout *os.File
	guestStderr *os.File

	pty       *Pty // nil if the command runs on pipes
	ptyOutput io.Writer
	terminal  *terminal // nil unless the pty mirrors the user's
	stopInput func()
	copying   sync.WaitGroup // the copies of the output
}

func openStreams(c Command) (*streams, error) {
	s := &streams{stopInput: func() {}}
	if err := s.open(c); err != nil {
		s.closeGuestEnds()
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *streams) open(c Command) (err error) {
	s.pty = c.Pty
	s.ptyOutput = orDiscard(c.Stdout)
	if c.Terminal {
		s.terminal, err = newTerminal(c.Stdin, s.ptyOutput)
		if err != nil {
			return err
		}
		if s.pty == nil {
			s.pty = NewPty(0, 0)
		}
		s.pty.setWinsize(s.terminal.size())
	}
	input := c.Stdin
	if s.pty != nil {
		input = nil // keys come through the pty
	}
	if err := s.pipeInput(input); err != nil {
		return fmt.Errorf("connect the command's input: %w", err)
	}
	s.guestStdout, err = s.pipeOutput(c.Stdout)
	if err != nil {
		return err
	}
	if sameWriter(c.Stdout, c.Stderr) {
		s.guestStderr = s.guestStdout // one pipe keeps the order of the lines
		return nil
	}
	s.guestStderr, err = s.pipeOutput(c.Stderr)
	return err
}

// sameWriter reports whether a == b. That panics for two values of one
// uncomparable type, which count as different writers, as they do in os/exec.
func sameWriter(a, b io.Writer) (same bool) {
	defer func() { _ = recover() }()
	return a == b
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}

// pipeInput creates the command's stdin, and copies input to it if there is any.
func (s *streams) pipeInput(input io.Reader) error {
	guestEnd, hostEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	s.guestStdin = guestEnd
	if input == nil {
		return hostEnd.Close()
	}
	stopCopying, err := copyInput(hostEnd, input, func() { hostEnd.Close() })
	if err != nil {
		hostEnd.Close()
		return err
	}
	s.stopInput = func() {
		hostEnd.Close()
		stopCopying()
	}
	return nil
}

// pipeOutput returns the guest's end of a pipe whose content is copied to w.
func (s *streams) pipeOutput(w io.Writer) (*os.File, error) {
	hostEnd, guestEnd, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("connect the command's output: %w", err)
	}
	s.copying.Go(func() {
		// If w fails, closing the pipe passes that on to the command as SIGPIPE.
		defer hostEnd.Close()
		// Hiding the file's WriteTo lets one read empty the pipe.
		_, _ = io.CopyBuffer(orDiscard(w), struct{ io.Reader }{hostEnd}, make([]byte, pipeCapacity))
	})
	return guestEnd, nil
}

// openPty takes over the master that the sandbox has sent.
func (s *streams) openPty(masterFD int) error {
	if err := s.pty.open(masterFD, s.ptyOutput); err != nil || s.terminal == nil {
		return err
	}
	return s.terminal.attach(s.pty)
}

func (s *streams) guestFDs() []uintptr {
	return []uintptr{s.guestStdin.Fd(), s.guestStdout.Fd(), s.guestStderr.Fd()}
}

// closeGuestEnds drops the host's copies, so that the output ends when the sandbox does.
func (s *streams) closeGuestEnds() {
	s.guestStdin.Close()
	s.guestStdout.Close()
	s.guestStderr.Close()
}

// close stops the input, and waits until all output has been copied.
func (s *streams) close() {
	s.stopInput()
	if s.pty != nil {
		s.pty.close()
	}
	if s.terminal != nil {
		s.terminal.detach()
	}
	s.copying.Wait()
}

// copyInput copies in the background, and then calls done. After stop it reads
// no more from a file, so that what the user types next reaches their shell.
// A read from any other kind of reader cannot be interrupted.
func copyInput(to io.Writer, from io.Reader, done func()) (stop func(), err error) {
	// A command need not read all of its input, so a failed copy is no error.
	copyAll := func(from io.Reader) {
		defer done()
		_, _ = io.Copy(to, from)
	}
	file, isFile := from.(*os.File)
	if !isFile {
		go copyAll(from)
		return func() {}, nil
	}
	stopped, stopper, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer stopped.Close()
		copyAll(stoppableReader{file: file, stopped: stopped})
	}()
	return func() { stopper.Close() }, nil
}

// A stoppableReader reads a file until the other end of the pipe stopped is closed.
type stoppableReader struct {
	file    *os.File
	stopped *os.File
}

func (r stoppableReader) Read(p []byte) (int, error) {
	fds := []unix.PollFd{
		{Fd: int32(r.file.Fd()), Events: unix.POLLIN},
		{Fd: int32(r.stopped.Fd()), Events: unix.POLLIN},
	}
	_, err := unix.Poll(fds, -1)
	if errors.Is(err, unix.EINTR) {
		return 0, nil // the caller reads again
	}
	isStopped := fds[1].Revents != 0
	if err != nil || isStopped {
		return 0, io.EOF
	}
	return r.file.Read(p)
}
