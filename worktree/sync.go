package worktree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/dirfd"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// Sync makes the directory hold tree. Only what differs is written. Ignored
// files stay, and others that are not in the tree are removed.
func (d *Dir) Sync(tree gitsafe.Hash) error {
	return d.sync(tree, syncOptions{})
}

// Restore is [Dir.Sync] that keeps untracked files, unless they are in the way.
func (d *Dir) Restore(tree gitsafe.Hash) error {
	return d.sync(tree, syncOptions{keepUntracked: true})
}

type syncOptions struct {
	keepUntracked bool
}

func (d *Dir) sync(tree gitsafe.Hash, options syncOptions) error {
	if err := os.MkdirAll(d.Path, 0o777); err != nil {
		return fmt.Errorf("check out %s: %w", tree, err)
	}
	d.unhideMissing()
	// After Drift, whatever has a hash in the cache is known to have it on disk.
	if _, err := d.Drift(); err != nil {
		return err
	}
	if d.cache.Root.Hash != tree {
		if err := d.writeTree(tree, options); err != nil {
			d.loadCache()
			return err
		}
	}
	return d.saveCache()
}

// A syncer writes the parts of a tree whose hashes differ from the cache's.
type syncer struct {
	dir        *Dir
	options    syncOptions
	top        dirfd.Dir
	workers    *errgroup.Group
	attributes *pattern.Attributes
	// attributeFiles maps the path of each .gitattributes met so far to its
	// gitsafe.Entry. Unlike a look-up in the tree, this reaches into submodules.
	attributeFiles sync.Map
	// newestCtime is that of the file written last.
	newestCtime atomic.Int64
}

func (d *Dir) writeTree(tree gitsafe.Hash, options syncOptions) error {
	top, err := dirfd.Open(d.Path)
	if err != nil {
		return err
	}
	defer top.Close()
	s := &syncer{dir: d, options: options, top: top, workers: newWorkers()}
	s.attributes = d.newAttributes(s.readAttributeFile)
	d.cacheChanged = true
	d.cache.IndexStamp = gitsafe.Stamp{} // The new nodes do not know what the index hides.
	s.workers.Go(func() error { return s.syncDirectory(&d.cache.Root, "", tree) })
	if err := s.workers.Wait(); err != nil {
		return err
	}
	statcache.WaitForTick(s.newestCtime.Load())
	return nil
}

func (s *syncer) readAttributeFile(path string) string {
	value, _ := s.attributeFiles.Load(path)
	entry, found := value.(gitsafe.Entry)
	if !found {
		return ""
	}
	return s.dir.blobText(entry)
}

// syncDirectory makes a directory or a submodule, which exists, hold tree.
func (s *syncer) syncDirectory(node *statcache.Node, prefix string, tree gitsafe.Hash) error {
	entries, err := statcache.ReadTree(s.dir.Store, tree)
	if err != nil {
		return err
	}
	path := dirPath(prefix)
	if len(node.Dir.Children) > 0 {
		s.top.MakeAccessible(path)
	}
	fd, err := s.top.OpenDir(path)
	if err != nil {
		return s.dir.pathError("write", path, err)
	}
	defer fd.Close()

	children := takeChildren(node, entries)
	for i := range node.Dir.Children {
		leftover := &node.Dir.Children[i]
		if err := s.remove(fd, leftover); err != nil {
			return s.dir.pathError("write", prefix+leftover.Name, err)
		}
	}
	node.Dir.Children = children
	node.Stamp = gitsafe.Stamp{} // The next scan has to list the directory.
	if node.Mode == gitsafe.Submodule {
		node.Dir.SubmoduleTree = tree
	} else {
		node.Hash = tree
	}
	return s.syncChildren(fd, prefix, children, entries)
}

// takeChildren returns one node for each entry: the child of the same name and
// mode, or else the zero Node. A child that it takes is left behind without a
// mode, so those that still exist afterwards are the ones to remove.
func takeChildren(node *statcache.Node, entries []gitsafe.Entry) []statcache.Node {
	children := make([]statcache.Node, len(entries))
	for i, entry := range entries {
		if old := node.Child(entry.Name); old != nil && old.Mode == entry.Mode {
			children[i] = *old
			old.Mode = 0
		}
	}
	return children
}

// syncChildren makes each of children match the entry at the same position.
func (s *syncer) syncChildren(fd dirfd.Dir, prefix string, children []statcache.Node, entries []gitsafe.Entry) error {
	for _, entry := range entries {
		if entry.Name == ".gitattributes" {
			s.attributeFiles.Store(prefix+entry.Name, entry)
		}
	}
	// Directories come first, so that idle workers have something to take.
	for i, entry := range entries {
		if !isDirOnDisk(entry.Mode) {
			continue
		}
		if err := s.syncSubdirectory(fd, &children[i], prefix+entry.Name, entry); err != nil {
			return err
		}
	}
	for i, entry := range entries {
		if isDirOnDisk(entry.Mode) {
			continue
		}
		child := &children[i]
		child.Untracked = false
		if child.Hash == entry.Hash {
			continue
		}
		path := prefix + entry.Name
		if err := s.writeFile(fd, child, path, entry); err != nil {
			return s.dir.pathError("write", path, err)
		}
	}
	return nil
}

func isDirOnDisk(mode gitsafe.Mode) bool {
	return mode == gitsafe.Dir || mode == gitsafe.Submodule
}

// remove deletes a node's files from parent. A directory stays if it has ignored files.
func (s *syncer) remove(parent dirfd.Dir, node *statcache.Node) error {
	if !node.Exists() {
		return nil
	}
	if s.options.keepUntracked && !node.IsTracked() {
		return nil
	}
	if node.Mode != gitsafe.Dir {
		return parent.RemoveAll(node.Name)
	}
	parent.MakeAccessible(node.Name)
	fd, err := parent.OpenDir(node.Name)
	if err != nil {
		return err
	}
	defer fd.Close()
	for i := range node.Dir.Children {
		if err := s.remove(fd, &node.Dir.Children[i]); err != nil {
			return err
		}
	}
	_ = parent.Rmdir(node.Name) // This fails if anything was kept.
	return nil
}

// syncSubdirectory creates a directory or a submodule if need be, and has it filled.
func (s *syncer) syncSubdirectory(parent dirfd.Dir, node *statcache.Node, path string, entry gitsafe.Entry) error {
	if !node.Exists() {
		*node = statcache.NewNode(gitsafe.Entry{Name: entry.Name, Mode: entry.Mode})
		if err := ensureDirectory(parent, entry.Name); err != nil {
			return s.dir.pathError("write", path, err)
		}
	}
	have := node.Hash
	want := entry.Hash
	if entry.Mode == gitsafe.Submodule {
		tree, err := s.moveSubmodule(node, path, entry.Hash)
		if err != nil {
			return err
		}
		have = node.Dir.SubmoduleTree
		want = tree
	}
	// A zero hash may also mean that the content is unknown.
	mustBeEmptied := want.IsZero() && len(node.Dir.Children) > 0
	if have == want && !mustBeEmptied {
		return nil
	}
	return runOrDelegate(s.workers, func() error { return s.syncDirectory(node, path+"/", want) })
}

// ensureDirectory creates a directory, in place of any file or link of that name.
func ensureDirectory(parent dirfd.Dir, name string) error {
	err := parent.Mkdir(name)
	if !errors.Is(err, unix.EEXIST) {
		return err
	}
	if err := parent.Unlink(name); err != nil {
		// It is a directory already. If it is not, opening it will say so.
		return nil
	}
	return parent.Mkdir(name)
}

// moveSubmodule sets a submodule's node to a commit, and returns the tree that
// belongs on disk. That is zero if the repository does not have the commit.
func (s *syncer) moveSubmodule(node *statcache.Node, path string, hash gitsafe.Hash) (gitsafe.Hash, error) {
	node.Hash = hash
	node.Untracked = false
	s.attributes.MarkSubmodule(path + "/")
	commit, err := s.dir.Store.Commit(hash)
	node.Populated = err == nil
	if !node.Populated {
		s.dir.notice(path, fmt.Sprintf("submodule %s is left empty: its commit is not here, and `git submodule update --init` gets it", path))
		return gitsafe.Hash{}, s.dir.noteMissing(hash.String())
	}
	return commit.Tree, nil
}

// writeFile writes a file or link in place of whatever has its name.
func (s *syncer) writeFile(parent dirfd.Dir, node *statcache.Node, path string, entry gitsafe.Entry) error {
	file := treeFile{path: path, entry: entry, conversion: s.dir.conversionOf(path, s.attributes)}
	stamp, err := s.dir.create(parent, entry.Name, file)
	if errors.Is(err, unix.EEXIST) {
		awaitNewSecond(parent, entry.Name)
		if err := parent.RemoveAll(entry.Name); err != nil {
			return err
		}
		stamp, err = s.dir.create(parent, entry.Name, file)
	}
	if err != nil {
		return err
	}
	*node = statcache.NewNode(entry)
	node.Stamp = stamp
	// The sync ends only after the clock has passed this ctime. That leaves the
	// stamp racy only on a file system that counts in seconds.
	node.Racy = statcache.IsRacy(stamp, stamp.Ctime+1)
	s.noteCtime(stamp.Ctime)
	return nil
}

// awaitNewSecond makes sure that a source file's next version gets another second than the one on disk.
// Python, pytest and Ruby's bootsnap go by that and the size, and would run the old code from their caches.
func awaitNewSecond(parent dirfd.Dir, name string) {
	if !goesBySeconds(name) {
		return
	}
	if old, err := parent.Lstat(name); err == nil {
		awaitSecondAfter(old.Mtim)
	}
}

func goesBySeconds(name string) bool {
	ending := filepath.Ext(name)
	return ending == ".py" || ending == ".rb"
}

func awaitSecondAfter(mtime unix.Timespec) {
	for statcache.Now()/int64(time.Second) == mtime.Sec {
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *syncer) noteCtime(ctime int64) {
	for {
		newest := s.newestCtime.Load()
		if ctime <= newest {
			return
		}
		if s.newestCtime.CompareAndSwap(newest, ctime) {
			return
		}
	}
}
