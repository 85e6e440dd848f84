package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/message"
)

// Reopen takes back the landings of the tasks, if any, whose merge was to bring
// some commits: the branch has those, but a later one has undone their files.
func (s *Store) Reopen(ctx context.Context, update gitsafe.RefUpdate, brought []gitsafe.Hash) error {
	records, err := s.Records()
	if err != nil {
		return err
	}
	for _, r := range records {
		landing := cmp.Or(r.Landing, r.Landed)
		if !slices.Contains(brought, landing.Commit) || landing.Ref != update.Name {
			continue
		}
		t, err := s.Open(ctx, r.Name)
		if err != nil {
			return err
		}
		own := gitsafe.RefUpdate{Name: update.Name, From: cmp.Or(landing.From, update.From), To: landing.Commit}
		err = t.Update(ctx, func(tx *Tx) error { return tx.reopen(own) })
		t.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// reopen gives the task its files as one new commit. Git takes the old ones for
// merged, and would never bring their changes again.
func (tx *Tx) reopen(update gitsafe.RefUpdate) error {
	t := tx.task
	if tx.Record.Landed.Commit == update.To {
		tx.Record.Unland("")
	}
	tip, err := tx.branchTip()
	if err != nil {
		return err
	}
	old := cmp.Or(tip, tx.Record.Head)
	// A squash has hidden that the target had the earlier landing.
	_, before, err := tx.Record.Landed.Reveal(t.objects, old, update.From)
	if err != nil {
		return err
	}
	start, err := history.ForkPoint(t.objects, old, before, tx.Record.After.Base)
	if err != nil {
		return err
	}
	tree, err := tx.treeOf(old)
	if err != nil {
		return err
	}
	text := message.With(tx.Record.CommitMessage(), landsAgain(update.To))
	head, err := t.objects.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{start}, Message: text})
	if err != nil {
		return fmt.Errorf("commit the files of %s again: %w", t.name, err)
	}
	if err := tx.moveBranch(tip, head, "reopen"); err != nil {
		return err
	}
	tx.Record.Reopen(start, head, tree)
	// Up to there, the commit that landed would be taken for the work.
	tx.Record.Searched, err = t.origin.Ref(update.Name)
	if err != nil {
		return err
	}
	t.report.Notice("it is not merged, since its merge was cut short and then undone; `taskr merge " + t.name + "` lands it again")
	return nil
}
