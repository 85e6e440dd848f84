package workspace

import (
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// A sync that rebases does not stop at each conflict. It leaves all of them in one commit, which
// joins the first that conflicts with all later ones. Once they are resolved, that is taken apart again.

// rebase gives a sync its result, whose last commit has a tree.
func (s *syncer) rebase(ctx context.Context, settled []gitsafe.Hash, tree gitsafe.Hash, sync *record.Sync) (err error) {
	t := s.tx.task
	r := s.tx.Record
	hasConflicts := len(sync.Conflicts) > 0
	sync.Result, err = t.store.Git.Replay(ctx, t.objects, sandboxgit.Replay{
		Commits: s.ahead,
		Tip:     r.Head,
		Onto:    s.from.Commit,
		Settled: settled,
		Marked:  r.Origins.Marked,
		Tree:    tree,
		IsDraft: hasConflicts,
	})
	if err != nil || !hasConflicts {
		return err
	}
	joined, err := history.Read(t.objects, sync.Result)
	if err != nil {
		return err
	}
	sync.OpenRebase = &record.OpenRebase{
		Commits:       s.ahead,
		Tip:           r.Head,
		Onto:          s.from.Commit,
		Settled:       settled,
		JoinedParent:  joined.Parents[0],
		JoinedMessage: joined.Message,
	}
	return nil
}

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
	if !objects.Has(rebase.Tip) { // git has pruned the old commits
		return r.Head, nil
	}
	line, err := tx.lineFromJoined(rebase)
	if err != nil || len(line) == 0 {
		return r.Head, err
	}

	// The joined commit becomes the merge that a plain sync would have made, and a replay knows what to do with that.
	merge, err := objects.WriteCommit(gitsafe.Commit{
		Tree:    line[0].Tree,
		Parents: []gitsafe.Hash{rebase.Tip, rebase.Onto},
		Message: "Rebase " + history.ShortName(r.Branch()),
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

// lineFromJoined returns the joined commit and those that follow it, or none if the head does not build on it in a line.
func (tx *Tx) lineFromJoined(rebase record.OpenRebase) ([]history.Entry, error) {
	objects := tx.task.objects
	commits, err := history.Only(objects, tx.Record.Head, rebase.JoinedParent)
	if err != nil {
		return nil, err
	}
	line, err := history.OldestFirst(objects, tx.Record.Head, commits)
	if err != nil || len(line) == 0 || slices.ContainsFunc(line, history.Entry.IsMerge) {
		return nil, err
	}
	if first := line[0]; first.Message != rebase.JoinedMessage || !slices.Contains(first.Parents, rebase.JoinedParent) {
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
