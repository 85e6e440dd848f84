// Package filetree copies trees of files that no process is changing. It follows no link in them.
package filetree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// ErrChanged means that a file has changed after [Copier.Frozen].
var ErrChanged = errors.New("it was changed after it had been built")

// A Copier makes copies that share nothing writable with their originals: by
// reflink where the file system has that, and never by a hard link. Modes and
// modification times are kept.
type Copier struct {
	// Frozen is a time after which nothing has changed the originals, not even their time stamps.
	Frozen time.Time
	// Move is applied to the targets of symbolic links.
	Move Move

	lacksReflinks atomic.Bool
	workers       *errgroup.Group
	mu            sync.Mutex // guards dirs
	dirs          []copiedDir
}

// A copiedDir gets its mode and time last, when nothing more is created in it.
type copiedDir struct {
	path string
	stat unix.Stat_t
}

// Copy copies paths, with all below them, from one directory to another, in which they must not exist.
func (c *Copier) Copy(from, to string, paths []string) error {
	c.dirs = nil
	c.workers = new(errgroup.Group)
	c.workers.SetLimit(runtime.GOMAXPROCS(0) + 1)
	for _, path := range paths {
		c.workers.Go(func() error {
			if err := os.MkdirAll(filepath.Dir(filepath.Join(to, path)), 0o700); err != nil {
				return err
			}
			return c.copyEntry(place{dir: unix.AT_FDCWD, name: filepath.Join(from, path)}, place{dir: unix.AT_FDCWD, name: filepath.Join(to, path)})
		})
	}
	if err := c.workers.Wait(); err != nil {
		return err
	}
	for _, dir := range c.dirs {
		if err := (place{dir: unix.AT_FDCWD, name: dir.path}).setModeAndTime(&dir.stat); err != nil {
			return &fs.PathError{Op: "copy to", Path: dir.path, Err: err}
		}
	}
	return nil
}

// A place is a name in an open directory, which spares the kernel the walk along the whole path.
type place struct {
	dir           int
	dirPath, name string
}

func (p place) path() string { return filepath.Join(p.dirPath, p.name) }

func (p place) setModeAndTime(stat *unix.Stat_t) error {
	if stat.Mode&unix.S_IFMT != unix.S_IFLNK {
		if err := unix.Fchmodat(p.dir, p.name, stat.Mode&0o777, 0); err != nil {
			return err
		}
	}
	return unix.UtimesNanoAt(p.dir, p.name, []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
}

func (c *Copier) copyEntry(from, to place) error {
	var stat unix.Stat_t
	err := unix.Fstatat(from.dir, from.name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	switch {
	case err != nil:
	case stat.Ctim.Nano() > c.Frozen.UnixNano():
		err = ErrChanged
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return c.startDir(from.path(), copiedDir{path: to.path(), stat: stat})
	default:
		err = c.copyLeaf(from, to, &stat)
	}
	if err != nil {
		return &fs.PathError{Op: "copy", Path: from.path(), Err: err}
	}
	return nil
}

// startDir gives a directory to an idle worker, or else copies it here.
// Waiting for a worker would deadlock once all of them were waiting.
func (c *Copier) startDir(from string, to copiedDir) error {
	c.mu.Lock()
	c.dirs = append(c.dirs, to)
	c.mu.Unlock()
	job := func() error { return c.copyDir(from, to.path) }
	if c.workers.TryGo(job) {
		return nil
	}
	return job()
}

func (c *Copier) copyDir(from, to string) error {
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	source, err := os.OpenFile(from, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer target.Close()
	sourceFD := int(source.Fd())
	targetFD := int(target.Fd())
	if err := copyOpaqueMark(sourceFD, targetFD); err != nil {
		return &fs.PathError{Op: "copy", Path: from, Err: err}
	}
	names, err := source.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := c.copyEntry(place{dir: sourceFD, dirPath: from, name: name}, place{dir: targetFD, dirPath: to, name: name}); err != nil {
			return err
		}
	}
	return nil
}

// copyOpaqueMark keeps the attribute by which a directory in an overlay's layer hides the layers below.
func copyOpaqueMark(source, target int) error {
	const attribute = "user.overlay.opaque"
	var value [1]byte
	if size, err := unix.Fgetxattr(source, attribute, value[:]); err != nil || size == 0 {
		return nil
	}
	return unix.Fsetxattr(target, attribute, value[:], 0)
}

// copyLeaf copies anything but a directory.
func (c *Copier) copyLeaf(from, to place, stat *unix.Stat_t) error {
	var err error
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		err = c.copyFile(from, to, stat.Size)
	case unix.S_IFLNK:
		err = c.copyLink(from, to)
	default: // a pipe, a socket, or an overlay's mark of a deleted file
		err = unix.Mknodat(to.dir, to.name, stat.Mode, 0)
	}
	if err != nil {
		return err
	}
	return to.setModeAndTime(stat)
}

func (c *Copier) copyLink(from, to place) error {
	buffer := make([]byte, unix.PathMax)
	length, err := unix.Readlinkat(from.dir, from.name, buffer)
	if err != nil {
		return err
	}
	target := string(buffer[:length])
	if c.Move.From != "" {
		target = strings.ReplaceAll(target, c.Move.From, c.Move.To)
	}
	return unix.Symlinkat(target, to.dir, to.name)
}

func (c *Copier) copyFile(from, to place, size int64) error {
	source, err := unix.Openat(from.dir, from.name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	target, err := unix.Openat(to.dir, to.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	if err := c.copyContent(source, target, size); err != nil {
		unix.Close(target)
		return err
	}
	return unix.Close(target)
}

func (c *Copier) copyContent(source, target int, size int64) error {
	if size > 0 && !c.lacksReflinks.Load() {
		if unix.IoctlFileClone(target, source) == nil {
			return nil
		}
		c.lacksReflinks.Store(true)
	}
	for left := size; left > 0; {
		sent, err := unix.Sendfile(target, source, nil, int(min(left, 1<<30)))
		if err != nil {
			return fmt.Errorf("write the copy: %w", err)
		}
		if sent == 0 {
			return io.ErrUnexpectedEOF
		}
		left -= int64(sent)
	}
	return nil
}
