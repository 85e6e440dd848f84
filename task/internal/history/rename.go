package history

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
)

// Renames finds, by their reflogs, the branches that `git branch -m` has renamed. It reads those once, and only if a branch is missing.
type Renames struct {
	Repo *gitsafe.Repo

	byOldRef map[string][]rename
}

type rename struct {
	// ref is the branch's name now, which may be the result of later renames.
	ref  string
	time time.Time
}

// Follow returns the full name of a branch that was ref at some time. While a branch has that name, it is that.
func (r *Renames) Follow(ref string, since time.Time) (string, error) {
	if ref == "" {
		return ref, nil
	}
	tip, err := r.Repo.Ref(ref)
	if err != nil || !tip.IsZero() {
		return ref, err
	}
	if r.byOldRef == nil {
		if err := r.read(); err != nil {
			return ref, err
		}
	}
	last := rename{ref: ref, time: since.Truncate(time.Second)}
	for _, each := range r.byOldRef[ref] {
		if !each.time.Before(last.time) {
			last = each
		}
	}
	return last.ref, nil
}

func (r *Renames) read() error {
	branches, err := r.Repo.Refs(BranchRef(""))
	if err != nil {
		return err
	}
	r.byOldRef = map[string][]rename{}
	for _, ref := range slices.Sorted(maps.Keys(branches)) {
		for _, move := range r.Repo.Reflog(ref) {
			if names, isRename := strings.CutPrefix(move.Reason, "Branch: renamed "); isRename {
				old, _, _ := strings.Cut(names, " ")
				r.byOldRef[old] = append(r.byOldRef[old], rename{ref: ref, time: move.Time})
			}
		}
	}
	return nil
}
