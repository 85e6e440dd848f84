package worktree

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/dirfd"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// maxDirPath leaves room in a path for a slash, one more name and the final NUL.
const maxDirPath = unix.PathMax - unix.NAME_MAX - 2

// A scan is the first half of a snapshot or a sync. It adds and drops the cache's
// nodes to match the names on disk, and collects the files that may have
// changed. It goes by status alone, and reads no file but those with rules.
type scan struct {
	dir     *Dir
	options scanOptions
	top     dirfd.Dir
	// started is the time of the files' clock at which the scan began.
	started    int64
	ignores    *pattern.Ignores
	attributes *pattern.Attributes
	workers    *errgroup.Group

	cacheChanged atomic.Bool
	// trackedRemoved is set if a tracked file is gone, or has become another kind of file.
	trackedRemoved atomic.Bool

	mu         sync.Mutex // guards the two lists
	candidates []candidate
	ignored    []string
}

type scanOptions struct {
	// userCheckout means that the directory is the user's own. A repository nested
	// in it then counts as a submodule, and no permission is ever changed.
	userCheckout bool
	// indexes name further files that count although they are ignored.
	indexes []lazyIndex
}

// A candidate is a file or link that has to be read to learn whether it changed.
type candidate struct {
	node *statcache.Node
	path string
	// size and mode are those on disk.
	size int64
	mode gitsafe.Mode
	// stampChanged is false if the node is merely racy, or has no hash.
	stampChanged bool
}

// scan runs a scan, which the caller must close.
func (d *Dir) scan(options scanOptions) (*scan, error) {
	top, err := dirfd.Open(d.Path)
	if err != nil {
		return nil, err
	}
	s := &scan{
		dir:        d,
		options:    options,
		top:        top,
		started:    statcache.Now(),
		ignores:    d.ignoresOnDisk(top),
		attributes: d.newAttributes(func(path string) string { return readText(top, path) }),
		workers:    newWorkers(),
	}
	s.workers.Go(func() error { return s.scanDirectory(&d.cache.Root, "") })
	if err := s.workers.Wait(); err != nil {
		s.close()
		d.loadCache()
		return nil, err
	}
	if s.cacheChanged.Load() || len(s.candidates) > 0 {
		d.cacheChanged = true
	}
	return s, nil
}

func (s *scan) close() {
	s.top.Close()
}

// ignoresOnDisk combines the repository's rules with the .gitignore files below top.
func (d *Dir) ignoresOnDisk(top dirfd.Dir) *pattern.Ignores {
	return pattern.NewIgnores(d.settings.Excludes, func(path string) string { return readText(top, path) })
}

// dirPath returns the path of the directory whose children's paths begin with
// prefix. A prefix is empty for the top, and otherwise ends in a slash.
func dirPath(prefix string) string {
	if prefix == "" {
		return "."
	}
	return strings.TrimSuffix(prefix, "/")
}

// scanDirectory scans a directory and, in parallel, those below it.
func (s *scan) scanDirectory(node *statcache.Node, prefix string) error {
	path := dirPath(prefix)
	maxDepth := s.dir.Limits.Depth
	if strings.Count(prefix, "/") > maxDepth || len(path) > maxDirPath {
		return &Error{
			Problem: fmt.Sprintf("%.200s… lies too deep (the limit is %d directories)", path, maxDepth),
			Remedy:  "remove or ignore it, or raise limits.depth in your own settings",
		}
	}
	fd, names, err := s.openAndList(node, path)
	if errors.Is(err, unix.EACCES) && !s.options.userCheckout {
		s.top.MakeAccessible(path)
		fd, names, err = s.openAndList(node, path)
	}
	// As git does, pass over a directory of somebody else's, such as a container's volume.
	notOurs := errors.Is(err, unix.EACCES) && s.options.userCheckout && !node.IsTracked()
	if notOurs || errors.Is(err, unix.ENOENT) {
		node.Dir.Children = nil
		node.Dir.OtherNames = nil
		node.Stamp = gitsafe.Stamp{}
		node.Stale = !node.Hash.IsZero()
		return nil
	}
	if err != nil {
		return &fs.PathError{Op: "read", Path: path, Err: err}
	}
	comparison := comparison{scan: s, parent: node, fd: fd, prefix: prefix}
	err = comparison.run(names)
	fd.Close()
	if err != nil {
		return err
	}
	return s.scanSubdirectories(node, prefix)
}

func (s *scan) scanSubdirectories(node *statcache.Node, prefix string) error {
	for i := range node.Dir.Children {
		child := &node.Dir.Children[i]
		hasFiles := child.Mode == gitsafe.Dir || child.Populated
		if !hasFiles || child.Sparse {
			continue
		}
		childPrefix := prefix + child.Name + "/"
		if child.Populated {
			s.ignores.MarkSubmodule(childPrefix)
			s.attributes.MarkSubmodule(childPrefix)
		}
		err := runOrDelegate(s.workers, func() error { return s.scanDirectory(child, childPrefix) })
		if err != nil {
			return err
		}
	}
	return nil
}

// openAndList returns a directory, which the caller must close, and its names in order.
func (s *scan) openAndList(node *statcache.Node, path string) (dirfd.Dir, []string, error) {
	fd, err := s.top.OpenDir(path)
	if err != nil {
		return fd, nil, err
	}
	names, err := s.list(node, fd)
	if err != nil {
		fd.Close()
	}
	return fd, names, err
}

// list reads a directory only if its stamp says that a name may have come or gone.
func (s *scan) list(node *statcache.Node, fd dirfd.Dir) ([]string, error) {
	stamp, err := stampAt(fd, ".")
	if err != nil {
		return nil, err
	}
	if stamp == node.Stamp && !node.Racy {
		return cachedNames(node.Dir), nil
	}
	names, err := fd.Names()
	if err != nil {
		return nil, err
	}
	node.Stamp = stamp
	node.Racy = statcache.IsRacy(stamp, s.started)
	s.cacheChanged.Store(true)
	return names, nil
}

func cachedNames(contents *statcache.Contents) []string {
	names := make([]string, 0, len(contents.Children)+len(contents.OtherNames))
	for i := range contents.Children {
		names = append(names, contents.Children[i].Name)
	}
	if len(contents.OtherNames) > 0 {
		names = append(names, contents.OtherNames...)
		slices.Sort(names)
	}
	return names
}

// diskFile describes a candidate for reading.
func (s *scan) diskFile(c candidate) diskFile {
	return s.dir.newDiskFile(c.path, c.mode, c.node.Hash, s.attributes)
}
