package worktree

import (
	"slices"
	"strings"
	"sync"

	"github.com/taskr-dev/taskr/gitsafe"
)

// SnapshotWithIndexes is Snapshot that also counts the ignored files which `git add -f`
// has put in the index of either face. Linked and private are the trees that
// those indexes began from, and a zero one leaves its face out.
func (d *Dir) SnapshotWithIndexes(tracked, linked, private gitsafe.Hash) (gitsafe.Hash, error) {
	d.staging = []staging{
		newStaging(linked, func() []gitsafe.IndexEntry { index, _ := d.Store.ReadIndex(d.Repo.IndexPath(false)); return index }),
		newStaging(private, func() []gitsafe.IndexEntry { return gitsafe.PrivateIndex(d.GitDir()) }),
	}
	defer func() { d.staging = nil }()
	return d.Snapshot(tracked)
}

// A staging is an index, which is read only if something is ignored.
type staging struct {
	from  gitsafe.Hash
	index func() []gitsafe.IndexEntry
}

func newStaging(from gitsafe.Hash, read func() []gitsafe.IndexEntry) staging {
	return staging{from, sync.OnceValue(read)}
}

// forced reports whether an index has gained an ignored file, or has one in an ignored directory.
func (d *Dir) forced(path string, isDir bool) bool {
	if slices.Contains(d.Exclude, path) {
		return false
	}
	if isDir {
		path += "/"
	}
	return slices.ContainsFunc(d.staging, func(s staging) bool {
		if s.from.IsZero() {
			return false
		}
		index := s.index()
		i, found := slices.BinarySearchFunc(index, path, func(e gitsafe.IndexEntry, path string) int { return strings.Compare(e.Name, path) })
		if !found {
			return isDir && i < len(index) && strings.HasPrefix(index[i].Name, path)
		}
		// One that it began with has since been untracked through the other face.
		old, _ := d.Store.Lookup(s.from, path)
		return old.Mode == 0
	})
}
