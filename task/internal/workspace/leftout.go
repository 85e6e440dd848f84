package workspace

import (
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/worktree"
)

// This file tells the user what a new task lacks that they may expect it to have.

// warnIfBehind tells the user if the upstream of the branch that the task began from has moved on.
func (t *Task) warnIfBehind(from string) {
	branch := t.record.Target
	if from != "" && from != "HEAD" {
		branch = history.BranchRef(from)
	}
	upstream := t.origin.Upstream(branch)
	tip, err := t.origin.Ref(upstream)
	if err != nil {
		return // an upstream that cannot be read is no reason to fail a start
	}
	missing, err := history.Only(t.objects, tip, t.record.Start)
	if err != nil || len(missing) == 0 {
		return
	}
	t.report.Notice(fmt.Sprintf("the base is %d behind %s; pull first, or give --base %[2]s", len(missing), history.UpstreamName(upstream)))
}

// warnOfUncommitted names the edits in the user's checkout that a task which begins at its HEAD lacks.
// Of tasks that start together, only one looks.
func (t *Task) warnOfUncommitted(start, tree gitsafe.Hash) {
	const shown = 5
	head, err := t.origin.Ref("HEAD")
	if err != nil || head != start || t.origin.Root == "" || t.store.hasLookedAtCheckout.Swap(true) {
		return
	}
	paths, err := worktree.Uncommitted(worktree.Config{Repo: t.origin, Store: t.objects, Path: t.origin.Root, Meta: t.dir.CheckoutStatCache()}, tree)
	if err != nil {
		return // nor is a checkout that cannot be read
	}
	// The settings count as they are in the checkout.
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == settings.Name })
	if len(paths) == 0 {
		return
	}
	list := gitsafe.JoinPaths(paths[:min(len(paths), shown)])
	if len(paths) > shown {
		list += fmt.Sprintf(" and %d more", len(paths)-shown)
	}
	t.store.Events.Notice("your uncommitted changes are left out: " + list + "; `taskr start --dirty` takes them along")
}
