// Package mirror gives a sandbox a warm, writable view of a cache where no
// overlay can be mounted.
//
// A mirror is a private directory with the shape of the cache. What the tool
// never rewrites is a symbolic link into the cache, which the sandbox may only
// read; everything else is a copy. Hard links are never used: Landlock decides
// by path, so a write through one would reach the user's file.
//
// A mirror is made once, in time proportional to the number of entries, and
// does not see what the cache gains later. It holds at most 250,000 entries
// and 1 GiB of copies; a larger cache starts cold.
package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Cache describes one of the user's directories.
type Cache struct {
	Source string
	// Immutable lists doublestar patterns, relative to Source, of the files and
	// whole directories that the tool does not change once they exist.
	Immutable []string
}

// Fill creates the mirror at target, which lies below home, unless something
// is there already. Confined code may have written home, so Fill follows no
// link that leads out of it.
//
// The mirror is built in stagingDir, which must be on the same file system and
// out of every sandbox's reach. It appears at target whole or not at all.
func (c Cache) Fill(home, target, stagingDir string) error {
	if err := c.fill(home, target, stagingDir); err != nil {
		return fmt.Errorf("mirror the cache %s: %w", c.Source, err)
	}
	return nil
}

func (c Cache) fill(home, target, stagingDir string) error {
	name, err := filepath.Rel(home, target)
	if err != nil || !filepath.IsLocal(name) {
		return fmt.Errorf("%s is not below %s", target, home)
	}
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		// Either the mirror exists, or the task put something in the way.
		// The latter costs only that task its warm start.
		return nil
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	parent, err := root.OpenFile(filepath.Dir(name), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer parent.Close()

	draft, err := os.MkdirTemp(stagingDir, "mirror-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	err = c.build(draft)
	if errors.Is(err, errTooLarge) {
		return root.MkdirAll(name, 0o700) // start cold, and do not try again
	}
	if err != nil {
		return err
	}
	err = unix.Renameat2(unix.AT_FDCWD, draft, int(parent.Fd()), filepath.Base(name), unix.RENAME_NOREPLACE)
	if err != nil && !errors.Is(err, fs.ErrExist) { // if it exists, a concurrent run was first
		return fmt.Errorf("move it to %s: %w", target, err)
	}
	return nil
}
