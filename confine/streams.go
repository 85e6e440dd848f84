package confine

import (
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// streams carries a command's input and output over pipes.
type streams struct {
	guest    [3]*os.File
	terminal *terminal
	output   sync.WaitGroup
	stops    []func()
}

func (r *run) openStreams() (_ *streams, err error) {
	s := &streams{}
	defer func() {
		if err != nil {
			s.handedOver()
			s.close()
		}
	}()
	stdin := r.Stdin
	if r.Terminal {
		if s.terminal, err = newTerminal(stdin, r.Stdout); err != nil {
			return nil, err
		}
		r.spec.Terminal, stdin = s.terminal.size(), nil
	}
	var in *os.File
	if s.guest[0], in, err = os.Pipe(); err != nil {
		return nil, err
	}
	stop, err := feed(in, stdin, func() { in.Close() })
	if err != nil {
		return nil, err
	}
	s.stops = append(s.stops, func() { in.Close() }, stop)
	if s.guest[1], err = s.drain(r.Stdout); err != nil {
		return nil, err
	}
	// One pipe for one writer keeps the order of the lines.
	if s.guest[2] = s.guest[1]; r.Stderr != r.Stdout {
		s.guest[2], err = s.drain(r.Stderr)
	}
	return s, err
}

func (s *streams) drain(to io.Writer) (*os.File, error) {
	from, guest, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if to == nil {
		to = io.Discard
	}
	s.output.Go(func() {
		defer from.Close()
		_, _ = io.Copy(to, from)
	})
	return guest, nil
}

func (s *streams) guestFDs() []uintptr {
	return []uintptr{s.guest[0].Fd(), s.guest[1].Fd(), s.guest[2].Fd()}
}

func (s *streams) handedOver() {
	for _, file := range s.guest {
		file.Close()
	}
}

func (s *streams) close() {
	for _, stop := range s.stops {
		stop()
	}
	if s.terminal != nil {
		s.terminal.detach()
	}
	s.output.Wait()
}

// feed copies in the background and then calls done. After stop it takes no
// more from a file, so what the user types next reaches the shell.
func feed(to io.Writer, from io.Reader, done func()) (stop func(), err error) {
	stop = func() {}
	if from == nil {
		done()
		return stop, nil
	}
	if file, ok := from.(*os.File); ok {
		wake, waker, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		from, stop = &stoppable{file, wake}, func() { waker.Close() }
	}
	go func() {
		defer done()
		_, _ = io.Copy(to, from)
		if s, ok := from.(*stoppable); ok {
			s.wake.Close()
		}
	}()
	return stop, nil
}

type stoppable struct{ file, wake *os.File }

func (s *stoppable) Read(p []byte) (int, error) {
	fds := []unix.PollFd{{Fd: int32(s.file.Fd()), Events: unix.POLLIN}, {Fd: int32(s.wake.Fd()), Events: unix.POLLIN}}
	if _, err := unix.Poll(fds, -1); errors.Is(err, unix.EINTR) {
		return 0, nil
	} else if err != nil || fds[1].Revents != 0 {
		return 0, io.EOF
	}
	return s.file.Read(p)
}
