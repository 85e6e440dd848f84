// Package follow reads a [gate.Log] while it is being written.
//
// A new file takes the log's place for each attempt, and whenever the log is
// shortened. The first is read from its start. The second repeats output, so
// it is read from where the old file ended.
package follow

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// Log is a reader's place in a log.
type Log struct {
	path string
	// file is nil until there is a file at the path.
	file *os.File
}

// New returns a reader at the start of a log, which need not exist yet.
func New(path string) *Log { return &Log{path: path} }

// Close releases the file.
func (l *Log) Close() {
	if l.file != nil {
		l.file.Close()
	}
}

// CopyNew copies what has been logged since the last call. A missing log is an empty one.
func (l *Log) CopyNew(to io.Writer) error {
	// Look first, and finish the old file after that, so that none of its lines is missed.
	next, err := l.openReplacement()
	if err != nil {
		return fmt.Errorf("open the log: %w", err)
	}
	if next != nil {
		err = l.moveTo(next, to)
	}
	if err == nil {
		err = l.copyRest(to)
	}
	if err != nil {
		return fmt.Errorf("print the log: %w", err)
	}
	return nil
}

// openReplacement returns nil unless the path has a file other than the open one.
func (l *Log) openReplacement() (*os.File, error) {
	next, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil || l.file == nil {
		return next, err
	}
	info, err := next.Stat()
	if err != nil || isFile(l.file, info) {
		next.Close()
		return nil, err
	}
	return next, nil
}

func isFile(file *os.File, other fs.FileInfo) bool {
	info, err := file.Stat()
	return err == nil && os.SameFile(info, other)
}

func (l *Log) copyRest(to io.Writer) error {
	if l.file == nil {
		return nil
	}
	_, err := io.Copy(to, l.file)
	return err
}

// moveTo finishes the open file, and finds the place in the next one from which to go on.
func (l *Log) moveTo(next *os.File, to io.Writer) error {
	old := l.file
	if old == nil {
		l.file = next
		return nil
	}
	defer old.Close()
	l.file = next
	if _, err := io.Copy(to, old); err != nil {
		return err
	}

	before, err := measure(old)
	if err != nil {
		return err
	}
	after, err := measure(next)
	if err != nil {
		return err
	}
	isSameOutput := after.leftOut > before.leftOut && after.total() >= before.total() && !l.wasArchived(old)
	if !isSameOutput {
		return nil
	}
	unread := after.total() - before.total()
	if missed := unread - after.tail(); missed > 0 {
		unread = after.tail()
		if _, err := fmt.Fprintf(to, "\ntaskr: %d bytes left out\n", missed); err != nil {
			return err
		}
	}
	_, err = next.Seek(after.size-unread, io.SeekStart)
	return err
}

// wasArchived reports whether a file lives on under another name, as an earlier attempt's log does.
func (l *Log) wasArchived(file *os.File) bool {
	// A file that was shortened has this name for a moment before it is removed.
	if passing, err := os.Stat(l.path + ".new"); err == nil && isFile(file, passing) {
		return false
	}
	info, err := file.Stat()
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink > 0
}

// A shape says which parts of the output a file holds. Only size is set for a log that is whole.
type shape struct {
	size int64
	// The file holds head bytes, a line in place of leftOut bytes, and from tailStart the rest.
	head, leftOut, tailStart int64
}

func (s shape) tail() int64 { return s.size - s.tailStart }

// total is the length of the output up to the file's end.
func (s shape) total() int64 { return s.head + s.leftOut + s.tail() }

// measure looks for the line that [gate.Log] puts after the head. That line
// states its own place, which tells it from a quotation in the output.
func measure(file *os.File) (shape, error) {
	info, err := file.Stat()
	if err != nil {
		return shape{}, err
	}
	lines := bufio.NewReader(io.NewSectionReader(file, 0, info.Size()))
	var offset int64
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return shape{size: info.Size()}, nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return shape{}, err
		}
		found := shape{size: info.Size(), tailStart: offset + int64(len(line))}
		if bytes.HasPrefix(line, []byte("taskr: ")) {
			_, err := fmt.Sscanf(string(line), "taskr: %d bytes left out after the first %d\n", &found.leftOut, &found.head)
			if err == nil && offset == found.head+int64(len("\n")) {
				return found, nil
			}
		}
		offset = found.tailStart
	}
}
