package worktree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
)

// Put writes a file that is not part of the tree, in place of whatever is there.
func (d *Dir) Put(path string, data []byte, mode fs.FileMode) error {
	top, err := openRoot(d.Path)
	if err != nil {
		return err
	}
	defer top.close()
	if err := top.put(path, data, mode); err != nil {
		return &fs.PathError{Op: "write", Path: filepath.Join(d.Path, path), Err: err}
	}
	return nil
}

func (h handle) put(path string, data []byte, mode fs.FileMode) error {
	dir, err := h.parent(path, true)
	if err != nil {
		return err
	}
	defer dir.close()
	if err := dir.remove(filepath.Base(path)); err != nil {
		return err
	}
	fd, err := unix.Openat(int(dir), filepath.Base(path), unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(mode.Perm()))
	if err != nil {
		return err
	}
	_, err = descriptor(fd).Write(data)
	return errors.Join(err, unix.Close(fd))
}

// Ignores reports whether a snapshot would leave out a new file at path.
func (d *Dir) Ignores(path string) bool {
	top, err := openRoot(d.Path)
	if err != nil {
		return false
	}
	defer top.close()
	return d.newScan(top).excluded(path, false)
}

// Ignored lists the ignored files, and the directories that are ignored whole.
func (d *Dir) Ignored() ([]string, error) {
	s, err := d.scan(false)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s.top.close()
	d.load()
	return s.ignored, nil
}

// Dirs lists the directories that the last snapshot looked into.
func (d *Dir) Dirs() []string {
	dirs := []string{d.Path}
	d.root.each(d.Path+"/", func(dir string, kid *node) {
		if kid.Mode == gitsafe.Dir && !kid.is(sparse) {
			dirs = append(dirs, dir+kid.Name)
		}
	})
	return dirs
}
