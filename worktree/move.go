package worktree

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
)

// maxBlockedPaths is how many of the paths that are in the way an error names.
const maxBlockedPaths = 10

// A checkoutMove takes the files and the index of the user's checkout from one
// commit to another, as `git read-tree -m -u` does.
type checkoutMove struct {
	dir  *Dir
	edit *edit
	// index is the checkout's index before the move.
	index []gitsafe.IndexEntry
}

// openCheckoutMove returns a checkoutMove, which the caller must close.
func openCheckoutMove(c Config, from, to gitsafe.Hash) (*checkoutMove, error) {
	oldCommit, err := c.Store.Commit(from)
	if err != nil {
		return nil, fmt.Errorf("read the commit that %s is at: %w", c.Path, err)
	}
	newCommit, err := c.Store.Commit(to)
	if err != nil {
		return nil, fmt.Errorf("read the commit to land: %w", err)
	}
	index, err := c.Store.ReadIndex(c.Repo.IndexPath(false))
	if err != nil {
		return nil, err
	}
	// An edit uses no stat cache, so none is loaded.
	dir := &Dir{Config: c, settings: c.Repo.Settings()}
	e, err := dir.openEdit(oldCommit.Tree, newCommit.Tree)
	if err != nil {
		return nil, err
	}
	e.index = make(map[string]gitsafe.IndexEntry, len(index))
	for _, entry := range index {
		e.index[entry.Name] = entry
	}
	return &checkoutMove{dir: dir, edit: e, index: index}, nil
}

func (m *checkoutMove) close() {
	m.edit.close()
}

// check returns a [gitsafe.ConflictError] if the move cannot be made whole.
func (m *checkoutMove) check() error {
	if operation := m.dir.Repo.Busy(); operation != "" {
		return &gitsafe.ConflictError{
			Problem: fmt.Sprintf("a %s is under way in %s", operation, m.dir.Path),
			Remedy:  "finish or abort it first",
		}
	}
	var blocked []string
	for _, change := range m.edit.changes {
		c := m.dir.conversionOf(change.Path, m.edit.newAttributes)
		if c.unsupported != "" && change.To.Mode.IsFile() {
			return &gitsafe.ConflictError{
				Problem: fmt.Sprintf("%s has the attribute %s, which taskr does not apply", change.Path, c.unsupported),
				Remedy:  "land it with --new-branch, and merge that with git",
			}
		}
		if m.isStagedByUser(change) || m.edit.stateOf(change) == changedByUser {
			blocked = append(blocked, change.Path)
		}
	}
	if len(blocked) == 0 {
		return nil
	}
	list := gitsafe.JoinPaths(blocked[:min(len(blocked), maxBlockedPaths)])
	if more := len(blocked) - maxBlockedPaths; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return &gitsafe.ConflictError{
		Problem: fmt.Sprintf("your own changes in %s are in the way: %s", m.dir.Path, list),
		Remedy:  "commit, stash or move them, and merge again",
	}
}

// isStagedByUser reports whether the index has, at a change's path, a conflict or
// something that neither commit has.
func (m *checkoutMove) isStagedByUser(change gitsafe.Change) bool {
	indexed := m.edit.index[change.Path]
	isOld := indexed.Mode == change.From.Mode && indexed.Hash == change.From.Hash
	isNew := indexed.Mode == change.To.Mode && indexed.Hash == change.To.Hash
	fromACommit := isOld || isNew
	return indexed.Stage != 0 || !fromACommit
}

// isLeftOut reports whether a sparse checkout is to have no file at a change's path.
func (m *checkoutMove) isLeftOut(change gitsafe.Change, sparseRules *pattern.Ignores) bool {
	if indexed, found := m.edit.index[change.Path]; found {
		return indexed.Sparse && m.edit.stateOf(change) == absent
	}
	if m.dir.settings.Sparse == "" {
		return false
	}
	// The rules have the form of ignore rules, but name what is included. The rule
	// for the path itself decides, or else that for the nearest directory above it.
	kind := pattern.File
	for path := change.Path; path != "."; path = filepath.Dir(path) {
		if included, found := sparseRules.Match(path, kind); found {
			return !included
		}
		kind = pattern.Directory
	}
	return true
}

// updateFilesAndIndex makes the move. It passes over what the user has changed,
// because during a recovery no check has ruled that out.
func (m *checkoutMove) updateFilesAndIndex(lock gitsafe.IndexLock) error {
	sparseRules := pattern.NewIgnores(m.dir.settings.Sparse, func(string) string { return "" })
	var indexChanges, fileChanges []gitsafe.Change
	changed := map[string]bool{}
	leftOut := map[string]bool{}
	for _, change := range m.edit.changes {
		if m.isStagedByUser(change) {
			continue
		}
		indexChanges = append(indexChanges, change)
		changed[change.Path] = true
		if m.isLeftOut(change, sparseRules) {
			leftOut[change.Path] = true
		} else {
			fileChanges = append(fileChanges, change)
		}
	}
	stamps, err := m.edit.apply(fileChanges)
	if err != nil {
		return err
	}

	index := slices.DeleteFunc(m.index, func(entry gitsafe.IndexEntry) bool { return changed[entry.Name] })
	for _, change := range indexChanges {
		if isRemoval(change) {
			continue
		}
		index = append(index, gitsafe.IndexEntry{
			Entry: gitsafe.Entry{Name: change.Path, Mode: change.To.Mode, Hash: change.To.Hash},
			Stamp: stamps[change.Path],
			// A file that the user has hidden from git stays hidden.
			Sparse:          leftOut[change.Path] || m.edit.index[change.Path].Sparse,
			AssumeUnchanged: m.edit.index[change.Path].AssumeUnchanged,
		})
	}
	if err := lock.Commit(gitsafe.EncodeIndex(index)); err != nil {
		return fmt.Errorf("write the index of %s: %w", m.dir.Path, err)
	}
	return nil
}
