package config

import (
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// ownFiles is a checkout as a file system in which no link that git tracks leads
// anywhere. A task may have landed such a link, whereas any other is the user's own.
type ownFiles struct {
	root string
	// committed and staged have the modes of what HEAD and the index hold, by path.
	committed, staged map[string]gitsafe.Mode
	// refusedLink is the last tracked link that was in the way.
	refusedLink string
}

func openOwnFiles(checkout *gitsafe.Repo) (*ownFiles, error) {
	store, err := checkout.OpenStore("")
	if err != nil {
		return nil, err
	}
	defer store.Close()
	head, err := checkout.Ref("HEAD")
	if err != nil {
		return nil, err
	}
	tree, err := history.TreeOf(store, head)
	if err != nil {
		return nil, err
	}
	committed, err := store.Files(tree)
	if err != nil {
		return nil, fmt.Errorf("list the files of HEAD: %w", err)
	}
	staged, err := store.ReadIndex(checkout.IndexPath(false))
	if err != nil {
		return nil, err
	}
	files := &ownFiles{root: checkout.Root, committed: map[string]gitsafe.Mode{}, staged: map[string]gitsafe.Mode{}}
	for _, entry := range committed {
		files.committed[entry.Name] = entry.Mode
	}
	for _, entry := range staged {
		files.staged[entry.Name] = entry.Mode
	}
	return files, nil
}

func (f *ownFiles) isCommitted(name string) bool { return f.committed[name] != 0 }

// tracks reports whether git has a path, or has it in a submodule, whose own index is not read.
func (f *ownFiles) tracks(name string) bool {
	if f.committed[name] != 0 || f.staged[name] != 0 {
		return true
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if f.committed[dir] == gitsafe.Submodule || f.staged[dir] == gitsafe.Submodule {
			return true
		}
	}
	return false
}

// resolve returns where a path leads, as an absolute path without links.
func (f *ownFiles) resolve(name string) (string, error) {
	notFound := &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	if !fs.ValidPath(name) || f.root == "" {
		return "", notFound
	}
	route := symlink.Follow(f.root, name)
	for _, link := range route.Links {
		if relative, inside := symlink.Within(f.root, link); inside && f.tracks(relative) {
			f.refusedLink = relative
			return "", notFound
		}
	}
	return route.End, nil
}

// Open implements [fs.FS].
func (f *ownFiles) Open(name string) (fs.File, error) {
	resolved, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	return os.Open(resolved)
}

// Stat implements [fs.StatFS]. Unlike Open, it does not wait on a FIFO.
func (f *ownFiles) Stat(name string) (fs.FileInfo, error) {
	resolved, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	return os.Stat(resolved)
}

// ReadDir implements [fs.ReadDirFS]. It does not wait on a FIFO either.
func (f *ownFiles) ReadDir(name string) ([]fs.DirEntry, error) {
	resolved, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	return os.ReadDir(resolved)
}
