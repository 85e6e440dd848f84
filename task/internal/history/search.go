package history

import (
	"bytes"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/taskr-dev/taskr/gitsafe"
)

// This file looks on a branch for work that has got there without taskr, and for its revert.

// Line returns the first parents of tip that none of the others contains, oldest first.
func Line(store *gitsafe.Store, tip gitsafe.Hash, others ...gitsafe.Hash) ([]gitsafe.Hash, error) {
	commits, err := Only(store, tip, others...)
	if err != nil {
		return nil, err
	}
	var line []gitsafe.Hash
	for among := setOf(commits); among[tip]; {
		line = append(line, tip)
		tip, err = store.FirstParent(tip)
		if err != nil {
			return nil, err
		}
	}
	slices.Reverse(line)
	return line, nil
}

// Arrival returns the commit with which a branch got one that its tip contains: that one itself, or a merge.
func Arrival(store *gitsafe.Store, tip, commit gitsafe.Hash) (gitsafe.Hash, error) {
	line, err := Line(store, tip, commit)
	if err != nil || len(line) == 0 {
		return commit, err
	}
	below, err := store.FirstParent(line[0])
	if err != nil || below == commit {
		return commit, err
	}
	first := sort.Search(len(line)-1, func(i int) bool {
		found, _ := Contains(store, line[i], commit) // Line has just read these commits
		return found
	})
	return line[first], nil
}

// Index keeps what searches have read of commits, since many tasks search the same branch.
// Its zero value is ready, and it is safe for concurrent use.
type Index struct {
	// paths has the paths that a commit changes, in order, and reverts what it says it reverts.
	paths, reverts sync.Map
}

// Touches reports whether a commit differs from its first parent in a path of some changes.
func (x *Index) Touches(store *gitsafe.Store, commit gitsafe.Hash, changes []gitsafe.Change) (bool, error) {
	known, isKnown := x.paths.Load(commit)
	paths, _ := known.([]string)
	if !isKnown {
		own, err := ChangesBy(store, commit)
		if err != nil {
			return false, err
		}
		for _, change := range own {
			paths = append(paths, change.Path)
		}
		slices.Sort(paths)
		x.paths.Store(commit, paths)
	}
	return slices.ContainsFunc(changes, func(change gitsafe.Change) bool {
		_, found := slices.BinarySearch(paths, change.Path)
		return found
	}), nil
}

// Changes lists what differs between two commits, of which the first may be zero.
func Changes(store *gitsafe.Store, from, to gitsafe.Hash) ([]gitsafe.Change, error) {
	before, err := TreeOf(store, from)
	if err != nil {
		return nil, err
	}
	after, err := TreeOf(store, to)
	if err != nil {
		return nil, err
	}
	changes, err := store.Diff(before, after)
	if err != nil {
		return nil, fmt.Errorf("compare %.12s with %.12s: %w", from, to, err)
	}
	return changes, nil
}

// ChangesBy lists how a commit differs from its first parent.
func ChangesBy(store *gitsafe.Store, commit gitsafe.Hash) ([]gitsafe.Change, error) {
	parent, err := store.FirstParent(commit)
	if err != nil {
		return nil, err
	}
	return Changes(store, parent, commit)
}

// Likeness says how far a tree has some changes.
type Likeness int

// The degrees. Only a merge can tell whether a tree that is Alike has them all.
const (
	Unlike Likeness = iota
	Alike
	Same
)

// Compare finds out, without a merge, whether a tree has some changes.
func Compare(store *gitsafe.Store, tree gitsafe.Hash, changes []gitsafe.Change) (Likeness, error) {
	likeness := Same
	for _, change := range changes {
		found, err := store.Lookup(tree, change.Path)
		if err != nil {
			return Unlike, fmt.Errorf("look for %s in tree %.12s: %w", change.Path, tree, err)
		}
		if found.Mode == gitsafe.Dir {
			found = gitsafe.Entry{}
		}
		if found.Hash == change.To.Hash && found.Mode == change.To.Mode {
			continue
		}
		allAreFiles := found.Mode.IsFile() && change.From.Mode.IsFile() && change.To.Mode.IsFile()
		if !allAreFiles || found.Hash == change.From.Hash || !hasNewLines(store, found.Hash, change) {
			return Unlike, nil
		}
		likeness = Alike
	}
	return likeness, nil
}

// hasNewLines reports whether a blob has each line that a change introduces. One that a partial clone lacks has not.
func hasNewLines(store *gitsafe.Store, blob gitsafe.Hash, change gitsafe.Change) bool {
	missing := map[string]bool{}
	for i, hash := range []gitsafe.Hash{change.To.Hash, change.From.Hash, blob} {
		data, err := store.Blob(hash)
		if err != nil {
			return false
		}
		for line := range bytes.Lines(data) {
			if i == 0 {
				missing[string(line)] = true
			} else {
				delete(missing, string(line))
			}
		}
	}
	return len(missing) == 0
}
