package task

import "github.com/taskr-dev/taskr/gitsafe"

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

// unsquashed returns a stand-in for a target that has an earlier state of the
// task as a squash. It has that state as a parent, so that a merge begins there.
func (t *handle) unsquashed(target side) (side, error) {
	l := t.Landed
	reaches := func(from, commit gitsafe.Hash) bool { ok, _ := t.store.IsAncestor(commit, from); return ok }
	if l.Head.IsZero() || l.Head == t.Head || !reaches(target.commit, l.Commit) || reaches(target.commit, l.Head) || !reaches(t.Head, l.Head) {
		return target, nil
	}
	tree, err := treeOf(t.store, target.commit)
	if err == nil {
		target.commit, err = t.store.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{target.commit, l.Head}, Message: "merge"})
	}
	return target, err
}
