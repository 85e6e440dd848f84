package worktree

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/taskr-dev/taskr/gitsafe"
)

const journalVersion = 1

// A journal says that a checkout may be behind its branch. It is written before
// the branch moves, and removed once the files and the index have followed.
type journal struct {
	Version  int              `json:"version"`
	Checkout gitsafe.Checkout `json:"checkout"`
	From     gitsafe.Hash     `json:"from"`
	To       gitsafe.Hash     `json:"to"`
}

func writeJournal(path string, j journal) error {
	data, err := json.Marshal(j)
	if err != nil {
		return err
	}
	return replaceFile(path, data)
}

// readJournal returns the zero journal if there is none.
func readJournal(path string) (journal, error) {
	var j journal
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &j)
	}
	if err != nil {
		return journal{}, &Error{
			Problem: fmt.Sprintf("%s is damaged: %v", path, err),
			Remedy:  "remove it, and check your checkout with `git status`",
		}
	}
	return j, nil
}

func removeJournal(path string) error {
	if err := os.Remove(path); err != nil {
		return fmt.Errorf("finish the merge: %w", err)
	}
	return nil
}

// CheckLanding reports what in a checkout is in the way of moving it from one commit to another.
func CheckLanding(c Config, from, to gitsafe.Hash) error {
	move, err := openCheckoutMove(c, from, to)
	if err != nil {
		return err
	}
	defer move.close()
	return move.check()
}

// Land moves a branch together with the checkout that has it, and keeps the
// user's unrelated edits. It writes the journal, the branch, the files and the
// index, in that order. Once the branch has moved, an interrupted landing is
// completed by [Recover]. Callers must not land or recover at the same time.
func Land(c Config, u gitsafe.RefUpdate, journalPath string) error {
	// The lock keeps the user's git from committing or switching meanwhile.
	lock, err := c.Repo.LockIndex()
	if err != nil {
		return err
	}
	defer lock.Release()
	head, err := c.Repo.Ref("HEAD")
	if err != nil || head != u.From || c.Repo.Branch() != u.Name {
		moved := &gitsafe.ConflictError{Problem: u.Name + " has moved meanwhile", Remedy: "run the command again", Moved: true}
		return errors.Join(err, moved)
	}
	move, err := openCheckoutMove(c, u.From, u.To)
	if err != nil {
		return err
	}
	defer move.close()
	if err := move.check(); err != nil {
		return err
	}

	j := journal{
		Version:  journalVersion,
		Checkout: gitsafe.Checkout{Root: c.Path, GitDir: c.Repo.GitDir, Branch: u.Name},
		From:     u.From,
		To:       u.To,
	}
	if err := writeJournal(journalPath, j); err != nil {
		return fmt.Errorf("write the merge journal: %w", err)
	}
	if err := c.Repo.UpdateRef(u); err != nil {
		return err
	}
	if err := move.updateFilesAndIndex(lock); err != nil {
		return &Error{
			Problem: fmt.Sprintf("%s has moved, and its checkout could not follow: %v", u.Name, err),
			Remedy:  "mend the cause and run any taskr command, which completes the merge; do not commit there before",
		}
	}
	return removeJournal(journalPath)
}

// Interrupted returns the update of the landing in a journal. Its name is empty if there is no journal.
func Interrupted(journalPath string) (gitsafe.RefUpdate, error) {
	j, err := readJournal(journalPath)
	return gitsafe.RefUpdate{Name: j.Checkout.Branch, From: j.From, To: j.To}, err
}

// Recover completes the landing in a journal, and removes the journal. If there
// is none, it does nothing.
//
// The user's git may have run since, so it completes exactly the changes that
// HEAD has by now: all if the branch had moved, and none if it had not. It tells
// the repository's Notice of files that the user has edited meanwhile.
func Recover(repo *gitsafe.Repo, store *gitsafe.Store, journalPath string) error {
	j, err := readJournal(journalPath)
	if err != nil || j.To.IsZero() {
		return err
	}
	checkout, found := j.findCheckout(repo)
	// What git has pruned is in nobody's HEAD.
	if found && store.Has(j.From) && store.Has(j.To) {
		repo = repo.At(checkout)
		repo.ReleaseStaleLocks()
		if err := completeLanding(Config{Repo: repo, Store: store, Path: repo.Root, Notice: repo.Notice}, j); err != nil {
			return err
		}
	}
	return removeJournal(journalPath)
}

// findCheckout goes by the branch if the checkout is no longer where it was.
func (j journal) findCheckout(repo *gitsafe.Repo) (found gitsafe.Checkout, ok bool) {
	for _, checkout := range repo.Checkouts() {
		if _, err := os.Stat(checkout.Root); err != nil {
			continue
		}
		if checkout.GitDir == j.Checkout.GitDir {
			return checkout, true
		}
		if checkout.Branch == j.Checkout.Branch {
			found = checkout
		}
	}
	return found, found.Root != ""
}

func completeLanding(c Config, j journal) error {
	lock, err := c.Repo.LockIndex()
	if err != nil {
		return err
	}
	defer lock.Release()
	move, err := openCheckoutMove(c, j.From, j.To)
	if err != nil {
		return err
	}
	defer move.close()
	move.removeDrafts()
	if err := move.limitToHead(); err != nil || len(move.edit.changes) == 0 {
		return err
	}
	if edited := move.blockedPaths(); len(edited) > 0 {
		const warning = "a merge was cut short, and you have changed %s since; your version may lack what `git diff %.12s %.12s` shows"
		move.dir.notice("edited", fmt.Sprintf(warning, listPaths(edited), j.From, j.To))
	}
	return move.updateFilesAndIndex(lock)
}
