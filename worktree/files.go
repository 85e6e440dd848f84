package worktree

import (
	"errors"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/dirfd"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// Put writes a file that is not part of the tree, in place of whatever is there.
func (d *Dir) Put(path string, data []byte, mode fs.FileMode) error {
	top, err := dirfd.Open(d.Path)
	if err != nil {
		return err
	}
	defer top.Close()
	if err := top.WriteFile(path, data, mode); err != nil {
		return d.pathError("write", path, err)
	}
	return nil
}

// Ignores reports whether a snapshot would leave out a new file at path.
func (d *Dir) Ignores(path string) bool {
	top, err := dirfd.Open(d.Path)
	if err != nil {
		return false
	}
	defer top.Close()
	return d.excluded[path] || d.ignoresOnDisk(top).Excludes(path, pattern.File)
}

// Ignored lists the ignored files, and the directories that are ignored whole.
func (d *Dir) Ignored() ([]string, error) {
	s, err := d.scan(scanOptions{})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	s.close()
	// The scan added nodes for files that nothing is going to read.
	d.loadCache()
	return s.ignored, nil
}

// Strays lists the files that the last [Dir.Drift] found to be neither tracked nor ignored.
func (d *Dir) Strays() []string {
	var paths []string
	for _, r := range d.repositories() {
		r.node.Walk(r.prefix, func(prefix string, node *statcache.Node) {
			if node.Mode != gitsafe.Dir && node.Untracked {
				paths = append(paths, prefix+node.Name)
			}
		})
	}
	return paths
}

// Dirs lists the directories that the last snapshot looked into.
func (d *Dir) Dirs() []string {
	dirs := []string{d.Path}
	d.cache.Root.Walk(d.Path+"/", func(prefix string, node *statcache.Node) {
		if node.Mode == gitsafe.Dir && !node.Sparse {
			dirs = append(dirs, prefix+node.Name)
		}
	})
	return dirs
}

// RemoveAll deletes a tree that confined code wrote, read-only directories included.
func RemoveAll(path string) error {
	parent, err := dirfd.Open(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer parent.Close()
	if err := parent.RemoveAll(filepath.Base(path)); err != nil {
		return &fs.PathError{Op: "remove", Path: path, Err: err}
	}
	return nil
}

// Size returns the disk space that a tree takes. What cannot be read does not count.
func Size(path string) (bytes int64) {
	const blockSize = 512 // The unit of st_blocks on every file system.
	_ = filepath.WalkDir(path, func(name string, _ fs.DirEntry, walkErr error) error {
		if walkErr != nil {
			return nil
		}
		var stat unix.Stat_t
		if err := unix.Lstat(name, &stat); err == nil {
			bytes += stat.Blocks * blockSize
		}
		return nil
	})
	return bytes
}

// Differing returns those of some files and links, each named by its whole path,
// whose content the directory does not have there. It stores nothing.
func (d *Dir) Differing(entries []gitsafe.Entry) ([]gitsafe.Entry, error) {
	top, err := dirfd.Open(d.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return entries, nil
	}
	if err != nil {
		return nil, err
	}
	defer top.Close()
	attributes := d.newAttributes(func(path string) string { return readText(top, path) })
	var differing []gitsafe.Entry
	for _, entry := range entries {
		if !d.isUnchanged(top, d.newDiskFile(entry.Name, entry.Mode, entry.Hash, attributes)) {
			differing = append(differing, entry)
		}
	}
	return differing, nil
}
