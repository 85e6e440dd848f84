package workspace

import (
	"context"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// TreeAtLastMessage returns the task's files as they were when its agent last got a
// follow-up, with whatever a sync or a rebase has brought in since. That is not known if there has been none.
func (t *Task) TreeAtLastMessage(ctx context.Context) (tree gitsafe.Hash, isKnown bool, err error) {
	then := t.record.AtLastMessage
	if then.Head.IsZero() {
		return tree, false, nil
	}
	if !t.objects.Has(then.Head) {
		t.report.Notice("git has pruned the files as they were at your last message, so this is all of the work")
		return tree, false, nil
	}
	if then.Start == t.record.Start {
		tree, err = history.TreeOf(t.objects, then.Head)
		return tree, true, err
	}
	// With the labels of a sync, a conflict that is still there is no change.
	before := sandboxgit.Side{Label: history.ShortName(t.record.Branch()), Commit: then.Head}
	brought := sandboxgit.Side{Label: history.ShortName(t.record.Target), Commit: t.record.Start}
	// What the task built on then may have been rewritten since.
	brought.Commit, err = history.WithAncestors(t.objects, brought.Commit, then.Start)
	if err != nil {
		return tree, true, err
	}
	merged, err := t.store.Git.Merge(ctx, t.objects, before, brought)
	return merged.Tree, true, err
}
