// Package eventlog keeps what has happened to a task, as lines of JSON.
//
// Any process may append. A log that has grown past its limit becomes the
// older one, in place of the one before, and a new one begins.
package eventlog

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxSize is for each of the two files.
	maxSize = 128 << 10
	// maxText is in characters.
	maxText = 500
)

// The kinds of entry, as task.LogEntry describes them.
const (
	State     = "state"
	Phase     = "phase"
	Gate      = "gate"
	Attention = "attention"
	Message   = "message"
	Notice    = "notice"
	Removed   = "removed"
	Restored  = "restored"
)

// Entry is one line. The JSON names are stored state.
type Entry struct {
	Time      time.Time `json:"time"`
	Task      string    `json:"task"`
	Kind      string    `json:"kind"`
	State     string    `json:"state,omitempty"`
	Attention string    `json:"attention,omitempty"`
	Phase     string    `json:"phase,omitempty"`
	Attempt   int       `json:"attempt,omitempty"`
	Gate      string    `json:"gate,omitempty"`
	Status    string    `json:"status,omitempty"`
	Text      string    `json:"text,omitempty"`
}

func olderPath(path string) string { return path + ".1" }

// Append adds an entry with the present time. A log is no reason for a task to
// fail, so an entry that cannot be written, as on a full disk, is left out.
func Append(path string, entry Entry) {
	file, size, err := openLocked(path)
	if err != nil {
		return
	}
	defer file.Close()
	entry.Time = time.Now().UTC()
	entry.Text = fmt.Sprintf("%.*s", maxText, entry.Text)
	if err := json.NewEncoder(file).Encode(entry); err != nil {
		_ = file.Truncate(size) // half a line would spoil the next one too
		return
	}
	if size > maxSize {
		_ = os.Rename(path, olderPath(path))
	}
}

// openLocked returns the file that is at the path, for this process alone until it is closed.
func openLocked(path string) (file *os.File, size int64, err error) {
	// A writer that has been suspended with the lock must not hold up the others for good.
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return nil, 0, err
		}
		if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			if info, isCurrent := statIfAt(file, path); isCurrent {
				return file, info.Size(), nil
			}
		}
		file.Close()
	}
	return nil, 0, os.ErrDeadlineExceeded
}

// statIfAt reports whether an open file is the one that a path leads to now.
func statIfAt(file *os.File, path string) (info os.FileInfo, isAt bool) {
	info, err := file.Stat()
	if err != nil {
		return nil, false
	}
	named, err := os.Stat(path)
	return info, err == nil && os.SameFile(info, named)
}
