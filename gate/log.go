package gate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Log is a file of a command's output. Past its limit it keeps the head and the tail.
type Log struct {
	file     *os.File
	from, to []byte
	pending  []byte // may be the start of from
	head     int64  // bytes still to write directly
	tail     []byte
	keep     int
	dropped  int64
	err      error
}

// CreateLog starts a new file, so that a link to the previous one keeps its
// content. A zero limit means 16 MiB. Rename's first string, if any, is written as its second.
func CreateLog(path string, limit int64, rename [2]string) (*Log, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	os.Remove(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	half := cmp.Or(limit, 16<<20) / 2
	return &Log{file: file, from: []byte(rename[0]), to: []byte(rename[1]), head: half, keep: int(half)}, err
}

// Write never fails, so that a full disk does not end the command. Close reports it.
func (l *Log) Write(p []byte) (int, error) {
	if len(l.from) == 0 {
		l.put(p)
		return len(p), nil
	}
	l.pending = append(l.pending, p...)
	text := l.pending
	held := min(len(l.from)-1, len(text))
	for held > 0 && !bytes.HasSuffix(text, l.from[:held]) {
		held--
	}
	l.put(bytes.ReplaceAll(text[:len(text)-held], l.from, l.to))
	l.pending = append(l.pending[:0], text[len(text)-held:]...)
	return len(p), nil
}

func (l *Log) put(p []byte) {
	if n := min(int64(len(p)), l.head); n > 0 {
		_, err := l.file.Write(p[:n])
		l.err, l.head, p = cmp.Or(l.err, err), l.head-n, p[n:]
	}
	if l.tail = append(l.tail, p...); len(l.tail) > 2*l.keep {
		l.trim()
	}
}

func (l *Log) trim() {
	if excess := len(l.tail) - l.keep; excess > 0 {
		l.tail, l.dropped = append(l.tail[:0], l.tail[excess:]...), l.dropped+int64(excess)
	}
}

// Close writes the tail.
func (l *Log) Close() error {
	l.put(l.pending)
	if l.trim(); l.dropped > 0 {
		fmt.Fprintf(l.file, "\ntaskr: %d bytes left out\n", l.dropped)
	}
	_, err := l.file.Write(l.tail)
	return errors.Join(l.err, err, l.file.Close())
}

// Tail returns up to size bytes from the end of a log, from the start of a line where it can.
func Tail(path string, size int64) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	end, _ := file.Seek(0, io.SeekEnd)
	text, _ := io.ReadAll(io.NewSectionReader(file, max(0, end-size), size))
	if _, rest, _ := bytes.Cut(text, []byte("\n")); end > size && len(rest) > 0 {
		text = rest
	}
	return string(text)
}
