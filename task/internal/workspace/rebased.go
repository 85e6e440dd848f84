package workspace

import (
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// A sync that rebases does not stop at each conflict. It leaves all of them in one
// commit, which joins the first that conflicts with all later ones. This file takes that apart again.

// finishRebase repeats a rebase whose conflicts have been resolved, now with the resolution. It changes no file.
func (tx *Tx) finishRebase(ctx context.Context) error {
	t := tx.task
	r := &tx.Record
	if r.OpenRebase == nil || RequireFinished(*r) != nil || t.linked.Branch() != r.Branch() {
		return nil
	}
	head, err := tx.replayResolved(ctx, *r.OpenRebase)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil { // the work is whole without this
		t.report.Notice("the commits that its sync has joined stay so: " + err.Error())
	} else if err := tx.replaceCommits(head); err != nil {
		return err
	}
	r.OpenRebase = nil
	return tx.save()
}

// replayResolved returns the task's new head. That is the old one if git has since rewritten the joined commit, or merged into it.
func (tx *Tx) replayResolved(ctx context.Context, rebase record.OpenRebase) (gitsafe.Hash, error) {
	objects := tx.task.objects
	r := tx.Record
	line, err := tx.lineFrom(rebase.Joined)
	if err != nil || len(line) == 0 {
		return r.Head, err
	}

	// The joined commit becomes the merge that a plain sync would have made, and a replay knows what to do with that.
	merge, err := objects.WriteCommit(gitsafe.Commit{
		Tree:    line[0].Tree,
		Parents: []gitsafe.Hash{rebase.Tip, rebase.Onto},
		Message: "Sync " + r.Name,
	})
	if err != nil {
		return r.Head, err
	}
	var later []gitsafe.Hash
	for _, entry := range line[1:] {
		later = append(later, entry.Hash)
	}
	copies := map[gitsafe.Hash][]gitsafe.Hash{line[0].Hash: {merge}}
	tip, err := history.Rewrite{Commits: later, Replaced: copies}.Apply(objects, r.Head)
	if err != nil {
		return r.Head, err
	}

	replay := sandboxgit.Replay{
		Commits: slices.Clone(rebase.Commits),
		Tip:     tip,
		Onto:    rebase.Onto,
		Settled: rebase.Settled,
		Marked:  slices.Clone(r.Origins.Marked),
		Tree:    r.Tree,
	}
	for _, entry := range line {
		replay.Commits = append(replay.Commits, copies[entry.Hash]...)
		if slices.Contains(r.Origins.Marked, entry.Hash) {
			replay.Marked = append(replay.Marked, copies[entry.Hash]...)
		}
	}
	return tx.task.store.Git.Replay(ctx, objects, replay)
}

// lineFrom returns a commit and those that follow it up to the head, or none if the head does not build on it in a line.
// The first may have other files by now, as a draft does.
func (tx *Tx) lineFrom(commit gitsafe.Hash) ([]history.Entry, error) {
	objects := tx.task.objects
	original, err := history.Read(objects, commit)
	if err != nil {
		return nil, err
	}
	commits, err := history.Only(objects, tx.Record.Head, original.Parents...)
	if err != nil {
		return nil, err
	}
	line, err := history.OldestFirst(objects, tx.Record.Head, commits)
	if err != nil || len(line) == 0 || slices.ContainsFunc(line, history.Entry.IsMerge) {
		return nil, err
	}
	if first := line[0]; first.Message != original.Message || !slices.Equal(first.Parents, original.Parents) {
		return nil, nil
	}
	return line, nil
}

// replaceCommits gives the task a head that has the same files.
func (tx *Tx) replaceCommits(head gitsafe.Hash) error {
	r := &tx.Record
	if head == r.Head {
		return nil
	}
	made, err := history.Only(tx.task.objects, head, r.Head, r.OpenRebase.Tip)
	if err != nil {
		return err
	}
	if err := tx.moveBranch(r.Head, head, "sync"); err != nil {
		return err
	}
	r.Origins.AddOwn(made...)
	return tx.recordHead(head)
}
