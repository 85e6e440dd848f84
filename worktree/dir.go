// Package worktree keeps a directory and a git tree in step, both ways.
//
// A snapshot is the tree that `git add -A` would give, and a sync writes the
// files that `git checkout` would, line endings, LFS and submodules included.
// No filter is ever run: a file that has one keeps its stored content, and a
// change to it is refused. The directory may be hostile. No link in it is
// followed, and nothing waits on a FIFO.
package worktree

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/taskr-dev/taskr/gitsafe"
)

// Limits bound one snapshot. A zero field means the default.
type Limits struct {
	// Files and Bytes count what is new or changed.
	Files, Bytes int64
	Depth        int
}

// Config describes a directory.
type Config struct {
	Repo  *gitsafe.Repo
	Store *gitsafe.Store
	Path  string
	// Meta is for the stat cache and the private git directories. It lies outside Path.
	Meta   string
	Limits Limits
	// Exclude lists paths that are ignored whatever happens to the ignore files.
	Exclude []string
	// MissingObjects, if set, is a directory in which a sync notes the submodule
	// commits and LFS objects that the repository did not have. See [FetchedSince].
	MissingObjects string
	// Lacking is used if MissingObjects is empty.
	//
	// Deprecated: Use MissingObjects.
	Lacking string
	// Notice, if set, learns what the user should know but that stops nothing.
	Notice func(string)
}

// Dir is a directory with its stat cache. Its methods may not run concurrently.
type Dir struct {
	Config
	settings gitsafe.Settings
	root     node
	index    gitsafe.Stamp // of the user's index, when the cache last followed it
	unsaved  bool
	staging  []staging
	noticed  sync.Map
}

// Error means that the files cannot be taken or changed as asked. They are left as they are.
type Error struct{ Problem, Remedy string }

func (e *Error) Error() string { return e.Problem }

// Hint gives the next step.
func (e *Error) Hint() string { return e.Remedy }

// Open reads the stat cache, if there is one.
func Open(c Config) *Dir {
	c.Limits = Limits{cmp.Or(c.Limits.Files, 200_000), cmp.Or(c.Limits.Bytes, 4<<30), cmp.Or(c.Limits.Depth, 200)}
	d := &Dir{Config: c, settings: c.Repo.Settings()}
	for _, path := range c.Exclude {
		d.settings.Excludes += "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(path) + "\n"
	}
	d.load()
	return d
}

// notice says a thing once.
func (d *Dir) notice(topic, text string) {
	if _, said := d.noticed.LoadOrStore(topic, true); !said && d.Notice != nil {
		d.Notice(text)
	}
}

func replaceFile(path string, data []byte) error {
	draft := fmt.Sprint(path, ".", os.Getpid())
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		os.Remove(draft)
		return err
	}
	return os.Rename(draft, path)
}
