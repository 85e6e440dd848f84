package landing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/problem"
)

// Action is what a strategy does with a plan. The words are shown to programs, and the last three name the strategies.
type Action string

// The actions.
const (
	Blocked     Action = "blocked"
	Nothing     Action = "nothing"
	FastForward Action = "fast-forward"
	MergeCommit Action = "merge"
	Squash      Action = "squash"
	Rebase      Action = "rebase"
)

// Strategy says what history a landing leaves. Each lands the plan's tree, and keeps the target's old tip on its first-parent chain.
type Strategy struct {
	// Kind is MergeCommit, which may also fast-forward, or Squash or Rebase.
	Kind Action
	// Message, if set, is that of the merge or squash commit. There is no fast-forward then.
	Message string
}

func (o Options) checkStrategy() error {
	kind := Action(o.Strategy)
	switch {
	case !slices.Contains([]Action{"", MergeCommit, Squash, Rebase}, kind):
		return problem.Usage(fmt.Sprintf("there is no strategy %q", o.Strategy), "choose merge, squash or rebase")
	case o.Squash && kind != "" && kind != Squash:
		return problem.Usage("both squash and "+o.Strategy+" are asked for", "choose one")
	case o.Together && o.NewBranch != "":
		return problem.Usage("--together is for a branch that exists", "make it with `git branch`, and give --into")
	case o.Message != "" && strings.TrimSpace(o.Message) == "":
		return problem.Usage("the message is blank", "write one, or leave it out")
	case kind == Rebase && o.Message != "":
		return problem.Usage("a rebase keeps the messages of its commits, and has none of its own", "leave out the message, or give --squash")
	}
	return nil
}

// strategy takes the one that the settings choose, which may be empty.
func (o Options) strategy(configured string) Strategy {
	s := Strategy{Kind: Action(cmp.Or(o.Strategy, configured)), Message: o.Message}
	switch {
	case o.Squash:
		s.Kind = Squash
	case s.Kind == "", s.Kind == Rebase && o.Message != "":
		s.Kind = MergeCommit
	}
	return s
}

func (s Strategy) action(plan Plan) Action {
	// Empty commits that lie on the tip were made on purpose. Any others would repeat what the target has.
	addsNoFiles := plan.After == plan.Before && (s.Kind == Squash || !plan.Linear)
	// A pull request needs those commits also if they change none of its files, or its conflict stays.
	bringsUpstream := len(plan.upstream) > 0
	switch {
	case plan.IsBlocked():
		return Blocked
	case plan.AlreadyIn, addsNoFiles && !bringsUpstream:
		return Nothing
	case s.Kind == Squash:
		return Squash
	case s.Message != "":
		return MergeCommit
	case s.Kind == Rebase, plan.mustRebase:
		return Rebase
	case plan.Linear:
		return FastForward
	}
	return MergeCommit
}
