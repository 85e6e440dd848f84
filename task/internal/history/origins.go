package history

import (
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
)

// Origins says how the commits on a task's branch got there. It is part of the stored record.
//
// A commit is the task's own, or was brought in from another branch, or else it
// came from the target. That last kind is not listed: while the target has it,
// nobody asks, and once the target has dropped it, it is whatever remains.
type Origins struct {
	// Own were made in the task: by its agent, by the user in its directory, or by a snapshot.
	Own []gitsafe.Hash `json:"own,omitempty"`
	// Brought came in while the target lacked them: by `start --base`, `sync --from` or a git merge.
	Brought []Span `json:"brought,omitempty"`
	// Marked have conflicts that are not resolved yet. If somebody commits on top of one, the two land as one commit.
	Marked []gitsafe.Hash `json:"marked,omitempty"`
}

// Span is the commits that Tip contains and none of Without does.
type Span struct {
	Tip     gitsafe.Hash   `json:"tip"`
	Without []gitsafe.Hash `json:"without,omitempty"`
}

// Clone returns a copy that can be changed without changing o, which may be nil.
func (o *Origins) Clone() *Origins {
	if o == nil {
		return nil
	}
	return &Origins{Own: slices.Clone(o.Own), Brought: slices.Clone(o.Brought), Marked: slices.Clone(o.Marked)}
}

// AddOwn counts commits as the task's own.
func (o *Origins) AddOwn(commits ...gitsafe.Hash) {
	o.Own = append(o.Own, Except(commits, o.Own)...)
}

// Mark adds a commit to Marked, if it is the task's own.
func (o *Origins) Mark(commit gitsafe.Hash) {
	if slices.Contains(o.Own, commit) && !slices.Contains(o.Marked, commit) {
		o.Marked = append(o.Marked, commit)
	}
}

// Bring counts as brought in the commits that tip contains and none of the others does. It returns them.
func (o *Origins) Bring(store *gitsafe.Store, tip gitsafe.Hash, others ...gitsafe.Hash) ([]gitsafe.Hash, error) {
	commits, err := Only(store, tip, others...)
	if err != nil || len(commits) == 0 {
		return nil, err
	}
	// The others may be many, and git may prune them. The span's own parents say the same.
	below, err := parentsOutside(store, commits)
	if err != nil {
		return nil, err
	}
	o.Brought = append(o.Brought, Span{Tip: tip, Without: below})
	return commits, nil
}

// Dropped picks, among some commits of the task, those that it got from its target and that have since
// been amended or reset out of that. A target that has no tip has dropped none.
func (o *Origins) Dropped(store *gitsafe.Store, commits []gitsafe.Hash, head, targetTip gitsafe.Hash) ([]gitsafe.Hash, error) {
	if len(commits) == 0 || targetTip.IsZero() {
		return nil, nil
	}
	notOnTarget, err := Only(store, head, targetTip)
	if err != nil {
		return nil, err
	}
	remaining := Except(Among(commits, notOnTarget), o.Own)
	for _, span := range o.Brought {
		if len(remaining) == 0 || !store.Has(span.Tip) {
			continue
		}
		brought, err := Only(store, span.Tip, span.Without...)
		if err != nil {
			return nil, err
		}
		remaining = Except(remaining, brought)
	}
	return remaining, nil
}

// Except returns the commits that are not among the unwanted ones, in their order.
func Except(commits, unwanted []gitsafe.Hash) []gitsafe.Hash {
	isUnwanted := setOf(unwanted)
	return slices.DeleteFunc(slices.Clone(commits), func(commit gitsafe.Hash) bool { return isUnwanted[commit] })
}

// Among returns the commits that are also among the wanted ones, in their order.
func Among(commits, wanted []gitsafe.Hash) []gitsafe.Hash {
	return Except(commits, Except(commits, wanted))
}

func setOf(commits []gitsafe.Hash) map[gitsafe.Hash]bool {
	set := make(map[gitsafe.Hash]bool, len(commits))
	for _, commit := range commits {
		set[commit] = true
	}
	return set
}

// parentsOutside returns the parents of some commits that are not among those commits, newest first.
func parentsOutside(store *gitsafe.Store, commits []gitsafe.Hash) ([]gitsafe.Hash, error) {
	seen := setOf(commits)
	var outside []gitsafe.Hash
	for _, hash := range commits {
		commit, err := Read(store, hash)
		if err != nil {
			return nil, err
		}
		// In a merge of another branch, the last parent is the newer commit of that branch.
		for _, parent := range slices.Backward(commit.Parents) {
			if !seen[parent] {
				seen[parent] = true
				outside = append(outside, parent)
			}
		}
	}
	return outside, nil
}
