package task

import (
	"errors"

	"github.com/taskr-dev/taskr/gitsafe"
)

// An aside refuses to commit a tree, since the user is in the middle of
// something else in the task's directory.
type aside struct {
	error
	tree gitsafe.Hash
}

func (a *aside) Unwrap() error { return a.error }

// checkAside lets work on a detached HEAD through: no other ref would keep it.
func (t *handle) checkAside(tree, tip, tipTree gitsafe.Hash) error {
	where, back := " in the directory of task "+t.Name, "run `git switch "+short(t.branch())+"` there"
	switch operation, branch := t.linked.Busy(), t.linked.Branch(); {
	case operation != "":
		return &aside{refusal("a git "+operation+" is under way"+where, "finish or abort it there"), tree}
	case branch == t.branch() || tree == tipTree:
		return nil
	case branch != "":
		return &aside{refusal("the branch "+short(branch)+" is checked out"+where, back), tree}
	}
	head, _ := t.linked.Ref("HEAD")
	target, _ := t.repo.Ref(t.Target)
	headTree, _ := treeOf(t.store, head)
	if own, _ := t.store.Between(head, tip, target); len(own) == 0 && tree == headTree {
		return &aside{refusal("another commit is checked out"+where, back), tree}
	}
	return nil
}

// current returns the tree of the task's files, also if that cannot be committed just now.
func (t *handle) current() (gitsafe.Hash, error) {
	err := t.refresh()
	if a, ok := errors.AsType[*aside](err); ok {
		return a.tree, nil
	}
	return t.Tree, err
}
