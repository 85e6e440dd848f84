// Package worktree keeps a directory and a git tree in step, both ways.
//
// A snapshot is the tree that `git add -A` would give, and a sync writes the
// files that `git checkout` would, line endings, LFS and submodules included.
// No filter is ever run: a file that has one keeps its stored content, and a
// change to it is refused. The directory may be hostile. No link in it is
// followed, and nothing waits on a FIFO.
//
// A task's directory has two git directories. The user's git sees a linked
// worktree of the repository: the host git directory, see [Dir.Link]. Confined
// code sees one that only borrows the repository's objects: the sandbox git
// directory, see [Dir.PrepareForSandbox].
package worktree

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// Limits bound one snapshot. A zero field means the default.
type Limits struct {
	// Files and Bytes count what is new or changed.
	Files, Bytes int64
	// Depth counts nested directories.
	Depth int
}

func (l Limits) withDefaults() Limits {
	return Limits{
		Files: cmp.Or(l.Files, 200_000),
		Bytes: cmp.Or(l.Bytes, 4<<30),
		Depth: cmp.Or(l.Depth, 200),
	}
}

// Config describes a directory.
type Config struct {
	Repo  *gitsafe.Repo
	Store *gitsafe.Store
	Path  string
	// Shown, if set, takes the place of Path in errors about single files.
	Shown string
	// Meta is a directory outside Path, for the stat cache and the sandbox's git directories.
	Meta   string
	Limits Limits
	// Exclude lists files that are ignored whatever the ignore files say, and also after `git add -f`.
	Exclude []string
	// ExcludeBlobs maps blobs to their sizes. An untracked file that has the bytes
	// of one is excluded too, whatever its path. See [Dir.ExcludedByContent].
	ExcludeBlobs map[gitsafe.Hash]int64
	// MissingObjects, if set, is a directory in which a sync notes the submodule
	// commits and LFS objects that the repository did not have. See [FetchedSince].
	MissingObjects string
	// Lacking is used if MissingObjects is empty.
	//
	// Deprecated: Use MissingObjects.
	Lacking string
	// Notice, if set, receives warnings for the user.
	Notice func(string)
}

// Dir is a directory with its stat cache. Its methods may not run concurrently.
type Dir struct {
	Config

	settings gitsafe.Settings
	excluded map[string]bool // Config.Exclude
	// excludedSizes holds the sizes in Config.ExcludeBlobs, and excludedByContent the paths that have matched.
	excludedSizes     map[int64]bool
	excludedByContent sync.Map
	cache             statcache.Cache
	// cacheChanged is set while the cache has changes that are not on disk.
	cacheChanged bool
	// noticed holds the topics of the notices that were given.
	noticed sync.Map
}

// Error means that the files cannot be stored or changed as asked. They are left as they are.
type Error struct{ Problem, Remedy string }

func (e *Error) Error() string { return e.Problem }

// Hint gives the next step.
func (e *Error) Hint() string { return e.Remedy }

// Open reads the stat cache, if there is one.
func Open(c Config) *Dir {
	c.Limits = c.Limits.withDefaults()
	d := &Dir{Config: c, settings: c.Repo.Settings(), excluded: map[string]bool{}}
	for _, path := range c.Exclude {
		d.excluded[path] = true
	}
	d.excludedSizes = map[int64]bool{}
	for _, size := range c.ExcludeBlobs {
		d.excludedSizes[size] = true
	}
	d.loadCache()
	return d
}

func (d *Dir) cachePath() string {
	return filepath.Join(d.Meta, "stat")
}

// loadCache also serves to undo what a failed operation did to the cache in memory.
func (d *Dir) loadCache() {
	d.cache = statcache.Load(d.cachePath())
}

func (d *Dir) saveCache() error {
	if !d.cacheChanged {
		return nil
	}
	if err := os.MkdirAll(d.Meta, 0o700); err != nil {
		return fmt.Errorf("save the stat cache: %w", err)
	}
	if err := replaceFile(d.cachePath(), d.cache.Encode()); err != nil {
		return fmt.Errorf("save the stat cache: %w", err)
	}
	d.cacheChanged = false
	return nil
}

// notice passes a warning on, unless one with the same topic came before.
func (d *Dir) notice(topic, text string) {
	_, repeated := d.noticed.LoadOrStore(topic, true)
	if !repeated && d.Notice != nil {
		d.Notice(text)
	}
}

// pathError says which operation failed on a path that is relative to the directory.
func (d *Dir) pathError(operation, path string, err error) error {
	return &fs.PathError{Op: operation, Path: filepath.Join(cmp.Or(d.Shown, d.Path), path), Err: err}
}

// replaceFile writes one of taskr's own files so that it appears whole or not at all.
func replaceFile(path string, data []byte) error {
	draft := fmt.Sprintf("%s.%d", path, os.Getpid())
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		os.Remove(draft)
		return err
	}
	return os.Rename(draft, path)
}

// fileHolds reports whether one of taskr's own files exists and has exactly this text.
func fileHolds(path, text string) bool {
	data, err := os.ReadFile(path)
	return err == nil && string(data) == text
}
