package worktree

import (
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// CountChanges returns how many of a directory's files differ from a tree. It stores nothing,
// reads no new file, and leaves the stat cache as it is, so it may run beside anything else.
func CountChanges(c Config, tree gitsafe.Hash) (int, error) {
	d := Open(c)
	if err := d.track(tree); err != nil {
		return 0, err
	}
	changed := map[string]bool{}
	d.eachFile(func(path string) { changed[path] = true })
	s, err := d.scan(scanOptions{})
	if err != nil {
		return 0, err
	}
	defer s.close()
	// What remains has been deleted.
	d.eachFile(func(path string) { delete(changed, path) })
	for _, c := range s.candidates {
		if !s.isAsCached(c) {
			changed[c.path] = true
		}
	}
	return len(changed), nil
}

// eachFile visits all that the cache has, apart from directories.
func (d *Dir) eachFile(visit func(path string)) {
	d.cache.Root.Walk("", func(prefix string, node *statcache.Node) {
		if node.Mode != gitsafe.Dir {
			visit(prefix + node.Name)
		}
	})
}
