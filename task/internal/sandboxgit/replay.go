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
// Each commit is merged into the result of those before it. One that conflicts is folded
// into the next that does not, such as the merge that resolved it. One that adds nothing is left out.
type Replay struct {
	// Commits lead up to Tip, and are to lie in a line on Onto.
	Commits   []gitsafe.Hash
	Tip, Onto gitsafe.Hash
	// Settled are ancestors of Tip that count as merged into Onto.
	Settled []gitsafe.Hash
	// Marked have conflict markers, and are folded too.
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
	var parentTree gitsafe.Hash
	var err error
	if len(entry.Parents) == 1 {
		parentTree, err = history.TreeOf(p.store, entry.Parents[0])
		if err != nil {
			return err
		}
	}
	tree, err := p.treeWith(ctx, entry, parentTree)
	if err != nil || tree.IsZero() {
		return err
	}
	isDraft := p.replay.IsDraft && entry.Hash == p.replay.Tip
	if wasEmpty := entry.Tree == parentTree; tree != p.tree || wasEmpty || isDraft {
		if err := p.commit(entry, tree, isDraft); err != nil {
			return err
		}
	}
	p.waiting = nil
	p.merged, err = p.store.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{p.merged, entry.Hash}, Message: "merge"})
	return err
}

// treeWith returns zero for a commit that has to be folded.
func (p *replayer) treeWith(ctx context.Context, entry history.Entry, parentTree gitsafe.Hash) (gitsafe.Hash, error) {
	switch {
	case entry.Hash == p.replay.Tip:
		return p.replay.Tree, nil
	case slices.Contains(p.replay.Marked, entry.Hash):
		return gitsafe.Hash{}, nil
	case parentTree == p.tree:
		return entry.Tree, nil
	}
	merged, err := p.git.Merge(ctx, p.store, Side{Label: "new", Commit: p.merged}, Side{Label: "old", Commit: entry.Hash})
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
	}
	if len(p.waiting) > 1 {
		commit.Message = message.Join(history.Messages(p.waiting)...)
	}
	commit.Tree = tree
	commit.Parents = parents
	p.tip, err = p.store.RewriteCommit(commit, nil)
	return err
}
