// Package trash removes large trees without making the user wait.
package trash

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/worktree"
)

// Dir holds trees while they are being deleted. It lies on their file system.
type Dir string

// Discard removes paths in order, and stops at the first that it cannot. A
// large tree is moved away at once, and deleted in the background.
func (d Dir) Discard(paths ...string) error {
	anyMoved := false
	for _, path := range paths {
		if isLarge(path) && d.take(path) == nil {
			anyMoved = true
		} else if err := worktree.RemoveAll(path); err != nil {
			return fmt.Errorf("delete %s: %w", path, err)
		}
	}
	if anyMoved && confine.StartSweep(string(d)) != nil {
		return d.Empty()
	}
	return nil
}

func (d Dir) take(path string) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	return os.Rename(path, filepath.Join(string(d), rand.Text()))
}

// Empty returns once all that was discarded has been deleted.
func (d Dir) Empty() error {
	if confine.Sweep(string(d)) == nil {
		return nil
	}
	// There is no such directory, or a sweep cannot get at the unreadable parts of a very deep tree.
	return worktree.RemoveAll(string(d))
}

// isLarge reports whether deleting a tree would take longer than starting a process for that.
func isLarge(path string) bool {
	const (
		maxEntries = 1000
		maxBytes   = 256 << 20
	)
	var entries, bytes int64
	isOver := func() bool { return entries > maxEntries || bytes > maxBytes }
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // what cannot be read does not count
		}
		entries++
		if info, err := entry.Info(); err == nil {
			bytes += info.Size()
		}
		if isOver() {
			return fs.SkipAll
		}
		return nil
	})
	return isOver()
}
