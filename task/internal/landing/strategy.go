package landing

import (
	"cmp"
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
)

// Strategy says what history a landing leaves. Each keeps the target's old tip on its first-parent chain.
type Strategy struct {
	// Squash makes one commit on the target. Otherwise it is a fast-forward or a merge commit.
	Squash bool
	// Message, if set, is that of the commit that is made. There is no fast-forward then.
	Message string
}

// Action is what a strategy does with a plan. The words are shown to programs.
type Action string

// The actions.
const (
	Blocked     Action = "blocked"
	Nothing     Action = "nothing"
	FastForward Action = "fast-forward"
	MergeCommit Action = "merge"
	Squash      Action = "squash"
)

func (s Strategy) action(plan Plan) Action {
	switch {
	case plan.IsBlocked():
		return Blocked
	case plan.AlreadyIn:
		return Nothing
	case s.Squash && plan.After == plan.Before: // it would add neither files nor history
		return Nothing
	case s.Squash:
		return Squash
	case plan.Linear && s.Message == "":
		return FastForward
	}
	return MergeCommit
}

// newTip returns the commit to move the target to, for a plan that has something to land.
func (s Strategy) newTip(source Source, target Target, plan Plan) (gitsafe.Hash, error) {
	if s.action(plan) == FastForward {
		return source.Commit, nil
	}
	commit := gitsafe.Commit{Tree: plan.After, Parents: []gitsafe.Hash{target.Tip}}
	if s.Squash {
		commit.Message = cmp.Or(s.Message, source.SquashMessage)
	} else {
		commit.Parents = append(commit.Parents, source.Commit)
		commit.Message = cmp.Or(s.Message, "Merge "+source.Label)
	}
	tip, err := source.Objects.WriteCommit(commit)
	if err != nil {
		return tip, fmt.Errorf("commit the merge of %s: %w", source.Label, err)
	}
	return tip, nil
}
