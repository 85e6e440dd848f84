package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// Sync merges a revision into the task, or its target if from is empty. Conflicts stay as markers in the files.
func (o *Owned) Sync(ctx context.Context, from string) error {
	return o.updateIdle(ctx, func(tx *Tx) error { return tx.sync(ctx, cmp.Or(from, tx.Record.Target)) })
}

// AcceptConflicts takes the conflicted files that have no markers as they are.
func (o *Owned) AcceptConflicts(ctx context.Context) error {
	return o.updateIdle(ctx, func(tx *Tx) error {
		tx.Record.AcceptConflicts()
		return nil
	})
}

// updateIdle is Update after a snapshot, with nothing running in the worktree.
func (o *Owned) updateIdle(ctx context.Context, change func(*Tx) error) error {
	return o.Update(ctx, func(tx *Tx) error {
		if err := o.RequireIdle(); err != nil {
			return err
		}
		if err := tx.snapshot(ctx); err != nil {
			return err
		}
		return change(tx)
	})
}

func (tx *Tx) sync(ctx context.Context, revision string) error {
	t := tx.task
	if err := t.RequireFinished(); err != nil {
		return err
	}
	if changed := tx.worktree().ChangedSubmodules(); len(changed) > 0 {
		return problem.Refusal("a sync would undo the changes inside "+strings.Join(changed, ", "), "move them out of the worktree first")
	}
	from, err := tx.resolveSyncSource(revision)
	if err != nil {
		return err
	}
	contained, err := history.Contains(t.objects, tx.Record.Head, from.Commit)
	if err != nil {
		return err
	}
	if contained {
		t.report.Notice("it has all of " + history.ShortName(revision) + " already")
		return nil
	}
	merge, err := tx.mergeIn(ctx, from)
	if err != nil {
		return err
	}
	return tx.applySync(merge)
}

func (tx *Tx) resolveSyncSource(revision string) (sandboxgit.Side, error) {
	if revision == "" {
		return sandboxgit.Side{}, problem.Usage(tx.Record.Name+" has no target branch, since HEAD was detached", "name one with --from REV")
	}
	label := history.ShortName(revision)
	commit, err := tx.task.objects.Resolve(revision)
	if problem.Is[*gitsafe.RepoError](err) && revision == tx.Record.Target {
		return sandboxgit.Side{}, problem.Usage("its target, "+label+", no longer exists", "name another with --from REV")
	}
	if gitsafe.CheckBranchName(label) != nil {
		label = "target" // such as main~2, which git could not take as a tag's name
	}
	return sandboxgit.Side{Label: label, Commit: commit}, err
}

// mergeIn makes the merge commit in the task's store, and changes nothing else.
func (tx *Tx) mergeIn(ctx context.Context, from sandboxgit.Side) (record.Sync, error) {
	t := tx.task
	r := tx.Record
	fromTree, err := tx.treeOf(from.Commit)
	if err != nil {
		return record.Sync{}, err
	}
	sync := record.Sync{From: from.Commit, FromTree: fromTree, Result: from.Commit}
	fastForward, err := history.Contains(t.objects, from.Commit, r.Head)
	if err != nil || fastForward {
		return sync, err
	}

	ours := sandboxgit.Side{Label: history.ShortName(r.Branch())}
	theirs := sandboxgit.Side{Label: from.Label}
	ours.Commit, theirs.Commit, err = r.Landed.Reveal(t.objects, r.Head, from.Commit)
	if err != nil {
		return sync, err
	}
	merged, err := t.store.Git.Merge(ctx, t.objects, ours, theirs)
	if err != nil {
		return sync, err
	}
	sync.Conflicts, err = describeConflicts(t.objects, merged)
	if err != nil {
		return sync, err
	}
	sync.Result, err = t.objects.WriteCommit(gitsafe.Commit{
		Tree:    merged.Tree,
		Parents: []gitsafe.Hash{r.Head, from.Commit},
		Message: "Merge " + from.Label + " into " + ours.Label,
	})
	if err != nil {
		return sync, fmt.Errorf("commit the merge of %s: %w", from.Label, err)
	}
	return sync, nil
}

// applySync saves the record first: from then on, the next command completes what this one cannot.
func (tx *Tx) applySync(sync record.Sync) error {
	before := tx.Record.Clone()
	tx.Record.BeginSync(sync)
	if err := tx.save(); err != nil {
		return err
	}
	if err := tx.moveBranch(before.Head, sync.Result, "sync"); err != nil {
		tx.Record = before
		saveErr := tx.save()
		return errors.Join(err, saveErr)
	}
	if err := tx.checkOut(); err != nil {
		return err
	}
	tx.Record.EndSync(before)
	return nil
}
