package history

import (
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
)

// Landing says that a task's commit Head went onto the branch Ref as Commit.
// It is part of the stored record.
type Landing struct {
	Head   gitsafe.Hash `json:"head"`
	Commit gitsafe.Hash `json:"commit"`
	Ref    string       `json:"ref"`
	// From is where the branch was before. It is zero if the work got there
	// without taskr, and in the records of the first release.
	From gitsafe.Hash `json:"from,omitzero"`
	// IsProposal says that Ref is a branch for a pull request. From is zero if this made it.
	IsProposal bool `json:"proposal,omitempty"`
	// For a proposal of a task with a parent, Base is the commit of that branch which has the
	// parent's work, and Below the commit of the task which does.
	Base  gitsafe.Hash `json:"base,omitzero"`
	Below gitsafe.Hash `json:"below,omitzero"`
}

// IsSameMove reports whether two landings have put the same commit on the same branch.
func (l Landing) IsSameMove(other Landing) bool {
	return l.Ref == other.Ref && l.Commit == other.Commit
}

// GoesBeyond reports whether the landing has a task's commit and later ones, as when the task has been reset since.
func (l Landing) GoesBeyond(store *gitsafe.Store, head gitsafe.Hash) (bool, error) {
	if l.Head == head {
		return false, nil
	}
	return Contains(store, l.Head, head)
}

// LandingIn returns the first of some landings that tip has, or else the zero one.
func LandingIn(store *gitsafe.Store, tip gitsafe.Hash, landings []Landing) (Landing, error) {
	for _, landing := range landings {
		if found, err := Contains(store, tip, landing.Commit); err != nil || found {
			return landing, err
		}
	}
	return Landing{}, nil
}

// Split sorts the commits that head has and tip lacks. Those that one of the settled commits
// contains stay behind, since tip has their work already or is not to get it. The others are ahead.
func Split(store *gitsafe.Store, head, tip gitsafe.Hash, settled ...gitsafe.Hash) (ahead, behind []gitsafe.Hash, err error) {
	all, err := Only(store, head, tip)
	if err != nil {
		return nil, nil, err
	}
	ahead, err = Only(store, head, append(slices.Clip(settled), tip)...)
	return ahead, Except(all, ahead), err
}

// Versions are those of a path that a merge has to join: of its base, our side and theirs. It is part of the stored record.
type Versions [3]struct {
	Mode gitsafe.Mode `json:"mode,omitempty"`
	Hash gitsafe.Hash `json:"hash,omitzero"`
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
	newWork, err = WithAncestors(store, work, l.Head)
	if err != nil {
		return work, target, err
	}
	newTarget, err = WithAncestors(store, target, l.Head)
	return newWork, newTarget, err
}

// isHidden reports whether the work has gone on since the landing, without taking the landed commit in.
func (l Landing) isHidden(store *gitsafe.Store, work, target gitsafe.Hash) (bool, error) {
	if l.Head.IsZero() || l.Head == work || !store.Has(l.Head) {
		return false, nil
	}
	onTarget, err := Contains(store, target, l.Commit)
	if err != nil || !onTarget {
		return false, err
	}
	inWork, err := Contains(store, work, l.Commit)
	return !inWork, err
}

// WithAncestors returns commit, or a stand-in with the same tree, that contains
// some further commits. A merge with that takes those for merged, and undone since.
func WithAncestors(store *gitsafe.Store, commit gitsafe.Hash, ancestors ...gitsafe.Hash) (gitsafe.Hash, error) {
	parents := []gitsafe.Hash{commit}
	for _, ancestor := range ancestors {
		if ancestor.IsZero() || !store.Has(ancestor) {
			continue
		}
		missing, err := Only(store, ancestor, parents...)
		if err != nil {
			return commit, err
		}
		if len(missing) > 0 {
			parents = append(parents, ancestor)
		}
	}
	if len(parents) == 1 {
		return commit, nil
	}
	tree, err := TreeOf(store, commit)
	if err != nil {
		return commit, err
	}
	standIn, err := store.WriteCommit(gitsafe.Commit{Tree: tree, Parents: parents, Message: "merge"})
	if err != nil {
		return commit, fmt.Errorf("write a stand-in for %.12s: %w", commit, err)
	}
	return standIn, nil
}

// Tops returns those of some commits that are the parent of none of the others.
func Tops(store *gitsafe.Store, commits []gitsafe.Hash) ([]gitsafe.Hash, error) {
	var parents []gitsafe.Hash
	for _, hash := range commits {
		commit, err := Read(store, hash)
		if err != nil {
			return nil, err
		}
		parents = append(parents, commit.Parents...)
	}
	return Except(commits, parents), nil
}
