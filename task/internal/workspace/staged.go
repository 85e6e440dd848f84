package workspace

import (
	"cmp"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// keepStaged gives a ref to content that the user has staged in the task's
// directory and that no file there has any more. The index goes with the task.
func (tx *Tx) keepStaged() error {
	t := tx.task
	index := t.readHostIndex()
	if len(index) == 0 {
		return nil
	}
	head, err := t.linked.Ref("HEAD")
	if err != nil {
		return err
	}
	head = cmp.Or(head, tx.Record.Head)
	tree, err := tx.treeOf(head)
	if err != nil {
		return err
	}
	staged, err := tx.stagedSince(tree, index)
	if err != nil {
		return err
	}
	staged, err = tx.worktree().Differing(staged)
	if err != nil || len(staged) == 0 {
		return err
	}
	tree, err = history.EditTree(t.objects, tree, staged)
	if err != nil {
		return err
	}
	commit, err := t.objects.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{head}, Message: "Staged in " + t.name})
	if err != nil {
		return err
	}
	ref, err := tx.keep(commit)
	if err != nil {
		return err
	}
	t.report.Notice("what only its index had of " + joinNames(staged) + " is in " + ref)
	return nil
}

// stagedSince returns the files of an index that differ from a tree, apart from the copied ones.
func (tx *Tx) stagedSince(tree gitsafe.Hash, index []gitsafe.IndexEntry) ([]gitsafe.Entry, error) {
	files, err := tx.task.objects.Files(tree)
	if err != nil {
		return nil, err
	}
	committed := map[string]gitsafe.Hash{}
	for _, file := range files {
		committed[file.Name] = file.Hash
	}
	var staged []gitsafe.Entry
	for _, entry := range index {
		hasContent := !entry.Intent && entry.Stage == 0 && entry.Mode != gitsafe.Submodule
		if !hasContent || committed[entry.Name] == entry.Hash {
			continue
		}
		_, hasCopiedContent := tx.Record.CopiedBlobs[entry.Hash]
		isCopy := hasCopiedContent || slices.Contains(tx.Record.Copied, entry.Name)
		if !isCopy && tx.task.objects.Has(entry.Hash) {
			staged = append(staged, entry.Entry)
		}
	}
	return staged, nil
}

func joinNames(entries []gitsafe.Entry) string {
	var paths []string
	for _, entry := range entries {
		paths = append(paths, entry.Name)
	}
	return gitsafe.JoinPaths(paths)
}
