package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/eventlog"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// A removal has three steps, and [Store.FinishRemovals] completes one that was killed after the second:
//
//  1. The task's work goes under a ref, unless a branch has all of it.
//  2. Its directory moves to removing/.
//  3. Its branch and files are deleted. If step 1 made a ref, what is left moves on to removed/.

// removalReason, followed by the task's name, is in the reflog of a removal's ref.
const removalReason = "taskr: rm "

// Remove deletes the task's worktree and branch. If [Store.Restore] can bring it
// back, it returns where its remains are. The task still has to be closed.
func (e *Exclusive) Remove(ctx context.Context) (remains statedir.Task, err error) {
	if err := e.RequireNoHiddenEdits(ctx); err != nil {
		return "", err
	}
	removal := statedir.NewRemoval(e.name, time.Now())
	var restorable bool
	err = e.transact(ctx, func(tx *Tx) error {
		restorable, err = tx.keepWork(ctx, removal)
		if err != nil {
			return err
		}
		e.store.Log(e.name, eventlog.Entry{Kind: eventlog.Removed})
		return statedir.Move(e.dir, removal.In(e.store.Dir.Removing()))
	})
	if err != nil {
		return "", err
	}
	if restorable {
		remains = removal.In(e.store.Dir.Removed())
	}
	return remains, e.store.finishRemoval(removal)
}

// keepWork puts the task's work under the removal's ref, unless all of it has landed.
func (tx *Tx) keepWork(ctx context.Context, removal statedir.Removal) (kept bool, err error) {
	if err := tx.keepStaged(); err != nil {
		return false, fmt.Errorf("keep what is staged in %s: %w", tx.Record.Name, err)
	}
	complete, err := tx.lastSnapshot(ctx)
	if err != nil {
		return false, err
	}
	tip, err := tx.branchTip()
	if err != nil {
		return false, err
	}
	r := &tx.Record
	if !tip.IsZero() && tip != r.Head {
		r.Head = tip
		if err := tx.save(); err != nil {
			return false, err
		}
	}
	if err := tx.keepDetachedCommits(); err != nil {
		return false, err
	}
	landed, err := tx.isOnABranch()
	if err != nil {
		return false, err
	}
	if complete && landed && len(r.Inbox) == 0 && !tx.hasSideWork(ctx) {
		return false, nil
	}
	return true, tx.task.origin.UpdateRef(gitsafe.RefUpdate{
		Name:   removal.Ref(),
		To:     r.Head,
		Reason: removalReason + r.Name,
		Store:  tx.task.objects,
		Known:  []gitsafe.Hash{tip, r.Start},
	})
}

// lastSnapshot reports whether a snapshot holds all of the files. If not, it marks
// the worktree to be kept, without its build output.
func (tx *Tx) lastSnapshot(ctx context.Context) (complete bool, err error) {
	t := tx.task
	err = tx.snapshot(ctx)
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case problem.Is[*userBusyError](err):
		return false, err
	case err != nil:
		t.report.Notice("its files are kept as they are, since they could not be committed: " + err.Error())
	case len(tx.worktree().ChangedSubmodules()) == 0:
		if nested, err := tx.holdsRepository(); err == nil && !nested {
			return true, nil
		}
	}
	// If it cannot be told from the work, the build output stays too.
	if output, err := tx.buildOutput(); err == nil && len(output) > 0 {
		if err := removeEach(output...); err != nil {
			return false, err
		}
		tx.Record.SetupKey = ""
		if err := tx.save(); err != nil {
			return false, err
		}
	}
	return false, statedir.WriteFile(t.dir.KeepFilesMarker(), nil, 0o600)
}

// isOnABranch reports whether a branch of the user's has the task's work now. A merge may have been undone since.
func (tx *Tx) isOnABranch() (bool, error) {
	t := tx.task
	r := tx.Record
	if r.State == record.Merged && r.Landed.Head == r.Head {
		for _, branch := range []string{r.Landed.Ref, r.Target} {
			found, err := history.BranchContains(t.origin, t.objects, branch, r.Landed.Commit)
			if err != nil {
				return false, err
			}
			if found {
				return tx.isSurelyOn(branch)
			}
		}
	}
	if r.Head == r.Start {
		return false, nil // with no work at all, the task itself is what there is to restore
	}
	return history.BranchContains(t.origin, t.objects, r.Target, r.Head)
}

// isSurelyOn is for a branch that has the task's landing. If taskr only took that for the task's work by
// its changes, the task may hold the only copy: now that the branch no longer shows them, or once another task's landing is undone.
func (tx *Tx) isSurelyOn(branch string) (bool, error) {
	t := tx.task
	r := tx.Record
	if isTaskrs := !r.Landed.From.IsZero(); isTaskrs {
		return true, nil
	}
	tip, err := t.origin.Ref(branch)
	if err != nil {
		return false, err
	}
	hasHead, err := history.Contains(t.objects, tip, r.Head)
	if err != nil || hasHead || !t.objects.Has(r.StartTree) {
		return hasHead, err
	}
	isAnothers, err := history.CameByTaskr(t.origin, t.objects, branch, r.Landed.Commit)
	if err != nil || isAnothers {
		return false, err
	}
	tree, err := history.TreeOf(t.objects, tip)
	if err != nil {
		return false, err
	}
	changes, err := t.objects.Diff(r.StartTree, r.Tree)
	if err != nil {
		return false, err
	}
	likeness, err := history.Compare(t.objects, tree, changes)
	return likeness != history.Unlike, err
}

// FinishRemovals completes the removals whose process was killed.
func (s *Store) FinishRemovals() error {
	paths, err := statedir.Children(s.Dir.Removing())
	if err != nil {
		return fmt.Errorf("look for interrupted removals: %w", err)
	}
	for _, path := range paths {
		name := ""
		// One with no record is nearly gone, and no longer has a branch to race for.
		if r, err := record.Read(statedir.Task(path)); err == nil {
			name = r.Name
		}
		held, err := s.Dir.RunLock(name).Try()
		if errors.Is(err, lock.ErrHeld) {
			continue
		}
		if err != nil {
			return err
		}
		if err := s.finishRemoval(statedir.Removal(filepath.Base(path))); err != nil {
			s.Events.For(name).Notice("cannot complete its removal: " + err.Error())
		}
		held.Release()
	}
	return nil
}

func (s *Store) finishRemoval(removal statedir.Removal) error {
	dir := removal.In(s.Dir.Removing())
	r, err := record.Read(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return worktree.RemoveAll(string(dir))
	}
	if err != nil {
		return err
	}
	if err := s.TaskRepo(r.Name).Unlink(); err != nil {
		return fmt.Errorf("unregister the worktree of %s: %w", r.Name, err)
	}
	if err := s.deleteRefAt(r.Branch(), r.Head); err != nil {
		return err
	}
	kept, err := s.Repo.Ref(removal.Ref())
	if err != nil {
		return err
	}
	if kept.IsZero() {
		return s.Dir.Trash().Discard(dir.Record(), string(dir))
	}

	// The sandbox's git directory stays, for the agent's stash and other branches.
	places := dir.Sandbox()
	needless := []string{string(dir.Gates()), places.Layers(), string(places.Incoming())}
	if !statedir.Exists(dir.KeepFilesMarker()) {
		needless = append(needless, places.Home(), places.LayerMark(), places.StatCache(), places.Work(), dir.Objects())
	}
	if err := s.Dir.Trash().Discard(needless...); err != nil {
		return err
	}
	return statedir.Move(dir, removal.In(s.Dir.Removed()))
}

// deleteRefAt deletes a ref, unless somebody has moved it away from commit.
func (s *Store) deleteRefAt(ref string, commit gitsafe.Hash) error {
	tip, err := s.Repo.Ref(ref)
	if err != nil || tip != commit {
		return err
	}
	return s.Repo.UpdateRef(gitsafe.RefUpdate{Name: ref, From: tip})
}

// removeEach deletes paths in order, and stops at the first that it cannot.
func removeEach(paths ...string) error {
	for _, path := range paths {
		if err := worktree.RemoveAll(path); err != nil {
			return fmt.Errorf("delete %s: %w", path, err)
		}
	}
	return nil
}
