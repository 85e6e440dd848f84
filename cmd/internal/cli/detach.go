package cli

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine"
)

// A detached run is this program again. Its parent copies what it says until a
// NUL and a status tell that the task is running, or why it is not.
const detachedVariable = "TASKR_DETACHED"

func (a *app) detached() bool { return a.env(detachedVariable) != "" }

func (a *app) detach() error {
	said, says, err := os.Pipe()
	if err != nil {
		return err
	}
	defer said.Close()
	err = confine.Detach(a.args, append(slices.Clone(a.Environ), detachedVariable+"=1"), a.Stdin, says, says)
	if says.Close(); err != nil {
		return err
	}
	output, err := io.ReadAll(said)
	text, status, _ := bytes.Cut(output, []byte{0})
	_, _ = a.Stderr.Write(text)
	switch {
	case err != nil || len(status) == 0:
		return errors.Join(err, errors.New("the background run ended before it began"))
	case status[0] != 0:
		return exit(status[0])
	}
	return nil
}

// releaseParent lets the waiting parent go, and closes the way to its terminal.
func (a *app) releaseParent(code int) {
	if !a.detached() {
		return
	}
	_, _ = a.Stderr.Write([]byte{0, byte(code)})
	if null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0); err == nil {
		for _, file := range []*os.File{a.Stdin, a.Stdout, a.Stderr} {
			_ = unix.Dup3(int(null.Fd()), int(file.Fd()), 0)
		}
		null.Close()
	}
}
