package worktree

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/dirfd"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
)

// Each quarantined file or directory has a directory of its own below
// quarantineDir, which holds these two names.
const (
	quarantinedEntry = "entry" // the thing itself
	quarantinedPath  = "path"  // where it came from, if it is to go back
)

func (d *Dir) quarantineDir() string {
	return filepath.Join(d.Meta, "held")
}

// RestoreForHost makes the directory safe for the user's git after a confined
// run. Git that is run in a subdirectory obeys the configuration of any
// repository that it finds there, and confined code may have written one. So this
// quarantines every nested .git, and the HEAD of every bare repository whose
// settings or hooks are not those in the tree trusted.
//
// The next [Dir.PrepareForSandbox] puts them back, since build tools keep their
// clones among the ignored files. No confined run may be under way.
func (d *Dir) RestoreForHost(trusted gitsafe.Hash) error {
	if err := os.Chmod(d.Path, 0o755); err != nil {
		return err
	}
	top, err := dirfd.Open(d.Path)
	if err != nil {
		return err
	}
	defer top.Close()
	s := &repositorySearch{dir: d, top: top, trusted: trusted, ownGitFiles: map[string]bool{}, workers: newWorkers()}
	for _, r := range d.repositories() {
		s.ownGitFiles[r.gitFile()] = true
	}
	s.workers.Go(func() error { return s.enter(top, ".", "") })
	return s.workers.Wait()
}

// A repositorySearch looks through every directory, ignored ones included, for
// what git would take for a repository.
type repositorySearch struct {
	dir     *Dir
	top     dirfd.Dir
	trusted gitsafe.Hash
	// ownGitFiles holds the paths of the .git files that taskr itself keeps.
	ownGitFiles map[string]bool
	workers     *errgroup.Group
}

// enter has the directory name in parent searched. Prefix begins the paths of its children.
func (s *repositorySearch) enter(parent dirfd.Dir, name, prefix string) error {
	fd, err := openSearchable(parent, name)
	if err != nil {
		return s.dir.pathError("open", prefix, err)
	}
	return runOrDelegate(s.workers, func() error {
		defer fd.Close()
		return s.search(fd, prefix)
	})
}

// openSearchable opens a directory, and first restores its permissions if they
// keep the owner from listing or entering it.
func openSearchable(parent dirfd.Dir, name string) (dirfd.Dir, error) {
	if fd, err := parent.OpenDir(name); err == nil {
		if _, err := fd.Lstat("."); err == nil {
			return fd, nil
		}
		fd.Close()
	}
	parent.MakeAccessible(name)
	return parent.OpenDir(name)
}

func (s *repositorySearch) search(fd dirfd.Dir, prefix string) error {
	entries, err := fd.ReadDir()
	if err != nil {
		return s.dir.pathError("read", prefix, err)
	}
	// Git prefers a .git file to taking the directory for a bare repository.
	hasOwnGitFile := s.ownGitFiles[prefix+".git"]
	untrustedBare := !hasOwnGitFile && looksBare(entries) && !s.isTrustedBare(prefix)
	for _, entry := range entries {
		name := entry.Name()
		var err error
		switch {
		case name == ".git" && hasOwnGitFile && !entry.IsDir():
			// Link or PrepareForSandbox checks its text.
		case name == ".git", name == "HEAD" && untrustedBare:
			err = s.quarantine(fd, prefix+name)
		case entry.Type() == fs.ModeNamedPipe && strings.HasPrefix(name, ".git"):
			// Git would wait for ever to read its rules from a FIFO named .gitignore.
			_ = fd.RemoveAll(name)
		case entry.IsDir():
			err = s.enter(fd, name, prefix+name+"/")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// looksBare reports whether git could take a directory with these entries for a git directory.
func looksBare(entries []fs.DirEntry) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
	}
	if !has("HEAD") {
		return false
	}
	hasOwnStorage := has("objects") && has("refs")
	return hasOwnStorage || has("commondir")
}

// isTrustedBare reports whether a bare repository is in the trusted tree, as a
// test fixture is, and has no settings or hooks that differ from those there.
func (s *repositorySearch) isTrustedBare(prefix string) bool {
	head, err := s.dir.Store.Lookup(s.trusted, prefix+"HEAD")
	if err != nil || head.Mode == 0 {
		return false
	}
	hooks, err := s.hookPaths(prefix)
	if err != nil {
		return false
	}
	paths := append([]string{prefix + "config", prefix + "config.worktree", prefix + "commondir"}, hooks...)
	for _, path := range paths {
		if !s.isTrustedOrAbsent(path) {
			return false
		}
	}
	return true
}

// hookPaths lists a bare repository's hooks. If "hooks" cannot be opened as a
// directory, it returns that path itself, to be checked like a file.
func (s *repositorySearch) hookPaths(prefix string) ([]string, error) {
	hooksPath := prefix + "hooks"
	fd, err := s.top.OpenDir(hooksPath)
	if err != nil {
		return []string{hooksPath}, nil
	}
	defer fd.Close()
	names, err := fd.Names()
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, name := range names {
		paths = append(paths, filepath.Join(hooksPath, name))
	}
	return paths, nil
}

func (s *repositorySearch) isTrustedOrAbsent(path string) bool {
	onDisk, err := s.dir.hashFile(s.top, diskFile{path: path, mode: gitsafe.Regular})
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	trusted, err := s.dir.Store.Lookup(s.trusted, path)
	return err == nil && trusted.Hash == onDisk
}

// quarantine moves path out of the directory. Parent is the open directory that contains it.
func (s *repositorySearch) quarantine(parent dirfd.Dir, path string) error {
	place := filepath.Join(s.dir.quarantineDir(), rand.Text())
	if err := os.MkdirAll(place, 0o700); err != nil {
		return fmt.Errorf("quarantine %s: %w", path, err)
	}
	// What took the place of one of taskr's own .git files never goes back.
	if !s.ownGitFiles[path] {
		if err := os.WriteFile(filepath.Join(place, quarantinedPath), []byte(path), 0o600); err != nil {
			return fmt.Errorf("quarantine %s: %w", path, err)
		}
	}
	if !s.dir.ignoresOnDisk(s.top).Excludes(filepath.Dir(path), pattern.Directory) {
		s.dir.notice("quarantine", fmt.Sprintf("moved %s aside, so that your git does not take it for a repository; the files beside it count as ordinary ones", path))
	}
	// The move writes to the parent and, for a directory, to its ".." entry.
	// If either stays read-only, the move reports it.
	name := filepath.Base(path)
	_ = parent.Chmod(0o755)
	parent.MakeAccessible(name)
	if err := parent.MoveOut(name, filepath.Join(place, quarantinedEntry)); err != nil {
		return fmt.Errorf("quarantine %s: %w", path, err)
	}
	return nil
}

// releaseQuarantined puts back what RestoreForHost took away. Whatever cannot go
// back, because its directory is gone or its name is taken, stays in quarantine.
func (d *Dir) releaseQuarantined(top dirfd.Dir) {
	// The directory does not exist until something has been quarantined.
	places, _ := os.ReadDir(d.quarantineDir())
	for _, place := range places {
		release(top, filepath.Join(d.quarantineDir(), place.Name()))
	}
}

func release(top dirfd.Dir, place string) {
	data, err := os.ReadFile(filepath.Join(place, quarantinedPath))
	if err != nil {
		return
	}
	path := string(data)
	if !strings.Contains(path, "/") {
		return // Only what lay in a subdirectory goes back.
	}
	parent, err := top.OpenParent(path)
	if err != nil {
		return
	}
	defer parent.Close()
	if err := parent.MoveIn(filepath.Join(place, quarantinedEntry), filepath.Base(path)); err != nil {
		return
	}
	_ = RemoveAll(place) // Only the note of the path is left, and it does no harm.
}

// Quarantined lists the paths that [Dir.RestoreForHost] has taken away, and that are to go back.
func (d *Dir) Quarantined() []string {
	// The directory does not exist until something has been quarantined.
	places, _ := os.ReadDir(d.quarantineDir())
	var paths []string
	for _, place := range places {
		if path, err := os.ReadFile(filepath.Join(d.quarantineDir(), place.Name(), quarantinedPath)); err == nil {
			paths = append(paths, string(path))
		}
	}
	return paths
}
