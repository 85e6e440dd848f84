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
	// newTree is the tree to move to.
	newTree gitsafe.Hash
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
	e.draftPath = filepath.Join(c.Repo.GitDir, mergeDraftName)
	e.index = make(map[string]gitsafe.IndexEntry, len(index))
	for _, entry := range index {
		e.index[entry.Name] = entry
	}
	return &checkoutMove{dir: dir, edit: e, index: index, newTree: newCommit.Tree}, nil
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
	for _, change := range m.edit.changes {
		c := m.dir.conversionOf(change.Path, m.edit.newAttributes)
		if c.unsupported != "" && change.To.Mode.IsFile() {
			return &gitsafe.ConflictError{
				Problem: fmt.Sprintf("%s has the attribute %s, which taskr does not apply", change.Path, c.unsupported),
				Remedy:  "land it with --new-branch, and merge that with git",
			}
		}
	}
	blocked := m.blockedPaths()
	if len(blocked) == 0 {
		return nil
	}
	// Neither git status nor git stash sees these.
	hidden := slices.DeleteFunc(slices.Clone(blocked), func(path string) bool {
		return !m.edit.index[path].Sparse && !m.edit.index[path].AssumeUnchanged
	})
	if len(hidden) > 0 {
		return &gitsafe.ConflictError{
			Problem: fmt.Sprintf("your edits in %s that skip-worktree or assume-unchanged hides from git are in the way: %s", m.dir.Path, listPaths(hidden)),
			Remedy:  "move the files away, or stash them after `git update-index --no-skip-worktree FILE` or `--no-assume-unchanged FILE`; then merge again",
		}
	}
	return &gitsafe.ConflictError{
		Problem: fmt.Sprintf("your own changes in %s are in the way: %s", m.dir.Path, listPaths(blocked)),
		Remedy:  "commit, stash or move them, and merge again",
	}
}

// blockedPaths lists the paths of the move that the user has changed.
func (m *checkoutMove) blockedPaths() []string {
	var blocked []string
	for _, change := range m.edit.changes {
		if m.isStagedByUser(change) || m.edit.stateOf(change) == changedByUser {
			blocked = append(blocked, change.Path)
		}
	}
	return blocked
}

func listPaths(paths []string) string {
	list := gitsafe.JoinPaths(paths[:min(len(paths), maxBlockedPaths)])
	if more := len(paths) - maxBlockedPaths; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}

// removeDrafts deletes the half-written file that a killed move may have left, also from the index.
func (m *checkoutMove) removeDrafts() {
	m.edit.removeDraft()
	drafts := map[string]bool{}
	for _, change := range m.edit.changes {
		drafts[filepath.Join(filepath.Dir(change.Path), draftName)] = true
	}
	for draft := range drafts {
		_ = m.edit.unlink(draft) // most directories have none
	}
	m.index = slices.DeleteFunc(m.index, func(entry gitsafe.IndexEntry) bool { return drafts[entry.Name] })
}

// limitToHead drops the changes whose result HEAD does not have.
func (m *checkoutMove) limitToHead() error {
	head, err := m.dir.Repo.Ref("HEAD")
	if err != nil {
		return err
	}
	var commit gitsafe.Commit
	if !head.IsZero() {
		commit, err = m.dir.Store.Commit(head)
		if err != nil {
			return fmt.Errorf("read the commit that %s is at: %w", m.dir.Path, err)
		}
	}
	since, err := m.dir.Store.Diff(m.newTree, commit.Tree)
	if err != nil {
		return fmt.Errorf("compare the merge with HEAD of %s: %w", m.dir.Path, err)
	}
	differs := map[string]bool{}
	for _, change := range since {
		differs[change.Path] = true
		delete(m.edit.removed, change.Path)
	}
	m.edit.changes = slices.DeleteFunc(m.edit.changes, func(change gitsafe.Change) bool { return differs[change.Path] })
	return nil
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
