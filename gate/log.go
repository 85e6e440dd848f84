package gate

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const defaultLogLimit = 16 << 20

// Log is a file of a command's output. The file holds the latest output at all
// times, and so also after a kill. Whenever it passes its limit, a shorter
// file takes its place: the head, a line that says how much is left out, and the tail.
type Log struct {
	path string
	file *os.File
	// err is the first error in writing the file.
	err error

	// Each oldName in the output is written as newName. heldBack is the end of
	// the output so far, if that may be the start of an oldName.
	oldName, newName []byte
	heldBack         []byte

	limit int64
	// size is the file's, and total that of all output so far.
	size, total int64
}

// leftOutFormat is the line between a log's head and its tail. Its numbers let
// `taskr logs --follow` find its place in the new file.
const leftOutFormat = "\ntaskr: %d bytes left out after the first %d\n"

// CreateLog starts a new file, so that a link to the previous one keeps its
// content. A zero limit means 16 MiB. Rename's first string, if any, is written as its second.
func CreateLog(path string, limit int64, rename [2]string) (*Log, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("create a log: %w", err)
	}
	if err := removeIfPresent(path); err != nil {
		return nil, fmt.Errorf("replace a log: %w", err)
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("create a log: %w", err)
	}
	return &Log{
		path:    path,
		file:    file,
		oldName: []byte(rename[0]),
		newName: []byte(rename[1]),
		limit:   cmp.Or(limit, defaultLogLimit),
	}, nil
}

// Write never fails, so that a full disk does not end the command. Close reports it.
func (l *Log) Write(p []byte) (int, error) {
	if len(l.oldName) == 0 {
		l.add(p)
		return len(p), nil
	}
	l.heldBack = append(l.heldBack, p...)
	text := l.heldBack
	end := len(text) - partialMatch(text, l.oldName)
	l.add(bytes.ReplaceAll(text[:end], l.oldName, l.newName))
	l.heldBack = append(l.heldBack[:0], text[end:]...)
	return len(p), nil
}

// partialMatch returns the length of the longest end of text that begins name without completing it.
func partialMatch(text, name []byte) int {
	length := min(len(name)-1, len(text))
	for length > 0 && !bytes.HasSuffix(text, name[:length]) {
		length--
	}
	return length
}

// add appends text to the file, and keeps that within the limit.
func (l *Log) add(text []byte) {
	if l.size > l.limit && l.err != nil {
		return // it could not be shortened
	}
	n, err := l.file.Write(text)
	l.size += int64(n)
	l.total += int64(n)
	if l.size > l.limit && l.total > l.limit {
		err = cmp.Or(l.shorten(), err)
	}
	l.err = cmp.Or(l.err, err)
}

// shorten replaces the file in one step, so that a reader or a kill never meets half of one.
func (l *Log) shorten() error {
	next, err := os.OpenFile(l.path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	size, err := l.copyEnds(next)
	if err == nil {
		err = replaceFile(next.Name(), l.path)
	}
	if err != nil {
		next.Close()
		return err
	}
	l.file.Close()
	l.file = next
	l.size = size
	return nil
}

// copyEnds writes the shortened form of the log, and returns its size.
func (l *Log) copyEnds(to io.Writer) (int64, error) {
	// What is kept is copied each time, so a large log keeps a smaller share.
	kept := max(l.limit/8, min(l.limit/2, 1<<20))
	head := kept / 4
	tail := kept - head
	leftOut := fmt.Sprintf(leftOutFormat, l.total-head-tail, head)
	return io.Copy(to, io.MultiReader(
		io.NewSectionReader(l.file, 0, head),
		strings.NewReader(leftOut),
		io.NewSectionReader(l.file, l.size-tail, tail),
	))
}

// replaceFile may leave the old file at from. It prefers an exchange because
// ext4 writes a file to the disk when it is renamed over another.
func replaceFile(from, to string) error {
	if err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_EXCHANGE); err == nil {
		return nil
	}
	return os.Rename(from, to)
}

// Close reports the first error in writing the log.
func (l *Log) Close() error {
	l.add(l.heldBack)
	closeErr := l.file.Close()
	if err := cmp.Or(l.err, closeErr); err != nil {
		return fmt.Errorf("save a log: %w", err)
	}
	return nil
}

// Tail returns up to size bytes from the end of a log, from the start of a line
// where it can. A log that cannot be read gives "".
func Tail(path string, size int64) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	start := max(0, info.Size()-size)
	text, err := io.ReadAll(io.NewSectionReader(file, start, size))
	if err != nil {
		return ""
	}
	_, afterFirstLine, _ := bytes.Cut(text, []byte("\n"))
	if start > 0 && len(afterFirstLine) > 0 {
		return string(afterFirstLine)
	}
	return string(text)
}
