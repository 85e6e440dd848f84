package worktree

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
)

// A journal says that a checkout may be behind its branch. It is written before
// the branch moves and removed once the files and the index have followed.
type journal struct {
	Version  int              `json:"version"`
	Checkout gitsafe.Checkout `json:"checkout"`
	From     gitsafe.Hash     `json:"from"`
	To       gitsafe.Hash     `json:"to"`
}

// landing is an edit that updates the index too.
type landing struct {
	*edit
	entries []gitsafe.IndexEntry
}

func openLanding(c Config, from, to gitsafe.Hash) (*landing, error) {
	before, beforeErr := c.Store.Commit(from)
	after, afterErr := c.Store.Commit(to)
	entries, err := c.Store.ReadIndex(c.Repo.IndexPath(false))
	if err := errors.Join(beforeErr, afterErr, err); err != nil {
		return nil, err
	}
	e, err := (&Dir{Config: c, settings: c.Repo.Settings()}).newEdit(before.Tree, after.Tree)
	if err != nil {
		return nil, err
	}
	e.index = make(map[string]gitsafe.IndexEntry, len(entries))
	for _, entry := range entries {
		e.index[entry.Name] = entry
	}
	return &landing{e, entries}, nil
}

// CheckLanding reports what in a checkout is in the way of moving it from one commit to another.
func CheckLanding(c Config, from, to gitsafe.Hash) error {
	l, err := openLanding(c, from, to)
	if err != nil {
		return err
	}
	defer l.top.close()
	return l.check()
}

func (l *landing) check() error {
	if operation := l.Repo.Busy(); operation != "" {
		return &gitsafe.ConflictError{Problem: "a " + operation + " is under way in " + l.Path, Remedy: "finish or abort it first"}
	}
	var blocked []string
	for _, c := range l.changes {
		if conversion := l.conversionOf(l.after.Of(c.Path)); conversion.opaque != "" && c.To.Mode.IsFile() {
			return &gitsafe.ConflictError{
				Problem: c.Path + " has the attribute " + conversion.opaque + ", which taskr does not apply",
				Remedy:  "land it with --new-branch, and merge that with git",
			}
		}
		if !l.unstaged(c) || l.stateOf(c) == foreign {
			blocked = append(blocked, c.Path)
		}
	}
	if len(blocked) == 0 {
		return nil
	}
	more := ""
	if len(blocked) > 10 {
		blocked, more = blocked[:10], fmt.Sprintf(" and %d more", len(blocked)-10)
	}
	return &gitsafe.ConflictError{
		Problem: "your own changes in " + l.Path + " are in the way: " + strings.Join(blocked, ", ") + more,
		Remedy:  "commit, stash or move them, and merge again",
	}
}

// unstaged reports whether the index has nothing of the user's own for a path.
func (l *landing) unstaged(c gitsafe.Change) bool {
	known := l.index[c.Path]
	is := func(e gitsafe.Entry) bool { return known.Mode == e.Mode && known.Hash == e.Hash }
	return known.Stage == 0 && (is(c.From) || is(c.To))
}

// leftOut reports whether a sparse checkout has no file at a path.
func (l *landing) leftOut(c gitsafe.Change, patterns *pattern.Ignores) bool {
	if known, ok := l.index[c.Path]; ok || l.settings.Sparse == "" {
		return known.Sparse && l.stateOf(c) == absent
	}
	for path := c.Path; path != "."; path = filepath.Dir(path) {
		if included, found := patterns.Match(path, path != c.Path); found {
			return !included
		}
	}
	return true
}

func (l *landing) finish(lock gitsafe.IndexLock) error {
	patterns := pattern.NewIgnores(l.settings.Sparse, func(string) string { return "" })
	changes := slices.DeleteFunc(slices.Clone(l.changes), func(c gitsafe.Change) bool { return !l.unstaged(c) })
	sparse := map[string]bool{}
	for _, c := range changes {
		sparse[c.Path] = l.leftOut(c, patterns)
	}
	stamps, err := l.carry(slices.DeleteFunc(slices.Clone(changes), func(c gitsafe.Change) bool { return sparse[c.Path] }))
	if err != nil {
		return err
	}
	entries := slices.DeleteFunc(l.entries, func(e gitsafe.IndexEntry) bool { _, changed := sparse[e.Name]; return changed })
	for _, c := range changes {
		if c.To.Name = c.Path; c.To.Mode != 0 {
			entries = append(entries, gitsafe.IndexEntry{Entry: c.To, Stamp: stamps[c.Path], Sparse: sparse[c.Path]})
		}
	}
	return lock.Commit(gitsafe.EncodeIndex(entries))
}

// Land moves a branch together with the checkout that has it, and keeps the
// user's unrelated edits. Once the branch has moved, an interrupted landing is
// completed by [Recover]. Callers must not land or recover at the same time.
func Land(c Config, u gitsafe.RefUpdate, journalPath string) error {
	lock, err := c.Repo.LockIndex()
	if err != nil {
		return err
	}
	defer lock.Release()
	if head, err := c.Repo.Ref("HEAD"); err != nil || head != u.From || c.Repo.Branch() != u.Name {
		return errors.Join(err, &gitsafe.ConflictError{Problem: u.Name + " has moved meanwhile", Remedy: "run the command again", Moved: true})
	}
	l, err := openLanding(c, u.From, u.To)
	if err != nil {
		return err
	}
	defer l.top.close()
	if err := l.check(); err != nil {
		return err
	}
	data, err := json.Marshal(journal{1, gitsafe.Checkout{Root: c.Path, GitDir: c.Repo.GitDir, Branch: u.Name}, u.From, u.To})
	if err == nil {
		err = replaceFile(journalPath, data)
	}
	if err == nil {
		err = c.Repo.UpdateRef(u)
	}
	if err != nil {
		return err
	}
	if err := l.finish(lock); err != nil {
		return &Error{
			fmt.Sprintf("%s has moved, and its checkout could not follow: %v", u.Name, err),
			"mend the cause and run any taskr command, which completes the merge; do not commit there before",
		}
	}
	return os.Remove(journalPath)
}

// Recover completes the landing in a journal, if its branch had moved.
func Recover(repo *gitsafe.Repo, store *gitsafe.Store, journalPath string) error {
	data, err := os.ReadFile(journalPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var j journal
	if err := errors.Join(err, json.Unmarshal(data, &j)); err != nil {
		return &Error{fmt.Sprintf("%s is damaged: %v", journalPath, err), "remove it, and check your checkout with `git status`"}
	}
	repo = repo.At(j.Checkout)
	repo.ReleaseStaleLocks()
	if head, _ := repo.Ref("HEAD"); head == j.To && repo.Branch() == j.Checkout.Branch {
		lock, err := repo.LockIndex()
		if err != nil {
			return err
		}
		defer lock.Release()
		l, err := openLanding(Config{Repo: repo, Store: store, Path: repo.Root}, j.From, j.To)
		if err != nil {
			return err
		}
		defer l.top.close()
		if err := l.finish(lock); err != nil {
			return err
		}
	}
	return os.Remove(journalPath)
}
