package confine

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal mirrors the user's terminal onto the sandbox's pty. The user's own
// never gets inside, so nothing there can type into it or keep it.
type terminal struct {
	in      *os.File
	out     io.Writer
	saved   *term.State
	master  *os.File
	resized chan os.Signal
	stop    func()
	copying sync.WaitGroup
}

func newTerminal(in io.Reader, out io.Writer) (*terminal, error) {
	file, ok := in.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return nil, errors.New("the input is not a terminal")
	}
	return &terminal{in: file, out: out, resized: make(chan os.Signal, 1)}, nil
}

func (t *terminal) size() *unix.Winsize {
	if size, err := unix.IoctlGetWinsize(int(t.in.Fd()), unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		return size
	}
	return &unix.Winsize{Row: 24, Col: 80}
}

func (t *terminal) attach(master int) (err error) {
	if err := unix.SetNonblock(master, true); err != nil {
		return err
	}
	file := os.NewFile(uintptr(master), "pty")
	if t.saved, err = term.MakeRaw(int(t.in.Fd())); err != nil {
		return errors.Join(err, file.Close())
	}
	if t.stop, err = feed(file, t.in, func() {}); err != nil {
		return errors.Join(err, file.Close(), term.Restore(int(t.in.Fd()), t.saved))
	}
	t.master = file
	t.copying.Go(func() { _, _ = io.Copy(t.out, file) })
	signal.Notify(t.resized, unix.SIGWINCH)
	t.copying.Go(func() {
		for range t.resized {
			_ = unix.IoctlSetWinsize(master, unix.TIOCSWINSZ, t.size())
		}
	})
	return nil
}

// suspend stops this process as the command was stopped, and returns after fg.
func (t *terminal) suspend() {
	_ = term.Restore(int(t.in.Fd()), t.saved)
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	_ = unix.Kill(0, unix.SIGTSTP)
	select {
	case <-continued:
	case <-time.After(time.Second): // with no shell to return to, the kernel ignores the signal
	}
	_, _ = term.MakeRaw(int(t.in.Fd()))
	t.resized <- unix.SIGWINCH
}

func (t *terminal) detach() {
	if t.master == nil {
		return
	}
	t.stop()
	signal.Stop(t.resized)
	close(t.resized)
	t.copying.Wait()
	t.master.Close()
	// A program that was killed leaves the cursor hidden, and mouse and paste reports on.
	_, _ = io.WriteString(t.out, "\x1b[0m\x1b[?25h\x1b[?1000;1002;1003;1006;2004l")
	_ = term.Restore(int(t.in.Fd()), t.saved)
	// The terminal's answers to the command's queries must not reach the shell as typing.
	_ = unix.IoctlSetInt(int(t.in.Fd()), unix.TCFLSH, unix.TCIFLUSH)
}
