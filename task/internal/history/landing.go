package history

import (
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
)

// Landing says that a task's commit Head went onto the branch Ref as Commit.
// It is part of the stored record.
type Landing struct {
	Head   gitsafe.Hash `json:"head"`
	Commit gitsafe.Hash `json:"commit"`
	Ref    string       `json:"ref"`
}

// Reveal prepares a merge of a task's work with its target, after the landing.
//
// A squash or an amend hides from git that the two have Head in common, so git
// would merge from the older fork point and bring back what the task has deleted
// since. Reveal therefore replaces each side that lacks Head with a stand-in,
// which has the same tree and Head as a further parent.
func (l Landing) Reveal(store *gitsafe.Store, work, target gitsafe.Hash) (newWork, newTarget gitsafe.Hash, err error) {
	hidden, err := l.isHidden(store, work, target)
	if err != nil || !hidden {
		return work, target, err
	}
	newWork, err = withAncestor(store, work, l.Head)
	if err != nil {
		return work, target, err
	}
	newTarget, err = withAncestor(store, target, l.Head)
	return newWork, newTarget, err
}

// isHidden reports whether the work has gone on since the landing, without taking the landed commit in.
func (l Landing) isHidden(store *gitsafe.Store, work, target gitsafe.Hash) (bool, error) {
	if l.Head.IsZero() || l.Head == work {
		return false, nil
	}
	onTarget, err := Contains(store, target, l.Commit)
	if err != nil || !onTarget {
		return false, err
	}
	inWork, err := Contains(store, work, l.Commit)
	return !inWork, err
}

// withAncestor returns commit, or a stand-in for it that contains ancestor.
func withAncestor(store *gitsafe.Store, commit, ancestor gitsafe.Hash) (gitsafe.Hash, error) {
	contained, err := Contains(store, commit, ancestor)
	if err != nil || contained {
		return commit, err
	}
	tree, err := TreeOf(store, commit)
	if err != nil {
		return commit, err
	}
	standIn, err := store.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{commit, ancestor}, Message: "merge"})
	if err != nil {
		return commit, fmt.Errorf("write a stand-in for %.12s: %w", commit, err)
	}
	return standIn, nil
}
