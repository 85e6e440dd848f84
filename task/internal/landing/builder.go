package landing

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/message"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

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
		work, err = history.Rewrite{Commits: b.plan.ahead, Folded: b.source.marked()}.Apply(b.source.Objects, b.plan.head)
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
	subject := "Merge " + b.target.UpstreamName + " into " + b.target.PullRequest
	for _, upstream := range b.plan.upstream {
		standIn := upstream
		var err error
		if b.plan.isRestack {
			standIn, err = history.WithAncestors(objects, upstream, b.plan.landed.Base)
			if err != nil {
				return onto, err
			}
		}
		merged, err := b.git.Merge(ctx, objects, sandboxgit.Side{Label: "branch", Commit: onto}, sandboxgit.Side{Label: "upstream", Commit: standIn})
		if err != nil {
			return onto, err
		}
		if len(merged.Conflicts) > 0 || len(b.plan.ahead) == 0 { // only the work as a whole resolves them
			return b.mergeAllAtOnce(subject)
		}
		onto, err = b.commit(merged.Tree, subject, onto, upstream)
		if err != nil || merged.Tree == b.plan.After {
			return onto, err
		}
	}
	if action == Squash {
		return b.squash(onto)
	}
	return b.git.Replay(ctx, objects, sandboxgit.Replay{
		Commits: b.plan.ahead,
		Tip:     b.plan.head,
		Onto:    onto,
		Settled: b.plan.settled,
		Marked:  b.source.marked(),
		Tree:    b.plan.After,
	})
}

// mergeAllAtOnce makes one commit that has the upstream's commits and all the new work.
func (b builder) mergeAllAtOnce(subject string) (gitsafe.Hash, error) {
	entries, err := b.newEntries()
	if err != nil {
		return gitsafe.Hash{}, err
	}
	messages := history.Messages(entries)
	if b.strategy.Message != "" {
		messages = []string{b.strategy.Message}
	}
	text := message.Join(append([]string{subject}, messages...))
	return b.commit(b.plan.After, text, append([]gitsafe.Hash{b.target.Tip}, b.plan.upstream...)...)
}

// squash keeps the author if all commits have the same. Otherwise the user is, and the others get a trailer.
func (b builder) squash(parent gitsafe.Hash) (gitsafe.Hash, error) {
	entries, err := b.newEntries()
	if err != nil {
		return gitsafe.Hash{}, err
	}
	var others []string
	for _, entry := range entries {
		if author := entry.Author(); author != b.git.Repo.Author() {
			others = append(others, author)
		}
	}
	var commit gitsafe.Commit
	if len(others) == len(entries) && len(slices.Compact(slices.Clone(others))) == 1 {
		commit = entries[0].Commit
		others = nil
	}
	trailers := []message.Trailer{message.Task(b.source.Task)}
	for _, author := range others {
		trailers = append(trailers, message.CoAuthor(author))
	}
	text := b.squashMessage(history.Messages(b.ownFirst(entries)), trailers)
	commit.Tree = b.plan.After
	commit.Parents = []gitsafe.Hash{parent}
	commit.Message = cmp.Or(b.strategy.Message, text)
	return b.source.Objects.RewriteCommit(commit, nil)
}

// ownFirst puts the commits that were made in the task before those that it has brought in.
func (b builder) ownFirst(entries []history.Entry) []history.Entry {
	var own, others []history.Entry
	for _, entry := range entries {
		if b.source.Origins != nil && slices.Contains(b.source.Origins.Own, entry.Hash) {
			own = append(own, entry)
		} else {
			others = append(others, entry)
		}
	}
	return append(own, others...)
}

func (b builder) squashMessage(messages []string, trailers []message.Trailer) string {
	// The first prompt describes the work as a whole, and not a later part of it.
	isLaterPart := !b.plan.landed.Head.IsZero() && len(messages) > 0
	if isLaterPart || slices.ContainsFunc(messages, message.IsTelling) {
		return message.Join(messages, trailers...)
	}
	return message.With(b.source.Summary, trailers...)
}

// newEntries returns the commits that land, oldest first, without merges and without copies of those that have landed.
func (b builder) newEntries() ([]history.Entry, error) {
	entries, err := history.OldestFirst(b.source.Objects, b.plan.head, b.plan.ahead)
	if err != nil {
		return nil, err
	}
	landed, err := b.landedMessages()
	return slices.DeleteFunc(entries, func(e history.Entry) bool { return e.IsMerge() || slices.Contains(landed, e.Message) }), err
}

// landedMessages are those of the commits of the last landing, if the work has since been rebased and so has copies of them.
func (b builder) landedMessages() ([]string, error) {
	objects := b.source.Objects
	head := b.plan.landed.Head
	if head.IsZero() || !objects.Has(head) {
		return nil, nil
	}
	commits, err := history.Only(objects, head, b.plan.head)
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
	added, err := history.Only(objects, tip, b.target.Tip, b.target.Upstream)
	if err != nil {
		return tip, err
	}
	made, err := history.Only(objects, tip, b.target.Tip, b.source.Commit)
	if err != nil {
		return tip, err
	}
	if b.strategy.Kind == Squash { // within a second, that of one commit is that very commit
		made = append(made, tip)
	}
	if b.source.Origins != nil {
		made = append(made, b.source.Origins.Own...)
	}
	return history.Rewrite{Commits: added, Renewed: made, Signer: signer, Replaced: signed}.Apply(objects, tip)
}
