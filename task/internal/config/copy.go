package config

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/worktree"
)

// maxCopyBytes bounds the files that one settings file copies.
const maxCopyBytes = 256 << 20

// Copy is an ignored file of the checkout, such as .env, that every sandbox gets.
type Copy struct {
	Path string
	Data []byte
	Mode fs.FileMode
}

// Copies returns the files that `copy` names, as they were when the settings were loaded.
func (c *Config) Copies() []Copy { return c.copies }

// CopyPaths lists the paths of [Config.Copies].
func (c *Config) CopyPaths() []string {
	var paths []string
	for _, file := range c.copies {
		paths = append(paths, file.Path)
	}
	return paths
}

// CopyPaths lists the uncommitted files of a checkout that `copy` names, also if
// the user has staged them. It reads none of them, and so needs no trust.
func (l *Loader) CopyPaths(checkout *gitsafe.Repo) ([]string, error) {
	f, err := l.untrustedFile(checkout)
	if err != nil {
		return nil, err
	}
	patterns := slices.Concat(l.User.file.Sandbox.Copy, f.project.Sandbox.Copy)
	if len(patterns) == 0 {
		return nil, nil
	}
	files, err := l.openOwnFiles(checkout, f)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, pattern := range patterns {
		paths = append(paths, matchFiles(files, pattern)...)
	}
	return slices.DeleteFunc(paths, files.isCommitted), nil
}

// Put writes the file into a directory that holds tree, unless the tree has that path itself.
func (c Copy) Put(dir *worktree.Dir, tree gitsafe.Hash) error {
	tracked, err := history.HasPath(dir.Store, tree, c.Path)
	if err != nil || tracked {
		return err
	}
	if err := dir.Put(c.Path, c.Data, c.Mode); err != nil {
		return fmt.Errorf("copy %s: %w", c.Path, err)
	}
	return nil
}

func (l *Loader) readCopies(checkout *gitsafe.Repo, f *file, from grantFile) ([]Copy, error) {
	patterns := from.grants.Sandbox.Copy
	if len(patterns) == 0 {
		return nil, nil
	}
	files, err := l.openOwnFiles(checkout, f)
	if err != nil {
		return nil, fmt.Errorf("find the files to copy: %w", err)
	}
	ignoreRules := worktree.Open(worktree.Config{Repo: checkout, Path: checkout.Root, Meta: string(l.Dir)})
	var copies []Copy
	var total int64
	for _, pattern := range patterns {
		fault := func(text, hint string) error {
			return from.source.Fault("sandbox.copy", fmt.Sprintf("copy %q: %s", pattern, text), hint)
		}
		files.refusal = ""
		names := matchFiles(files, pattern)
		// The user's own file serves every repository, and most will lack its files.
		if len(names) == 0 && !from.isUsers {
			if files.refusal != "" {
				return nil, fault(files.refusal+", so it is not followed", "name what the link leads to instead")
			}
			return nil, fault("no such file in the checkout", "create it, or remove it from copy")
		}
		for _, name := range names {
			info, err := fs.Stat(files, name)
			if err != nil || !info.Mode().IsRegular() {
				continue // a dangling link, a socket or the like
			}
			// A sandbox gets a committed file from its tree. To name only such a file is a mistake.
			isMistake := name == pattern && !ignoreRules.Ignores(name)
			if files.isCommitted(name) && !isMistake {
				continue
			}
			inGitDir := slices.Contains(strings.Split(name, "/"), ".git")
			if inGitDir || !ignoreRules.Ignores(name) {
				return nil, fault(gitsafe.JoinPaths([]string{name})+" is not ignored, so a task would commit it", "add it to .gitignore, or remove it from copy")
			}
			total += info.Size()
			if total > maxCopyBytes {
				return nil, fault("the files are over the limit of 256 MiB", "install them with [setup], or grant read instead")
			}
			data, err := fs.ReadFile(files, name)
			if err != nil {
				return nil, fmt.Errorf("read a file to copy: %w", err)
			}
			copies = append(copies, Copy{Path: name, Data: data, Mode: info.Mode()})
		}
	}
	return copies, nil
}

// matchFiles returns the files that match a pattern or lie below what does. A malformed pattern matches none.
func matchFiles(files fs.FS, pattern string) []string {
	var names []string
	for _, glob := range []string{filepath.Clean(pattern), filepath.Join(pattern, "**")} {
		if matches, err := doublestar.Glob(files, glob, doublestar.WithFilesOnly()); err == nil {
			names = append(names, matches...)
		}
	}
	return names
}
