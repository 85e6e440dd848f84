package workspace

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// repair makes the worktree whole, and safe for the user's git, after a confined
// run, a kill or a deletion. No confined code may be running in it.
func (tx *Tx) repair() error {
	t := tx.task
	if tx.Record.Pending.IsZero() && !statedir.Exists(t.dir.Work()) {
		t.report.Notice("the worktree was missing; it is written again from the branch")
		tip, err := tx.branchTip()
		if err != nil {
			return err
		}
		tx.Record.LoseWorktree(cmp.Or(tip, tx.Record.Head))
		if err := tx.save(); err != nil {
			return err
		}
	}
	if !tx.Record.Pending.IsZero() {
		return tx.resumeCheckout()
	}
	isRegistered := statedir.Exists(t.linked.GitDir) && statedir.Exists(filepath.Join(linksDir(t.linked.CommonDir), "config"))
	if t.isLinked() && isRegistered && !t.wasInSandbox() {
		return nil
	}
	return tx.restoreForHost()
}

// isLinked reports whether the worktree has its .git, which it gets once its first checkout is complete.
func (t *Task) isLinked() bool { return statedir.Exists(filepath.Join(t.dir.Work(), ".git")) }

// wasInSandbox reports whether confined code has had the worktree since its last repair.
func (t *Task) wasInSandbox() bool { return statedir.Exists(t.dir.SandboxMarker()) }

func (tx *Tx) restoreForHost() error {
	trusted, err := tx.treeOf(tx.Record.Start)
	if err != nil {
		return err
	}
	restoreErr := tx.worktree().RestoreForHost(trusted)
	// Whatever became of the rest, .git must no longer lead to what confined code wrote.
	linkErr := tx.worktree().Link(tx.Record.Branch())
	return cmp.Or(restoreErr, linkErr)
}

// resumeCheckout completes a start, sync or restore that was cut short.
func (tx *Tx) resumeCheckout() error {
	r := &tx.Record
	tip, err := tx.branchTip()
	if err != nil {
		return err
	}
	switch tip {
	case r.Pending:
	case gitsafe.Hash{}:
		err = tx.moveBranch(tip, r.Pending, "create")
	case r.Head:
		err = tx.moveBranch(tip, r.Pending, "sync")
	default: // the user has moved the branch since, and that counts
		r.Pending = gitsafe.Hash{}
		return tx.save()
	}
	if err != nil {
		return err
	}
	if tx.task.isLinked() {
		if err := tx.keepFiles(); err != nil {
			return fmt.Errorf("keep the files of %s before completing its sync: %w", r.Name, err)
		}
	}
	return tx.checkOut()
}

// keepFiles puts the worktree's files under a ref, since the user may have edited them after the kill.
func (tx *Tx) keepFiles() error {
	t := tx.task
	tree, err := tx.worktree().Snapshot(tx.Record.Tree)
	if err != nil {
		return err
	}
	wanted, err := tx.treeOf(tx.Record.Pending)
	if err != nil || tree == tx.Record.Tree || tree == wanted {
		return err
	}
	parents := []gitsafe.Hash{tx.Record.Head}
	commit, err := t.objects.WriteCommit(gitsafe.Commit{Tree: tree, Parents: parents, Message: "Files of " + t.name + " after an interrupted sync"})
	if err != nil {
		return err
	}
	ref, err := tx.keep(commit)
	if err != nil {
		return err
	}
	t.report.Notice("completing an interrupted sync; the files as they were are in " + ref)
	return nil
}

// checkOut writes the files of the pending commit, which the branch already has.
func (tx *Tx) checkOut() error {
	r := &tx.Record
	tree, err := tx.treeOf(r.Pending)
	if err != nil {
		return err
	}
	if err := tx.worktree().Sync(tree); err != nil {
		return fmt.Errorf("write the files of %s: %w", r.Name, err)
	}
	if err := tx.worktree().Link(r.Branch()); err != nil {
		return fmt.Errorf("register the worktree of %s: %w", r.Name, err)
	}
	if err := tx.writeIndex(r.Conflicts); err != nil {
		return fmt.Errorf("write the index of %s: %w", r.Name, err)
	}
	if err := tx.recordHead(r.Pending); err != nil {
		return err
	}
	r.Pending = gitsafe.Hash{}
	return tx.save()
}
