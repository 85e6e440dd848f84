package landing

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/message"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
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
	switch {
	case plan.IsBlocked():
		return Blocked
	case plan.AlreadyIn, addsNoFiles:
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

// A builder makes the commits of one landing, in the source's objects.
type builder struct {
	git      *sandboxgit.Git
	strategy Strategy
	source   Source
	target   Target
	plan     Plan
}

// newTip returns the commit to move the target to, for a plan that has something to land.
func (b builder) newTip(ctx context.Context) (gitsafe.Hash, error) {
	tip, err := b.build(ctx)
	if err != nil {
		return tip, fmt.Errorf("commit the merge of %s: %w", b.source.Label, err)
	}
	return tip, nil
}

func (b builder) build(ctx context.Context) (gitsafe.Hash, error) {
	action := b.strategy.action(b.plan)
	if action == Squash {
		return b.squashOrRebase(ctx, Squash)
	}
	var work gitsafe.Hash
	var err error
	if action == Rebase || b.plan.mustRebase {
		work, err = b.squashOrRebase(ctx, Rebase)
	} else {
		work, err = history.Rewrite{Commits: b.plan.ahead, Folded: b.source.marked()}.Apply(b.source.Objects, b.source.Commit)
	}
	if err != nil || action != MergeCommit {
		return work, err
	}
	return b.commit(b.plan.After, cmp.Or(b.strategy.Message, "Merge "+b.source.Label), b.target.Tip, work)
}

// squashOrRebase first gives a pull request the commits of its own target that the work has taken in, by a merge.
func (b builder) squashOrRebase(ctx context.Context, action Action) (gitsafe.Hash, error) {
	objects := b.source.Objects
	onto := b.target.Tip
	for _, upstream := range b.plan.upstream {
		merged, err := b.git.Merge(ctx, objects, sandboxgit.Side{Label: "branch", Commit: onto}, sandboxgit.Side{Label: "upstream", Commit: upstream})
		if err != nil {
			return onto, err
		}
		if len(merged.Conflicts) > 0 { // only the work as a whole resolves them
			return b.squash(append([]gitsafe.Hash{b.target.Tip}, b.plan.upstream...)...)
		}
		onto, err = b.commit(merged.Tree, "Merge "+b.target.UpstreamName+" into "+history.ShortName(b.target.Ref), onto, upstream)
		if err != nil || merged.Tree == b.plan.After {
			return onto, err
		}
	}
	if action == Squash {
		return b.squash(onto)
	}
	return b.git.Replay(ctx, objects, sandboxgit.Replay{
		Commits: b.plan.ahead,
		Tip:     b.source.Commit,
		Onto:    onto,
		Settled: b.plan.settled,
		Marked:  b.source.marked(),
		Tree:    b.plan.After,
	})
}

func (b builder) squash(parents ...gitsafe.Hash) (gitsafe.Hash, error) {
	text := b.strategy.Message
	if text == "" {
		var err error
		text, err = b.squashMessage()
		if err != nil {
			return gitsafe.Hash{}, err
		}
	}
	return b.commit(b.plan.After, text, parents...)
}

// squashMessage joins the messages of the commits, and credits their authors.
func (b builder) squashMessage() (string, error) {
	objects := b.source.Objects
	entries, err := history.OldestFirst(objects, b.source.Commit, b.plan.ahead)
	if err != nil {
		return "", err
	}
	landedBefore, err := b.landedMessages()
	if err != nil {
		return "", err
	}
	messages := slices.DeleteFunc(history.Messages(entries), func(text string) bool { return slices.Contains(landedBefore, text) })
	// The first prompt describes the work as a whole, and not a later part of it.
	isLaterPart := !b.plan.landed.Head.IsZero() && len(messages) > 0
	text := b.source.Summary
	if isLaterPart || slices.ContainsFunc(messages, message.IsTelling) {
		text = message.WithTask(message.Join(messages...), b.source.Task)
	}
	for _, entry := range entries {
		if !entry.IsMerge() && entry.Author() != b.git.Repo.Author() {
			text = message.WithTrailer(text, "Co-authored-by", entry.Author())
		}
	}
	return text, nil
}

// landedMessages are those of the commits of the last landing, if the work has since been rebased and so has copies of them.
func (b builder) landedMessages() ([]string, error) {
	objects := b.source.Objects
	head := b.plan.landed.Head
	if head.IsZero() || !objects.Has(head) {
		return nil, nil
	}
	commits, err := history.Only(objects, head, b.source.Commit)
	if err != nil {
		return nil, err
	}
	entries, err := history.OldestFirst(objects, head, commits)
	return history.Messages(entries), err
}

func (b builder) commit(tree gitsafe.Hash, text string, parents ...gitsafe.Hash) (gitsafe.Hash, error) {
	return b.source.Objects.WriteCommit(gitsafe.Commit{Tree: tree, Parents: parents, Message: text})
}

// sign returns tip with a signature on each commit that the landing adds. Commits of other branches stay as they are.
// Signed has what became of the commits below, if those are to land too.
func (b builder) sign(tip gitsafe.Hash, signer *gitsafe.Signer, signed map[gitsafe.Hash][]gitsafe.Hash) (gitsafe.Hash, error) {
	objects := b.source.Objects
	added, err := history.Only(objects, tip, b.target.Tip)
	if err != nil {
		return tip, err
	}
	made, err := history.Only(objects, tip, b.target.Tip, b.source.Commit)
	if err != nil {
		return tip, err
	}
	if b.source.Origins != nil {
		made = append(made, b.source.Origins.Own...)
	}
	return history.Rewrite{Commits: added, Renewed: made, Signer: signer, Replaced: signed}.Apply(objects, tip)
}
