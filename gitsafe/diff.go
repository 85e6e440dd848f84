package gitsafe

import (
	"errors"
	"strings"
)

// Change is a path that differs between two trees. An entry's mode is zero on
// the side that lacks it. A rename is two changes.
type Change struct {
	Path     string
	From, To Entry
}

var errTooDeep = errors.New("the tree is nested deeper than git allows")

// Diff lists the files, links and submodules that differ, in the index's order.
func (s *Store) Diff(from, to Hash) ([]Change, error) {
	var changes []Change
	err := s.compare("", from, to, func(c Change) (bool, error) {
		if c.From.Mode != Dir && c.To.Mode != Dir {
			changes = append(changes, c)
		}
		return true, nil
	})
	return changes, err
}

// Files lists every file, link and submodule of a tree under its whole path.
func (s *Store) Files(tree Hash) ([]Entry, error) {
	var files []Entry
	err := s.compare("", Hash{}, tree, func(c Change) (bool, error) {
		if c.To.Mode != Dir {
			files = append(files, Entry{c.Path, c.To.Mode, c.To.Hash})
		}
		return true, nil
	})
	return files, err
}

// compare visits each differing entry, and descends where visit says so.
func (s *Store) compare(prefix string, from, to Hash, visit func(Change) (bool, error)) error {
	if from == to {
		return nil
	}
	if strings.Count(prefix, "/") > maxDepth {
		return errTooDeep
	}
	before, err := s.Tree(from)
	if err != nil {
		return err
	}
	after, err := s.Tree(to)
	for err == nil && len(before)+len(after) > 0 {
		var c Change
		order := len(after) - len(before)
		if len(before) > 0 && len(after) > 0 {
			order = Compare(before[0], after[0])
		}
		if order <= 0 {
			c.Path, c.From, before = before[0].Name, before[0], before[1:]
		}
		if order >= 0 {
			c.Path, c.To, after = after[0].Name, after[0], after[1:]
		}
		if c.From == c.To {
			continue
		}
		c.Path = prefix + c.Path
		var descend bool
		if descend, err = visit(c); err == nil && descend && (c.From.Mode == Dir || c.To.Mode == Dir) {
			err = s.compare(c.Path+"/", c.From.Hash, c.To.Hash, visit)
		}
	}
	return err
}
