// Package treefiles lists a git tree in the terms of package gate.
package treefiles

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
)

// Listing reads a tree when it is first asked, and only once.
type Listing struct {
	objects *gitsafe.Store
	entries func() ([]gitsafe.Entry, error)
}

// New returns the listing of a tree.
func New(objects *gitsafe.Store, tree gitsafe.Hash) Listing {
	list := func() ([]gitsafe.Entry, error) {
		entries, err := objects.Files(tree)
		if err != nil {
			return nil, fmt.Errorf("list the files of tree %.12s: %w", tree, err)
		}
		return entries, nil
	}
	return Listing{objects: objects, entries: sync.OnceValues(list)}
}

// Files gives each file an id of its content and mode. The id's form is in stored pass keys.
func (l Listing) Files() ([]gate.File, error) {
	entries, err := l.entries()
	if err != nil {
		return nil, err
	}
	files := make([]gate.File, len(entries))
	for i, entry := range entries {
		kind := byte(entry.Mode >> 12)
		permissions := byte(entry.Mode)
		files[i] = gate.File{Path: entry.Name, ID: string(append(entry.Hash[:], kind, permissions))}
	}
	return files, nil
}

// Links returns the symbolic links and submodules, by path.
func (l Listing) Links() (map[string]gate.Link, error) {
	entries, err := l.entries()
	if err != nil {
		return nil, err
	}
	links := map[string]gate.Link{}
	for _, entry := range entries {
		switch entry.Mode {
		case gitsafe.Submodule:
			links[entry.Name] = gate.Link{Submodule: true}
		case gitsafe.Symlink:
			target, err := l.objects.Blob(entry.Hash)
			if err != nil {
				return nil, fmt.Errorf("read the link %s: %w", entry.Name, err)
			}
			// A longer text cannot be checked out, so no gate follows it.
			links[entry.Name] = gate.Link{Target: string(target[:min(len(target), unix.PathMax)])}
		}
	}
	return links, nil
}

// All returns both the files and the links.
func (l Listing) All() ([]gate.File, map[string]gate.Link, error) {
	files, err := l.Files()
	if err != nil {
		return nil, nil, err
	}
	links, err := l.Links()
	return files, links, err
}

// LinkedInputs returns the files that a gate's inputs reach only through links.
func (l Listing) LinkedInputs(g gate.Gate) ([]gate.File, error) {
	files, links, err := l.All()
	if err != nil {
		return nil, err
	}
	return g.LinkedInputs(files, links), nil
}
