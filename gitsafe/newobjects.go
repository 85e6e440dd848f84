package gitsafe

import (
	"io/fs"

	"github.com/go-git/go-git/v5/plumbing"
)

// maxWalkedEntries bounds a walk of new objects. A few small trees that refer
// to each other many times can describe billions of paths.
const maxWalkedEntries = 5_000_000

// An objectVisitor receives an object, and the type that it is used as.
type objectVisitor func(Hash, plumbing.ObjectType) error

// walkNewObjects visits the commits between known and tip, and the trees and
// blobs in which each differs from its first parent. It visits an object once.
func (s *Store) walkNewObjects(tip Hash, known []Hash, visit objectVisitor) error {
	commits, err := s.Between(tip, known...)
	if err != nil {
		return err
	}
	w := objectWalk{store: s, visit: visit, seen: map[Hash]plumbing.ObjectType{}}
	for _, commit := range commits {
		if err := w.walkCommit(commit); err != nil {
			return err
		}
	}
	return nil
}

type objectWalk struct {
	store *Store
	visit objectVisitor
	// seen has the type too, so that an object that is used as two types is
	// visited, and checked, as both.
	seen    map[Hash]plumbing.ObjectType
	entries int
}

func (w *objectWalk) walkCommit(h Hash) error {
	commit, err := w.store.Commit(h)
	if err != nil {
		return err
	}
	var parent Commit
	if len(commit.Parents) > 0 {
		parent, err = w.store.Commit(commit.Parents[0])
		if err != nil {
			return err
		}
	}
	if commit.Tree != parent.Tree {
		if err := w.visitOnce(commit.Tree, plumbing.TreeObject); err != nil {
			return err
		}
		if err := w.store.walkChanges("", parent.Tree, commit.Tree, w.visitChange); err != nil {
			return err
		}
	}
	return w.visitOnce(h, plumbing.CommitObject)
}

func (w *objectWalk) visitChange(c Change) error {
	switch c.To.Mode {
	case 0: // a deletion needs no object
		return fs.SkipDir
	case Submodule: // its commit belongs to another repository
		return nil
	case Dir:
		return w.visitOnce(c.To.Hash, plumbing.TreeObject)
	}
	return w.visitOnce(c.To.Hash, plumbing.BlobObject)
}

func (w *objectWalk) visitOnce(h Hash, usedAs plumbing.ObjectType) error {
	w.entries++
	if w.entries > maxWalkedEntries {
		return ErrTooLarge
	}
	if w.seen[h] == usedAs {
		return nil
	}
	w.seen[h] = usedAs
	return w.visit(h, usedAs)
}
