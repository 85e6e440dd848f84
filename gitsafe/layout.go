package gitsafe

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/taskr-dev/taskr/gitsafe/internal/refs"
)

// commonPath returns the path of a file that all of the repository's worktrees share.
func (r *Repo) commonPath(name string) string { return filepath.Join(r.CommonDir, name) }

// gitPath returns the path of a file that belongs to this worktree.
func (r *Repo) gitPath(name string) string { return filepath.Join(r.GitDir, name) }

func (r *Repo) objectsDir() string   { return r.commonPath("objects") }
func (r *Repo) worktreesDir() string { return r.commonPath("worktrees") }
func (r *Repo) shallowPath() string  { return r.commonPath("shallow") }

// taskrDir is the common directory of tasks' worktrees; see [Repo.Link].
func (r *Repo) taskrDir() string { return r.commonPath("taskr") }

// lockDir holds the files behind taskr's locks; see [fileLock].
func (r *Repo) lockDir() string { return filepath.Join(r.taskrDir(), "locks") }

func (r *Repo) reflogPath(name plumbing.ReferenceName) string {
	if refs.IsShared(name) {
		return filepath.Join(r.CommonDir, "logs", name.String())
	}
	return filepath.Join(r.GitDir, "logs", name.String())
}

func (r *Repo) refStorage() refs.Storage {
	return refs.Storage{GitDir: r.GitDir, CommonDir: r.CommonDir}
}

// isMainWorktree reports whether r is not one of the linked worktrees.
func (r *Repo) isMainWorktree() bool { return r.GitDir == r.CommonDir }

// readOptional returns the text of one of git's many optional files. A file
// that cannot be read counts as empty.
func readOptional(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return ""
	}
	return string(data)
}

// readLine is [readOptional] without the final line ending.
func readLine(path string) string { return strings.TrimRight(readOptional(path), "\r\n") }

// listOptional returns the entries of a directory that need not exist. One that
// cannot be read counts as empty.
func listOptional(dir string) []fs.DirEntry {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil
	}
	return entries
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// realPath makes a path absolute, starting from dir. If it exists, the result
// is free of links.
func realPath(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
		if absolute, err := filepath.Abs(path); err == nil {
			path = absolute
		}
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return path
	}
	return target
}
