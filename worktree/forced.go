package worktree

import (
	"slices"
	"strings"
	"sync"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
)

// SnapshotWithIndexes is [Dir.Snapshot] that also includes the ignored files
// which `git add -f` has put in the index of the host or the sandbox git
// directory. HostBase and sandboxBase are the trees from which those indexes were
// written. An index whose tree is zero is not looked at. A file that the host's
// index hides stays as it is in tracked.
func (d *Dir) SnapshotWithIndexes(tracked, hostBase, sandboxBase gitsafe.Hash) (gitsafe.Hash, error) {
	var indexes []lazyIndex
	hostEntries := sync.OnceValue(d.hostIndex)
	if !hostBase.IsZero() {
		indexes = append(indexes, lazyIndex{base: hostBase, entries: hostEntries})
	}
	if !sandboxBase.IsZero() {
		indexes = append(indexes, lazyIndex{base: sandboxBase, entries: sync.OnceValue(d.sandboxIndex)})
	}
	if err := d.track(tracked); err != nil {
		return gitsafe.Hash{}, err
	}
	if !hostBase.IsZero() {
		d.hideAsHostIndexDoes(hostEntries)
	}
	return d.snapshot(scanOptions{indexes: indexes})
}

// A lazyIndex is a git index that is read only once an ignored file turns up.
type lazyIndex struct {
	// base is the tree from which the index was written.
	base    gitsafe.Hash
	entries func() []gitsafe.IndexEntry
}

// hostIndex takes a damaged index for an empty one, so that it cannot keep the files from being saved.
func (d *Dir) hostIndex() []gitsafe.IndexEntry {
	index, err := d.Store.ReadIndex(d.Repo.IndexPath(false))
	if err != nil {
		return nil
	}
	return index
}

func (d *Dir) sandboxIndex() []gitsafe.IndexEntry {
	return gitsafe.PrivateIndex(d.GitDir())
}

// isForceAdded reports whether an ignored file was added to one of the indexes
// or, for an ignored directory, whether an index has a file in it.
func (s *scan) isForceAdded(path string, kind pattern.Kind) bool {
	return slices.ContainsFunc(s.options.indexes, func(index lazyIndex) bool {
		if kind == pattern.Directory {
			return index.hasFileIn(path)
		}
		return index.hasGained(s.dir.Store, path)
	})
}

func (i lazyIndex) search(path string) (position int, found bool) {
	return slices.BinarySearchFunc(i.entries(), path, func(entry gitsafe.IndexEntry, path string) int {
		return strings.Compare(entry.Name, path)
	})
}

func (i lazyIndex) hasFileIn(dir string) bool {
	prefix := dir + "/"
	position, _ := i.search(prefix)
	entries := i.entries()
	return position < len(entries) && strings.HasPrefix(entries[position].Name, prefix)
}

// hasGained reports whether the index has a file that its base does not. A file
// that both have was not added here: it is untracked because it was removed
// through the other git directory, and this index is merely behind.
func (i lazyIndex) hasGained(store *gitsafe.Store, path string) bool {
	if _, found := i.search(path); !found {
		return false
	}
	inBase, err := store.Lookup(i.base, path)
	// If the base cannot be read, keeping the file loses nothing.
	return err != nil || inBase.Mode == 0
}
