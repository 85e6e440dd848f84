package worktree

import (
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/dirfd"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// Inherit takes over what was built in another directory. Paths are ignored files and
// directories of that one, and copies is a directory that holds a copy of each,
// from which they are moved. Either all come, or none: each must be ignored here
// too, and nothing is replaced. It is for just after a sync or a snapshot.
//
// Build tools go by time stamps. So each file that is the same in both
// directories gets the other's time, and every other one the present time.
func (d *Dir) Inherit(other *Dir, copies string, paths []string) error {
	top, err := dirfd.Open(d.Path)
	if err != nil {
		return err
	}
	defer top.Close()
	// The times go first: whenever this is cut short, no output looks newer than a changed source.
	if err := d.alignFileTimes(top, other); err != nil {
		return err
	}
	moved, err := d.moveIn(top, copies, paths)
	if err == nil {
		err = d.requireIgnored(paths)
	}
	if err != nil {
		removePaths(top, moved)
		return err
	}
	alignDirTimes(top, ".", &d.cache.Root, &other.cache.Root)
	return nil
}

func (d *Dir) alignFileTimes(top dirfd.Dir, other *Dir) error {
	d.cacheChanged = true
	if err := d.alignFilesIn(top, "", &d.cache.Root, &other.cache.Root); err != nil {
		d.loadCache()
		return err
	}
	statcache.WaitForTick(statcache.Now())
	return d.saveCache()
}

// alignFilesIn handles the files below a directory. Its twin in the other directory may be nil.
func (d *Dir) alignFilesIn(top dirfd.Dir, prefix string, node, twin *statcache.Node) error {
	fd, err := top.OpenDir(dirPath(prefix))
	if err != nil {
		return d.pathError("open", prefix, err)
	}
	defer fd.Close()
	for i := range node.Dir.Children {
		child := &node.Dir.Children[i]
		path := prefix + child.Name
		switch {
		case child.Sparse && child.Dir != nil:
		case child.Dir != nil:
			if err := d.alignFilesIn(top, path+"/", child, childOf(twin, child.Name)); err != nil {
				return err
			}
		default:
			if err := alignFile(fd, child, childOf(twin, child.Name)); err != nil {
				return d.pathError("set the time of", path, err)
			}
		}
	}
	return nil
}

func childOf(node *statcache.Node, name string) *statcache.Node {
	if node == nil || node.Dir == nil {
		return nil
	}
	return node.Child(name)
}

func alignFile(parent dirfd.Dir, node, twin *statcache.Node) error {
	before, err := stampAt(parent, node.Name)
	if err != nil {
		return err
	}
	isKnown := node.IsCleanFile() && node.Stamp == before
	mtime := unix.Timespec{Nsec: unix.UTIME_NOW}
	switch {
	case twin == nil:
	case isKnown && twin.Hash == node.Hash && twin.Mode == node.Mode:
		mtime = unix.NsecToTimespec(twin.Stamp.Mtime)
	case goesBySeconds(node.Name):
		awaitSecondAfter(unix.NsecToTimespec(twin.Stamp.Mtime))
	}
	if err := parent.SetMtime(node.Name, mtime); err != nil || !isKnown {
		return err
	}
	node.Stamp, err = stampAt(parent, node.Name)
	node.Racy = statcache.IsRacy(node.Stamp, node.Stamp.Ctime+1) // as after a sync, which waits for the clock too
	return err
}

// alignDirTimes is for the tools that watch a directory, such as Cargo's build scripts.
// A failure leaves a time that is too new, which costs only a rebuild.
func alignDirTimes(top dirfd.Dir, path string, node, twin *statcache.Node) {
	fd, err := top.OpenDir(path)
	if err != nil {
		return
	}
	mtime := unix.Timespec{Nsec: unix.UTIME_NOW}
	if twin != nil && twin.Hash == node.Hash && twin.Stamp != (gitsafe.Stamp{}) {
		mtime = unix.NsecToTimespec(twin.Stamp.Mtime)
	}
	_ = fd.SetMtime(".", mtime)
	fd.Close()
	for i := range node.Dir.Children {
		if child := &node.Dir.Children[i]; child.Dir != nil {
			alignDirTimes(top, filepath.Join(path, child.Name), child, childOf(twin, child.Name))
		}
	}
}

// moveIn returns the paths that it has moved, also beside an error.
func (d *Dir) moveIn(top dirfd.Dir, copies string, paths []string) (moved []string, err error) {
	for i, path := range paths {
		parent, err := top.CreateParent(path)
		if err != nil {
			return paths[:i], d.pathError("write", path, err)
		}
		err = parent.MoveIn(filepath.Join(copies, path), filepath.Base(path))
		parent.Close()
		if err != nil {
			return paths[:i], d.pathError("write", path, err)
		}
	}
	return paths, nil
}

func (d *Dir) requireIgnored(paths []string) error {
	ignored, err := d.Ignored()
	if err != nil {
		return err
	}
	slices.Sort(ignored)
	isIgnored := func(path string) bool {
		for ; path != "."; path = filepath.Dir(path) {
			if _, found := slices.BinarySearch(ignored, path); found {
				return true
			}
		}
		return false
	}
	for _, path := range paths {
		if !isIgnored(path) {
			return fmt.Errorf("%s is not ignored here", path)
		}
	}
	return nil
}

// removePaths removes as many as it can.
func removePaths(top dirfd.Dir, paths []string) {
	for _, path := range paths {
		if parent, err := top.OpenParent(path); err == nil {
			_ = parent.RemoveAll(filepath.Base(path))
			parent.Close()
		}
	}
}
