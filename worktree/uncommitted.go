package worktree

import (
	"maps"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// Uncommitted lists the files of the user's checkout that differ from head, the tree of
// its HEAD, or are neither in that nor ignored. It stores nothing, and reads no new file.
func Uncommitted(c Config, head gitsafe.Hash) ([]string, error) {
	files, err := c.Store.Files(head)
	if err != nil {
		return nil, err
	}
	d := Open(c)
	if err := d.trackUserIndex(head); err != nil {
		return nil, err
	}
	s, err := d.scan(scanOptions{userCheckout: true})
	if err != nil {
		return nil, err
	}
	defer s.close()
	for _, c := range s.candidates {
		if !s.isAsCached(c) {
			c.node.Hash = gitsafe.Hash{}
		}
	}

	onDisk := map[string]gitsafe.Entry{}
	d.cache.Root.Walk("", func(prefix string, node *statcache.Node) {
		if node.Mode != gitsafe.Dir {
			onDisk[prefix+node.Name] = node.Entry()
		}
	})
	for _, file := range files {
		found := onDisk[file.Name]
		isSame := found.Hash == file.Hash && found.Mode == file.Mode
		if isSame || file.Mode == gitsafe.Submodule {
			delete(onDisk, file.Name)
		} else {
			onDisk[file.Name] = file
		}
	}
	return slices.Sorted(maps.Keys(onDisk)), nil
}

// isAsCached reads a candidate, if it has a hash to be compared with.
func (s *scan) isAsCached(c candidate) bool {
	return !c.node.Hash.IsZero() && s.modeToStore(c) == c.node.Mode && s.dir.isUnchanged(s.top, s.diskFile(c))
}
