package workspace

import (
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
