package task

import (
	"context"

	"github.com/taskr-dev/taskr/gitsafe"
)

// A landed says that a task's commit Head went onto the branch Ref as Commit.
type landed struct {
	Head   gitsafe.Hash `json:"head"`
	Commit gitsafe.Hash `json:"commit"`
	Ref    string       `json:"ref"`
}

func (l landed) isOn(repo *gitsafe.Repo, store *gitsafe.Store, branch string) bool {
	tip, _ := repo.Ref(branch)
	if l.Commit.IsZero() || tip.IsZero() {
		return false
	}
	contained, _ := store.IsAncestor(l.Commit, tip)
	return contained
}

// justLanded reports whether a merge that was cut short had moved its branch.
func (r *record) justLanded(repo *gitsafe.Repo, store *gitsafe.Store) bool {
	return r.Landing.isOn(repo, store, r.Landing.Ref)
}

// safe reports whether a branch has the task's work now. A merge may have been undone since.
func (t *handle) safe() bool {
	if t.State == Merged && t.Landed.Head == t.Head && (t.Landed.isOn(t.repo, t.store, t.Landed.Ref) || t.Landed.isOn(t.repo, t.store, t.Target)) {
		return true
	}
	return t.Head != t.Base && landed{Commit: t.Head}.isOn(t.repo, t.store, t.Target)
}

// mergeSinceLanding is mergeTrees for the task and its target. A squash or an
// amend hides from git the state that has landed, so a side that lacks it gets
// a stand-in with that parent.
func (t *handle) mergeSinceLanding(ctx context.Context, target, ours, theirs side) (tree gitsafe.Hash, conflicts []string, err error) {
	l := t.Landed
	reaches := func(from, commit gitsafe.Hash) bool { ok, _ := t.store.IsAncestor(commit, from); return ok }
	hidden := !l.Head.IsZero() && l.Head != t.Head && reaches(target.commit, l.Commit) && !reaches(t.Head, l.Commit)
	for _, s := range []*side{&ours, &theirs} {
		if !hidden || reaches(s.commit, l.Head) {
			continue
		}
		if tree, err = treeOf(t.store, s.commit); err == nil {
			s.commit, err = t.store.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{s.commit, l.Head}, Message: "merge"})
		}
		if err != nil {
			return tree, nil, err
		}
	}
	return t.mergeTrees(ctx, t.store, ours, theirs)
}
