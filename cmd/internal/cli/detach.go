package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine"
)

// For --detach, taskr starts itself again with the same arguments and with
// detachedVariable set. The child's output goes to the parent through a pipe.
// Once the task is running, or has failed to start, the child writes endOfOutput
// and one byte with an exit code, then any word for the parent, and closes the pipe. So the user still sees
// a mistake in the arguments or the settings, and gets its exit code.
const (
	detachedVariable = "TASKR_DETACHED"
	endOfOutput      = 0
)

// isDetachedChild reports whether this process is the one that runs in the background.
func (a *app) isDetachedChild() bool { return a.process.getenv(detachedVariable) != "" }

// startDetachedChild returns when the child's task is running, or has failed to start.
func (a *app) startDetachedChild() (word string, err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return "", fmt.Errorf("make a pipe to the background run: %w", err)
	}
	defer reader.Close()

	environ := append(slices.Clone(a.process.Environ), detachedVariable+"=1")
	err = confine.Detach(a.process.Args, environ, a.process.Stdin, writer, writer)
	writer.Close() // the child has its own copy
	if err != nil {
		return "", fmt.Errorf("start the background run: %w", err)
	}

	code, word, err := relayOutput(a.process.Stderr, reader)
	switch {
	case errors.Is(err, io.EOF):
		return "", errors.New("the background run ended before it began")
	case err != nil:
		return "", fmt.Errorf("wait for the background run to begin: %w", err)
	case code != exitOK:
		return "", silentExit(code)
	default:
		return word, nil
	}
}

// relayOutput returns the child's exit code and word. It passes the output before that
// on as it comes, since it may say what the child waits for.
func relayOutput(to io.Writer, child io.Reader) (code byte, word string, err error) {
	buffer := make([]byte, 4096)
	for {
		n, err := child.Read(buffer)
		if err != nil {
			return 0, "", err
		}
		output, rest, isLast := bytes.Cut(buffer[:n], []byte{endOfOutput})
		_, _ = to.Write(output) // the child has escaped it
		if isLast {
			ending, err := io.ReadAll(io.MultiReader(bytes.NewReader(rest), child))
			if len(ending) == 0 {
				return 0, "", cmp.Or(err, io.EOF)
			}
			return ending[0], string(ending[1:]), err
		}
	}
}

// releaseParent tells the waiting parent its exit code and a word, and points this process's
// streams at /dev/null, which closes the pipe and lets go of the user's terminal.
// Only the first call in a detached child has any effect. Errors are dropped,
// since there is nobody left to tell.
func (a *app) releaseParent(code int, word string) {
	if !a.isDetachedChild() {
		return
	}
	_, _ = a.process.Stderr.Write(append([]byte{endOfOutput, byte(code)}, word...))

	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer null.Close()
	for _, stream := range []*os.File{a.process.Stdin, a.process.Stdout, a.process.Stderr} {
		_ = unix.Dup3(int(null.Fd()), int(stream.Fd()), 0)
	}
}

// giveWay has a fleet or a background task run at low priority, so that the user's own programs stay quick.
func giveWay() {
	_ = confine.LowerPriority() // where a container forbids that, the work goes on all the same
}
