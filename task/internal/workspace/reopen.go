package workspace

import (
	"cmp"
	"context"
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// Reopen takes back the landing of the task, if any, whose merge was to make an
// update: the branch has its commits, but a later one has undone their files.
func (s *Store) Reopen(ctx context.Context, update gitsafe.RefUpdate) error {
	records, err := s.Records()
	if err != nil {
		return err
	}
	for _, r := range records {
		if r.Landing.Commit != update.To && r.Landed.Commit != update.To {
			continue
		}
		t, err := s.Open(ctx, r.Name)
		if err != nil {
			return err
		}
		defer t.Close()
		return t.Update(ctx, func(tx *Tx) error { return tx.reopen(r, update) })
	}
	return nil
}

// reopen gives the task its files as one new commit. Git takes the old ones for
// merged, and would never bring their changes again. Stored is the record as
// the merge left it.
func (tx *Tx) reopen(stored record.Record, update gitsafe.RefUpdate) error {
	t := tx.task
	var earlier history.Landing
	if stored.Landed.Commit != update.To {
		earlier = stored.Landed
	}
	tip, err := tx.branchTip()
	if err != nil {
		return err
	}
	old := cmp.Or(tip, tx.Record.Head)
	// A squash has hidden that the target had the earlier landing.
	_, before, err := earlier.Reveal(t.objects, old, update.From)
	if err != nil {
		return err
	}
	start, err := history.ForkPoint(t.objects, old, before)
	if err != nil {
		return err
	}
	tree, err := tx.treeOf(old)
	if err != nil {
		return err
	}
	message := fmt.Sprintf("%s\nTaskr-Lands-Again: %s", tx.Record.CommitMessage(), update.To)
	head, err := t.objects.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{start}, Message: message})
	if err != nil {
		return fmt.Errorf("commit the files of %s again: %w", t.name, err)
	}
	if err := tx.moveBranch(tip, head, "reopen"); err != nil {
		return err
	}
	tx.Record.Reopen(start, head, tree, earlier)
	t.report.Notice("it is not merged, since its merge was cut short and then undone; `taskr merge " + t.name + "` lands it again")
	return nil
}
