package eventlog

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
)

// Reader is a place in a log. It keeps the file open, so it gets the last entries also of a task that is removed.
type Reader struct {
	path string
	// file is nil until there has been one.
	file *os.File
	// unfinished is the start of a line that is being written.
	unfinished []byte
}

// NewReader returns a reader at the start of a log, which need not exist yet.
func NewReader(path string) *Reader {
	r := &Reader{path: path}
	if older, err := os.Open(olderPath(path)); err == nil {
		r.file = older
	}
	return r
}

// Close releases the file.
func (r *Reader) Close() {
	if r.file != nil {
		r.file.Close()
	}
}

// Read returns the entries that are new since the last call. It passes over what is damaged.
func (r *Reader) Read() []Entry {
	var entries []Entry
	if r.file != nil {
		// Look first, and finish the old file after that, so that none of its lines is missed.
		_, isCurrent := statIfAt(r.file, r.path)
		entries = r.readRest()
		if isCurrent {
			return entries
		}
	}
	next, err := os.Open(r.path)
	if err != nil {
		return entries
	}
	r.Close()
	r.file = next
	r.unfinished = nil
	return append(entries, r.readRest()...)
}

func (r *Reader) readRest() []Entry {
	data, _ := io.ReadAll(r.file) // after an error, the next call goes on from there
	data = append(r.unfinished, data...)
	end := bytes.LastIndexByte(data, '\n') + 1
	r.unfinished = bytes.Clone(data[end:])
	var entries []Entry
	for line := range bytes.Lines(data[:end]) {
		var entry Entry
		if json.Unmarshal(line, &entry) == nil && entry.Kind != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}
