package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
	if err := RequireFinished(tx.Record); err != nil {
		return err
	}
	if changed := tx.worktree().ChangedSubmodules(); len(changed) > 0 {
		return problem.Refusal("a sync would undo the changes inside "+gitsafe.JoinPaths(changed), "move them out of the worktree first")
	}
	from, err := tx.resolveSyncSource(revision)
	if err != nil {
		return err
	}
	dropped, err := tx.droppedBy(from.Commit)
	if err != nil {
		return err
	}
	if len(dropped) > 0 {
		return tx.moveOnto(ctx, from, dropped)
	}
	brought, err := tx.bring(from.Commit)
	if err != nil {
		return err
	}
	tx.announceBrought(brought)
	contained, err := history.Contains(t.objects, tx.Record.Head, from.Commit)
	if err != nil {
		return err
	}
	if contained {
		t.report.Notice("it has all of " + history.ShortName(revision) + " already")
		tx.Record.AcceptConflicts() // if a merge had set it aside, the reason is gone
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
	r := tx.Record
	fastForward, err := history.Contains(tx.task.objects, from.Commit, r.Head)
	if err != nil {
		return record.Sync{}, err
	}
	if fastForward {
		tree, err := tx.treeOf(from.Commit)
		return record.Sync{From: from.Commit, FromTree: tree, Result: from.Commit}, err
	}
	result := gitsafe.Commit{
		Parents: []gitsafe.Hash{r.Head, from.Commit},
		Message: "Merge " + from.Label + " into " + history.ShortName(r.Branch()),
	}
	return tx.merge(ctx, from, nil, result)
}

// merge merges from into the task's files, and stores result with that tree. The
// dropped commits count as merged into from, and undone there.
func (tx *Tx) merge(ctx context.Context, from sandboxgit.Side, dropped []gitsafe.Hash, result gitsafe.Commit) (sync record.Sync, err error) {
	t := tx.task
	r := tx.Record
	sync.From = from.Commit
	sync.FromTree, err = tx.treeOf(from.Commit)
	if err != nil {
		return sync, err
	}
	ours := sandboxgit.Side{Label: history.ShortName(r.Branch())}
	theirs := sandboxgit.Side{Label: from.Label}
	ours.Commit, theirs.Commit, err = r.Landed.Reveal(t.objects, r.Head, from.Commit)
	if err != nil {
		return sync, err
	}
	theirs.Commit, err = history.WithAncestors(t.objects, theirs.Commit, dropped...)
	if err != nil {
		return sync, err
	}
	merged, err := t.store.Git.Merge(ctx, t.objects, ours, theirs)
	if err != nil {
		return sync, err
	}
	for _, driver := range merged.Drivers {
		t.report.Notice(driver.String())
	}
	sync.Conflicts, err = describeConflicts(t.objects, merged, ours, theirs)
	if err != nil {
		return sync, err
	}
	addsNothing := len(result.Parents) == 1 && merged.Tree == sync.FromTree && len(sync.Conflicts) == 0
	if addsNothing {
		sync.Result = from.Commit
		return sync, nil
	}
	result.Tree = merged.Tree
	sync.Result, err = t.objects.WriteCommit(result)
	if err != nil {
		return sync, fmt.Errorf("commit the merge of %s: %w", from.Label, err)
	}
	return sync, nil
}

// moveOnto makes the task's work one commit on a target that has been rewritten.
// A merge would keep the commits that the target has dropped in the history.
func (tx *Tx) moveOnto(ctx context.Context, target sandboxgit.Side, dropped []gitsafe.Hash) error {
	t := tx.task
	listing, err := history.List(t.objects, dropped)
	if err != nil {
		return err
	}
	newest, err := history.Tops(t.objects, dropped)
	if err != nil {
		return err
	}
	message, err := tx.joinMessages(append(newest, target.Commit))
	if err != nil {
		return err
	}
	sync, err := tx.merge(ctx, target, newest, gitsafe.Commit{Parents: []gitsafe.Hash{target.Commit}, Message: message})
	if err != nil {
		return err
	}
	ref, err := tx.keep(tx.Record.Head)
	if err != nil {
		return err
	}
	const notice = "its work is moved onto %s, without the %s that %[1]s has dropped: %[3]s; its commits as they were are in %s"
	t.report.Notice(fmt.Sprintf(notice, target.Label, listing.Amount(), listing, ref))
	return tx.applySync(sync)
}

// joinMessages returns the messages of the task's commits above some others, oldest first and each once.
func (tx *Tx) joinMessages(below []gitsafe.Hash) (string, error) {
	objects := tx.task.objects
	commits, err := history.Only(objects, tx.Record.Head, below...)
	if err != nil {
		return "", err
	}
	var messages []string
	for _, hash := range slices.Backward(commits) {
		commit, err := history.Read(objects, hash)
		if err != nil {
			return "", err
		}
		message := strings.TrimSpace(commit.Message)
		if len(commit.Parents) == 1 && !slices.Contains(messages, message) {
			messages = append(messages, message)
		}
	}
	return cmp.Or(strings.Join(messages, "\n\n"), tx.Record.CommitMessage()), nil
}

// applySync saves the record first: from then on, the next command completes what this one cannot.
func (tx *Tx) applySync(sync record.Sync) error {
	if err := tx.requireHiddenEditsKept(sync.Result); err != nil {
		return err
	}
	origins, err := tx.origins()
	if err != nil {
		return err
	}
	before := tx.Record.Clone()
	if sync.Result != sync.From {
		origins.AddOwn(sync.Result)
	}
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
