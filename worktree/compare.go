package worktree

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/dirfd"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// A comparison is a scan's work on one directory: it replaces the children of
// the directory's node by what is on disk.
type comparison struct {
	scan   *scan
	parent *statcache.Node
	fd     dirfd.Dir
	prefix string

	// children are the new children so far.
	children []statcache.Node
	// candidates have no node yet, because children may still move in memory.
	candidates []candidate
}

// run goes through the names on disk and the known children side by side. Both are sorted.
func (c *comparison) run(names []string) error {
	known := c.parent.Dir.Children
	c.children = make([]statcache.Node, 0, len(known))
	c.parent.Dir.OtherNames = nil
	for _, name := range names {
		for len(known) > 0 && known[0].Name < name {
			c.notOnDisk(&known[0])
			known = known[1:]
		}
		var child statcache.Node
		if len(known) > 0 && known[0].Name == name {
			child = known[0]
			known = known[1:]
		}
		if name == ".git" {
			continue
		}
		if err := c.onDisk(name, &child); err != nil {
			return err
		}
	}
	for i := range known {
		c.notOnDisk(&known[i])
	}
	c.parent.Dir.Children = c.children
	c.reportCandidates()
	return nil
}

func (c *comparison) reportCandidates() {
	for i := range c.candidates {
		name := filepath.Base(c.candidates[i].path)
		c.candidates[i].node = c.parent.Child(name)
	}
	c.scan.mu.Lock()
	defer c.scan.mu.Unlock()
	c.scan.candidates = append(c.scan.candidates, c.candidates...)
}

// notOnDisk deals with a known child that the directory no longer has.
func (c *comparison) notOnDisk(child *statcache.Node) {
	if child.KeepOnlySparse() {
		c.children = append(c.children, *child)
		return
	}
	c.noteRemoval(child)
}

// noteRemoval records that a child, if there was one, has left the tree.
func (c *comparison) noteRemoval(child *statcache.Node) {
	if !child.Exists() {
		return
	}
	c.parent.Stale = true
	c.scan.cacheChanged.Store(true)
	if child.IsTracked() {
		c.scan.trackedRemoved.Store(true)
	}
}

// onDisk deals with a name that the directory has. Child is what was known under
// that name, or the zero Node.
func (c *comparison) onDisk(name string, child *statcache.Node) error {
	if child.IsHidden() {
		c.children = append(c.children, *child)
		return nil
	}
	stat, err := c.fd.Lstat(name)
	if err != nil {
		if errors.Is(err, unix.ENOENT) {
			c.notOnDisk(child)
			return nil
		}
		return &fs.PathError{Op: "stat", Path: c.prefix + name, Err: err}
	}
	mode := statcache.ModeOf(&stat)
	stamp := statcache.StampOf(&stat)
	if child.Mode == mode && child.Stamp == stamp && child.IsCleanFile() {
		c.children = append(c.children, *child)
		return nil
	}

	path := c.prefix + name
	tracked := isSameKind(child, mode) && child.IsTracked()
	storable := mode != 0
	isNew := storable && !tracked
	ignored := isNew && (c.scan.isIgnored(path, mode) || c.scan.excludeByContent(path, mode, stat.Size))
	if ignored || !storable {
		c.noteRemoval(child)
		c.leaveOut(name, path)
		return nil
	}

	entry := gitsafe.Entry{Name: name, Mode: mode}
	if mode == gitsafe.Dir {
		entry = c.directoryEntry(name, child)
	}
	if !entry.Storable() {
		return &Error{Problem: fmt.Sprintf("git cannot store %q", path), Remedy: "rename, remove or ignore it"}
	}
	c.update(child, entry)
	c.children = append(c.children, *child)

	stampChanged := child.Stamp != stamp
	mayHaveChanged := stampChanged || child.Racy || child.Hash.IsZero()
	if child.Dir == nil && mayHaveChanged {
		c.candidates = append(c.candidates, candidate{path: path, size: stat.Size, mode: mode, stampChanged: stampChanged})
	}
	return nil
}

// isSameKind reports whether a node and a mode on disk are both directories, or
// both something else. On disk, a submodule is a directory.
func isSameKind(node *statcache.Node, mode gitsafe.Mode) bool {
	wasDir := node.Dir != nil
	isDir := mode == gitsafe.Dir
	return node.Exists() && wasDir == isDir
}

// isIgnored reports whether an untracked path stays out of the tree.
func (s *scan) isIgnored(path string, mode gitsafe.Mode) bool {
	kind := pattern.File
	if mode == gitsafe.Dir {
		kind = pattern.Directory
	}
	if s.dir.excluded[path] {
		return true
	}
	return s.ignores.Excludes(path, kind) && !s.isForceAdded(path, kind)
}

// leaveOut records a name that is on disk and not in the tree.
func (c *comparison) leaveOut(name, path string) {
	c.parent.Dir.OtherNames = append(c.parent.Dir.OtherNames, name)
	c.scan.mu.Lock()
	defer c.scan.mu.Unlock()
	c.scan.ignored = append(c.scan.ignored, path)
}

// directoryEntry decides whether a directory on disk is a submodule, and at which
// commit. Only in the user's checkout is a nested repository believed. Anywhere
// else a tracked submodule stays at its commit, and no new one appears.
func (c *comparison) directoryEntry(name string, child *statcache.Node) gitsafe.Entry {
	entry := gitsafe.Entry{Name: name, Mode: gitsafe.Dir}
	if child.Dir != nil && child.IsTracked() {
		if child.Mode == gitsafe.Dir {
			return entry
		}
		entry = child.Entry()
	}
	if c.scan.options.userCheckout {
		head, isRepository := gitsafe.SubmoduleHead(filepath.Join(c.scan.dir.Path, c.prefix, name))
		if isRepository && !head.IsZero() {
			return gitsafe.Entry{Name: name, Mode: gitsafe.Submodule, Hash: head}
		}
	}
	return entry
}

// update makes child the node for an entry that is on disk. A file or link keeps
// its old mode and hash until it has been read.
func (c *comparison) update(child *statcache.Node, entry gitsafe.Entry) {
	isSubmodule := entry.Mode == gitsafe.Submodule
	reusable := child.Mode == entry.Mode
	if entry.Mode != gitsafe.Dir && !isSubmodule {
		reusable = child.Exists() && child.Dir == nil
	}
	switch {
	case !reusable:
		c.noteRemoval(child)
		*child = statcache.NewNode(entry)
		child.Untracked = entry.Mode != gitsafe.Dir
		child.Stale = isSubmodule // Unlike a file, it has its hash already.
		c.scan.cacheChanged.Store(true)
	case isSubmodule && child.Hash != entry.Hash:
		child.Hash = entry.Hash
		child.Stale = true
		c.scan.cacheChanged.Store(true)
	}
	child.Sparse = false
}
