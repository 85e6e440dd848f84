package sandboxgit

import (
	"context"
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/message"
)

// Replay is a rebase whose last tree is known beforehand, so that it never stops half way.
//
// Each commit is merged into the result of those before it. One that conflicts waits for the next that does
// not, such as the merge that resolved it, and takes the conflicted files from there. If commits in between
// change those files too, they are folded into one. One that adds nothing is left out.
type Replay struct {
	// Commits lead up to Tip, and are to lie in a line on Onto.
	Commits   []gitsafe.Hash
	Tip, Onto gitsafe.Hash
	// Settled are ancestors of Tip that count as merged into Onto.
	Settled []gitsafe.Hash
	// Marked have conflicts that are not resolved yet, and are folded too.
	Marked []gitsafe.Hash
	// Tree is that of the last commit. With IsDraft that commit is always a new one.
	Tree    gitsafe.Hash
	IsDraft bool
}

// Replay returns the new tip.
func (g *Git) Replay(ctx context.Context, store *gitsafe.Store, r Replay) (gitsafe.Hash, error) {
	entries, err := history.OldestFirst(store, r.Tip, r.Commits)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	p := &replayer{git: g, store: store, replay: r, tip: r.Onto}
	p.tree, err = history.TreeOf(store, r.Onto)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	p.merged, err = history.WithAncestors(store, r.Onto, r.Settled...)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	for _, entry := range entries {
		if err := p.take(ctx, entry); err != nil {
			return gitsafe.Hash{}, fmt.Errorf("replay commit %.12s: %w", entry.Hash, err)
		}
	}
	return p.tip, nil
}

type replayer struct {
	git    *Git
	store  *gitsafe.Store
	replay Replay
	// tip is the last new commit, and tree its tree.
	tip, tree gitsafe.Hash
	// merged has that tree too, and for ancestors the old commits that are done with.
	merged gitsafe.Hash
	// waiting are to go into the next new commit.
	waiting []history.Entry
}

func (p *replayer) take(ctx context.Context, entry history.Entry) error {
	if !entry.IsMerge() {
		p.waiting = append(p.waiting, entry)
	}
	tree, err := p.treeWith(ctx, entry)
	if err != nil || tree.IsZero() {
		return err
	}
	isDraft := p.replay.IsDraft && entry.Hash == p.replay.Tip
	if !isDraft {
		if err := p.separateWaiting(ctx, entry.Hash, tree); err != nil {
			return err
		}
	}
	return p.advance(entry, tree, isDraft)
}

// advance puts the waiting commits, up to an entry, into one with a tree.
func (p *replayer) advance(entry history.Entry, tree gitsafe.Hash, isDraft bool) error {
	parentTree, err := p.parentTree(entry)
	if err != nil {
		return err
	}
	if wasEmpty := entry.Tree == parentTree; tree != p.tree || wasEmpty || isDraft {
		if err := p.commit(entry, tree, isDraft); err != nil {
			return err
		}
	}
	p.waiting = nil
	p.merged, err = p.store.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{p.merged, entry.Hash}, Message: "merge"})
	return err
}

// parentTree is zero for a commit that has no parent, or several.
func (p *replayer) parentTree(entry history.Entry) (gitsafe.Hash, error) {
	if len(entry.Parents) != 1 {
		return gitsafe.Hash{}, nil
	}
	return history.TreeOf(p.store, entry.Parents[0])
}

func (p *replayer) isMarked(commit gitsafe.Hash) bool {
	return slices.Contains(p.replay.Marked, commit)
}

func (p *replayer) merge(ctx context.Context, entry history.Entry) (Merged, error) {
	return p.git.Merge(ctx, p.store, Side{Label: "new", Commit: p.merged}, Side{Label: "old", Commit: entry.Hash})
}

// treeWith returns zero for a commit that has to wait.
func (p *replayer) treeWith(ctx context.Context, entry history.Entry) (gitsafe.Hash, error) {
	parentTree, err := p.parentTree(entry)
	switch {
	case err != nil:
		return gitsafe.Hash{}, err
	case entry.Hash == p.replay.Tip:
		return p.replay.Tree, nil
	case p.isMarked(entry.Hash):
		return gitsafe.Hash{}, nil
	case parentTree == p.tree:
		return entry.Tree, nil
	}
	merged, err := p.merge(ctx, entry)
	if err != nil || len(merged.Conflicts) > 0 {
		return gitsafe.Hash{}, err
	}
	return merged.Tree, nil
}

func (p *replayer) commit(entry history.Entry, tree gitsafe.Hash, mustBeNew bool) (err error) {
	parents := []gitsafe.Hash{p.tip}
	p.tree = tree
	if isInPlace := tree == entry.Tree && slices.Equal(parents, entry.Parents); isInPlace && !mustBeNew {
		p.tip = entry.Hash
		return nil
	}
	commit := entry.Commit
	if len(p.waiting) > 0 {
		commit = p.waiting[0].Commit
	} else {
		commit.Message = message.FromMerge(entry.Message)
	}
	if len(p.waiting) > 1 {
		commit.Message = foldedMessage(p.waiting)
	}
	commit.Tree = tree
	commit.Parents = parents
	p.tip, err = p.store.RewriteCommit(commit, nil)
	return err
}

// foldedMessage is for a commit by the author of the first of some commits.
func foldedMessage(entries []history.Entry) string {
	var others []message.Trailer
	for _, entry := range entries {
		if entry.Author() != entries[0].Author() && message.IsTelling(entry.Message) {
			others = append(others, message.CoAuthor(entry.Author()))
		}
	}
	return message.Join(history.Messages(entries), others...)
}
