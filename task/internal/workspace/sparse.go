package workspace

import (
	"fmt"
	"path"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// keepSparseFiles puts back into the next tree what a sparse checkout has taken
// off the disk, the agent's or the user's. To git those files are not deleted.
func (s *snapshot) keepSparseFiles(tracked gitsafe.Hash) error {
	t := s.tx.task
	missing, err := s.missingFiles(tracked)
	if err != nil || len(missing) == 0 {
		return err
	}
	sandboxIndex := s.sandboxIndex
	if s.inUse {
		sandboxIndex = gitsafe.PrivateIndex(t.sandboxGitDir())
	}
	sparse := map[string]bool{}
	for _, entry := range slices.Concat(s.hostIndex(), sandboxIndex) {
		if entry.Sparse {
			sparse[path.Clean(entry.Name)] = true // a sparse index lists whole directories
		}
	}
	kept := slices.DeleteFunc(missing, func(entry gitsafe.Entry) bool { return !isOrLiesIn(entry.Name, sparse) })
	if len(kept) == 0 {
		return nil
	}
	s.next.Tree, err = history.EditTree(t.objects, s.next.Tree, kept)
	s.lacksFiles = true
	return err
}

// missingFiles lists the tracked files that were not found, and in whose place nothing else is.
func (s *snapshot) missingFiles(tracked gitsafe.Hash) ([]gitsafe.Entry, error) {
	changes, err := s.tx.task.objects.Diff(tracked, s.next.Tree)
	if err != nil {
		return nil, fmt.Errorf("list the changed files: %w", err)
	}
	newDirs := map[string]bool{}
	for _, change := range changes {
		for dir := path.Dir(change.Path); change.To.Mode != 0 && dir != "."; dir = path.Dir(dir) {
			newDirs[dir] = true
		}
	}
	var missing []gitsafe.Entry
	for _, change := range changes {
		if change.To.Mode == 0 && !newDirs[change.Path] {
			missing = append(missing, gitsafe.Entry{Name: change.Path, Mode: change.From.Mode, Hash: change.From.Hash})
		}
	}
	return missing, nil
}

func isOrLiesIn(file string, paths map[string]bool) bool {
	for ; file != "."; file = path.Dir(file) {
		if paths[file] {
			return true
		}
	}
	return false
}

// endSparseCheckout writes the files that [snapshot.keepSparseFiles] has kept. The
// indexes are about to be written anew, and would no longer say why they are missing.
func (s *snapshot) endSparseCheckout() error {
	if !s.lacksFiles || s.inUse {
		return nil
	}
	s.tx.task.report.Notice("the files that a sparse checkout left out are not deleted; they are written again")
	if err := s.tx.worktree().Restore(s.next.Tree); err != nil {
		return fmt.Errorf("write the files that a sparse checkout left out: %w", err)
	}
	s.lacksFiles = false
	return nil
}
