package gate

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

const defaultLogLimit = 16 << 20

// Log is a file of a command's output. Past its limit it keeps the head and the tail.
type Log struct {
	file *os.File
	// err is the first error of a write to the file.
	err error

	// Each oldName in the output is written as newName. heldBack is the end of
	// the output so far, if that may be the start of an oldName.
	oldName, newName []byte
	heldBack         []byte

	// The head goes straight to the file, which has room for headRoom more bytes of it.
	headRoom int64
	// The rest waits in tail, of which Close writes the last tailLimit bytes.
	tail      []byte
	tailLimit int
	// dropped counts the bytes between the head and the tail.
	dropped int64
}

// CreateLog starts a new file, so that a link to the previous one keeps its
// content. A zero limit means 16 MiB. Rename's first string, if any, is written as its second.
func CreateLog(path string, limit int64, rename [2]string) (*Log, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("create a log: %w", err)
	}
	if err := removeIfPresent(path); err != nil {
		return nil, fmt.Errorf("replace a log: %w", err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("create a log: %w", err)
	}
	half := cmp.Or(limit, defaultLogLimit) / 2
	return &Log{
		file:      file,
		oldName:   []byte(rename[0]),
		newName:   []byte(rename[1]),
		headRoom:  half,
		tailLimit: int(half),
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

// add puts text in the head while that has room, and the rest in the tail.
func (l *Log) add(text []byte) {
	forHead := min(int64(len(text)), l.headRoom)
	if forHead > 0 {
		l.writeToFile(text[:forHead])
		l.headRoom -= forHead
		text = text[forHead:]
	}
	l.tail = append(l.tail, text...)
	// Trimming copies the whole tail, so it is put off until that has doubled.
	if len(l.tail) > 2*l.tailLimit {
		l.trimTail()
	}
}

func (l *Log) trimTail() {
	excess := len(l.tail) - l.tailLimit
	if excess > 0 {
		l.tail = append(l.tail[:0], l.tail[excess:]...)
		l.dropped += int64(excess)
	}
}

func (l *Log) writeToFile(text []byte) {
	_, err := l.file.Write(text)
	if l.err == nil {
		l.err = err
	}
}

// Close writes the tail.
func (l *Log) Close() error {
	l.add(l.heldBack)
	l.trimTail()
	if l.dropped > 0 {
		l.writeToFile(fmt.Appendf(nil, "\ntaskr: %d bytes left out\n", l.dropped))
	}
	l.writeToFile(l.tail)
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
