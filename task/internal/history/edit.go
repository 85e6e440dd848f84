package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

// EditTree returns a tree with some entries put in, each named by its whole path.
// One with a zero mode is taken out instead. An entry is skipped if a file is where it needs a directory.
func EditTree(store *gitsafe.Store, tree gitsafe.Hash, edits []gitsafe.Entry) (gitsafe.Hash, error) {
	entries, err := editEntries(store, tree, edits)
	if err != nil {
		return gitsafe.Hash{}, fmt.Errorf("edit tree %.12s: %w", tree, err)
	}
	return store.WriteTree(entries)
}

func editEntries(store *gitsafe.Store, tree gitsafe.Hash, edits []gitsafe.Entry) ([]gitsafe.Entry, error) {
	existing, err := store.Tree(tree)
	if err != nil {
		return nil, err
	}
	byName := map[string]gitsafe.Entry{}
	for _, entry := range existing {
		byName[entry.Name] = entry
	}
	editsBelow := map[string][]gitsafe.Entry{}
	for _, edit := range edits {
		name, rest, isDeeper := strings.Cut(edit.Name, "/")
		switch {
		case isDeeper:
			edit.Name = rest
			editsBelow[name] = append(editsBelow[name], edit)
		case edit.Mode == 0:
			delete(byName, name)
		default:
			byName[name] = edit
		}
	}
	for name, below := range editsBelow {
		dir, exists := byName[name]
		if exists && dir.Mode != gitsafe.Dir {
			continue
		}
		children, err := editEntries(store, dir.Hash, below)
		if err != nil {
			return nil, err
		}
		if len(children) == 0 {
			delete(byName, name)
			continue
		}
		hash, err := store.WriteTree(children)
		if err != nil {
			return nil, err
		}
		byName[name] = gitsafe.Entry{Name: name, Mode: gitsafe.Dir, Hash: hash}
	}
	return slices.Collect(maps.Values(byName)), nil
}
