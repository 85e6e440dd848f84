package workspace

import (
	"context"
	"fmt"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/problem"
)

// WriteChanges makes in the worktree the wanted changes that lead from one tree
// to another, and takes a snapshot. It leaves the files that have changed since from.
//
// The changes are confined code's, so they get all the care that follows a confined run.
func (t *Task) WriteChanges(ctx context.Context, c *config.Config, from, to gitsafe.Hash, wanted func(path string) bool) error {
	return t.Enter(ctx, c, func(confine.Layout) error {
		return t.transact(ctx, func(tx *Tx) error { return tx.writeChanges(from, to, wanted) })
	})
}

func (tx *Tx) writeChanges(from, to gitsafe.Hash, wanted func(path string) bool) error {
	changes, err := tx.worktree().Applicable(from, to, wanted)
	if err != nil {
		return err
	}
	skipped, err := tx.worktree().Apply(from, to, wanted)
	if err != nil {
		return err
	}
	tx.task.report.Notice(fmt.Sprintf("applied %d of %d changed files", len(changes), len(changes)+len(skipped)))
	if len(skipped) > 0 {
		return problem.Refusal("these changed meanwhile, so they are left as they are: "+gitsafe.JoinPaths(skipped), "run the command again")
	}
	return nil
}
