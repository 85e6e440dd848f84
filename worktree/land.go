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

func readJournal(path string) (journal, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return journal{}, err
	}
	var j journal
	err = json.Unmarshal(data, &j)
	return j, err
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

// Recover completes the landing in a journal if its branch had moved, and removes
// the journal. If there is no journal, it does nothing.
func Recover(repo *gitsafe.Repo, store *gitsafe.Store, journalPath string) error {
	j, err := readJournal(journalPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return &Error{
			Problem: fmt.Sprintf("%s is damaged: %v", journalPath, err),
			Remedy:  "remove it, and check your checkout with `git status`",
		}
	}
	repo = repo.At(j.Checkout)
	repo.ReleaseStaleLocks()
	// With any other HEAD, either the branch never moved or the user has moved on.
	head, err := repo.Ref("HEAD")
	branchMoved := err == nil && head == j.To && repo.Branch() == j.Checkout.Branch
	if branchMoved {
		if err := completeLanding(Config{Repo: repo, Store: store, Path: repo.Root}, j); err != nil {
			return err
		}
	}
	return removeJournal(journalPath)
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
	return move.updateFilesAndIndex(lock)
}
