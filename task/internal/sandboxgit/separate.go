package sandboxgit

import (
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// This file keeps the commits of a [Replay] apart that lie between a conflict and its resolution.

// separateWaiting gives waiting commits a commit of their own where it can. The rest go on
// waiting for the commit that ends their conflicts, whose new tree is resolved.
func (p *replayer) separateWaiting(ctx context.Context, end, resolved gitsafe.Hash) error {
	held := p.waiting
	p.waiting = nil
	for i, entry := range held {
		p.waiting = append(p.waiting, entry)
		if entry.Hash == end || p.isMarked(entry.Hash) {
			continue
		}
		tree, err := p.resolvedTreeWith(ctx, entry, held[i+1:], resolved)
		if err != nil {
			return err
		}
		if tree.IsZero() {
			continue
		}
		if err := p.advance(entry, tree, false); err != nil {
			return err
		}
	}
	return nil
}

// resolvedTreeWith merges a commit, and takes the files that conflict from the resolved tree.
// It returns zero if those would bring along the work of later commits, or if it can take the whole tree.
func (p *replayer) resolvedTreeWith(ctx context.Context, entry history.Entry, later []history.Entry, resolved gitsafe.Hash) (gitsafe.Hash, error) {
	merged, err := p.merge(ctx, entry)
	if err != nil || len(merged.Conflicts) == 0 {
		return merged.Tree, err
	}
	isChangedLater, err := p.changeConflicted(later, merged)
	if err != nil || isChangedLater || len(later) == 0 {
		return gitsafe.Hash{}, err
	}
	var edits []gitsafe.Entry
	for _, path := range merged.Conflicts {
		file, err := p.store.Lookup(resolved, path)
		if err != nil {
			return gitsafe.Hash{}, err
		}
		file.Name = path
		edits = append(edits, file)
	}
	return history.EditTree(p.store, merged.Tree, edits)
}

// changeConflicted reports whether some commits change a file that conflicts in a merge. Those that resolve conflicts do not count.
func (p *replayer) changeConflicted(entries []history.Entry, merged Merged) (bool, error) {
	isConflicted := func(change gitsafe.Change) bool {
		for path, versions := range merged.Versions {
			// If the target has renamed the file, only its content tells.
			if theirs := versions[2]; path == change.Path || (theirs.Mode != 0 && theirs.Hash == change.From.Hash) {
				return true
			}
		}
		return false
	}
	for _, entry := range entries {
		if resolves := slices.ContainsFunc(entry.Parents, p.isMarked); resolves {
			continue
		}
		changes, err := history.ChangesBy(p.store, entry.Hash)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(changes, isConflicted) {
			return true, nil
		}
	}
	return false, nil
}
