package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// requireHiddenEditsKept refuses to check out a commit over a file that the user
// has hidden from git in the task's directory. No snapshot has their edits of it.
func (tx *Tx) requireHiddenEditsKept(commit gitsafe.Hash) error {
	hidden := tx.worktree().Hidden()
	if len(hidden) == 0 {
		return nil
	}
	tree, err := tx.treeOf(commit)
	if err != nil {
		return err
	}
	changes, err := tx.task.objects.Diff(tx.Record.Tree, tree)
	if err != nil {
		return fmt.Errorf("list what the sync changes: %w", err)
	}
	var inTheWay []string
	for _, change := range changes {
		_, isHidden := slices.BinarySearch(hidden, change.Path)
		if isHidden && statedir.Exists(filepath.Join(tx.task.dir.Work(), change.Path)) {
			inTheWay = append(inTheWay, change.Path)
		}
	}
	if len(inTheWay) == 0 {
		return nil
	}
	const hint = "move them out of the task's directory, and sync again"
	return problem.Refusal("a sync would overwrite files that you have hidden from git: "+gitsafe.JoinPaths(inTheWay), hint)
}

// RequireNoHiddenEdits refuses a task in whose directory the user has hidden an
// edit from git. No commit may have that edit, so a removal could not keep it.
func (e *Exclusive) RequireNoHiddenEdits(ctx context.Context) error {
	return e.transact(ctx, func(tx *Tx) error {
		var hidden []gitsafe.Entry
		for _, entry := range e.readHostIndex() {
			isHidden := entry.Sparse || entry.AssumeUnchanged
			if isHidden && entry.Mode != gitsafe.Submodule && statedir.Exists(filepath.Join(e.dir.Work(), entry.Name)) {
				hidden = append(hidden, entry.Entry)
			}
		}
		edited, err := tx.worktree().Differing(hidden)
		if err != nil || len(edited) == 0 {
			return err
		}
		text := fmt.Sprintf("task %s has edits that skip-worktree or assume-unchanged hides from git: %s", e.name, joinNames(edited))
		return problem.Refusal(text, "move those files out of "+e.dir.Work()+", or delete them")
	})
}
