package workspace

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// withoutBareGitlinks takes the new gitlinks out of a tree that are no submodules,
// so that the files in their place count as ordinary ones. `git add` makes such a
// link of a directory with a .git of its own, and its commit is nowhere else.
func (s *snapshot) withoutBareGitlinks(tree gitsafe.Hash) (gitsafe.Hash, error) {
	t := s.tx.task
	changes, err := t.objects.Diff(s.tx.Record.Tree, tree)
	if err != nil {
		return tree, fmt.Errorf("look for new submodules: %w", err)
	}
	var bare []gitsafe.Entry
	for _, change := range changes {
		isNewLink := change.To.Mode == gitsafe.Submodule && change.From.Mode != gitsafe.Submodule
		if !isNewLink || !t.hasFilesIn(change.Path) {
			continue
		}
		declared, err := isDeclaredSubmodule(t.objects, tree, change.Path)
		if err != nil {
			return tree, err
		}
		if !declared {
			t.report.Notice(change.Path + " was committed as a link to a repository that is nowhere else; its files are taken instead")
			bare = append(bare, gitsafe.Entry{Name: change.Path})
		}
	}
	if len(bare) == 0 {
		return tree, nil
	}
	return history.EditTree(t.objects, tree, bare)
}

func (t *Task) hasFilesIn(dir string) bool {
	root, err := os.OpenRoot(t.dir.Work())
	if err != nil {
		return false
	}
	defer root.Close()
	// Opening a FIFO would wait for a writer.
	if info, err := root.Lstat(dir); err != nil || !info.IsDir() {
		return false
	}
	entries, err := fs.ReadDir(root.FS(), dir)
	return err == nil && slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() != ".git" })
}

func isDeclaredSubmodule(objects *gitsafe.Store, tree gitsafe.Hash, dir string) (bool, error) {
	entry, err := objects.Lookup(tree, ".gitmodules")
	if err != nil || !entry.Mode.IsFile() {
		return false, err
	}
	text, err := objects.Blob(entry.Hash)
	if err != nil {
		return false, fmt.Errorf("read .gitmodules: %w", err)
	}
	declaration, err := regexp.Compile(`(?m)^\s*path\s*=\s*"?` + regexp.QuoteMeta(dir) + `"?\s*$`)
	return err == nil && declaration.Match(text), nil // a name that is not UTF-8 does not compile
}

// holdsRepository reports whether the task's work includes a repository of its
// own, whose commits no snapshot has. Those among ignored files do not count.
func (tx *Tx) holdsRepository() (bool, error) {
	t := tx.task
	for _, quarantined := range tx.worktree().Quarantined() {
		if tracked, err := history.HasPath(t.objects, tx.Record.Tree, path.Dir(quarantined)); err != nil || tracked {
			return tracked, err
		}
	}
	changes, err := t.objects.Diff(tx.Record.StartTree, tx.Record.Tree)
	if err != nil {
		return false, fmt.Errorf("look for nested repositories: %w", err)
	}
	seen := map[string]bool{".": true}
	for _, change := range changes {
		if change.To.Mode == gitsafe.Submodule && !t.objects.Has(change.To.Hash) {
			return true, nil
		}
		for dir := path.Dir(change.Path); change.To.Mode != 0 && !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			if statedir.Exists(filepath.Join(t.dir.Work(), dir, ".git")) {
				return true, nil
			}
		}
	}
	return false, nil
}
