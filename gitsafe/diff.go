package gitsafe

import (
	"errors"
	"io/fs"
	"strings"
)

// Change is a path that differs between two trees. An entry's mode is zero on
// the side that lacks it. A rename is two changes.
type Change struct {
	Path     string
	From, To Entry
}

// isDir reports whether the change is to a directory. A directory that replaces
// a file is two changes, so no change has a directory on one side and a file on
// the other.
func (c Change) isDir() bool { return c.From.Mode == Dir || c.To.Mode == Dir }

// maxTreeDepth is where git itself gives up.
const maxTreeDepth = 2048

var errTooDeep = errors.New("the tree is nested deeper than git allows")

// Diff lists the files, links and submodules that differ, in the index's order.
func (s *Store) Diff(from, to Hash) ([]Change, error) {
	var changes []Change
	err := s.walkChanges("", from, to, func(c Change) error {
		if !c.isDir() {
			changes = append(changes, c)
		}
		return nil
	})
	return changes, err
}

// Files lists every file, link and submodule of a tree under its whole path.
func (s *Store) Files(tree Hash) ([]Entry, error) {
	var files []Entry
	err := s.walkChanges("", emptyTree, tree, func(c Change) error {
		if !c.isDir() {
			files = append(files, Entry{Name: c.Path, Mode: c.To.Mode, Hash: c.To.Hash})
		}
		return nil
	})
	return files, err
}

// walkChanges visits each entry that differs between two trees, a directory
// before its content. If visit returns [fs.SkipDir], that content is skipped.
// Prefix is the path of the two trees: empty, or ending in a slash.
func (s *Store) walkChanges(prefix string, from, to Hash, visit func(Change) error) error {
	if from == to {
		return nil
	}
	if strings.Count(prefix, "/") > maxTreeDepth {
		return errTooDeep
	}
	before, err := s.Tree(from)
	if err != nil {
		return err
	}
	after, err := s.Tree(to)
	if err != nil {
		return err
	}
	pairs := entryPairs{before: before, after: after}
	for pairs.more() {
		change := pairs.next()
		if change.From == change.To {
			continue
		}
		change.Path = prefix + change.Path
		err := visit(change)
		if err == nil && change.isDir() {
			err = s.walkChanges(change.Path+"/", change.From.Hash, change.To.Hash, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

// entryPairs steps through the entries of two trees side by side.
type entryPairs struct{ before, after []Entry }

func (p *entryPairs) more() bool { return len(p.before) > 0 || len(p.after) > 0 }

// next consumes the name that sorts first, from one tree or from both.
func (p *entryPairs) next() Change {
	var order int
	switch {
	case len(p.after) == 0:
		order = -1
	case len(p.before) == 0:
		order = +1
	default:
		order = Compare(p.before[0], p.after[0])
	}
	var change Change
	if order <= 0 {
		change.From = p.before[0]
		change.Path = change.From.Name
		p.before = p.before[1:]
	}
	if order >= 0 {
		change.To = p.after[0]
		change.Path = change.To.Name
		p.after = p.after[1:]
	}
	return change
}
