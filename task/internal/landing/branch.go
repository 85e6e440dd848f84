package landing

import (
	"context"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// checkBranchCanMove refuses if the user's own work is in the way of an update.
func (q Queue) checkBranchCanMove(update gitsafe.RefUpdate, report event.Reporter) error {
	checkout, err := q.checkoutOf(update, report)
	if err != nil || checkout == nil {
		return err
	}
	return worktree.CheckLanding(*checkout, update.From, update.To)
}

// moveBranch moves a branch, and the files of the checkout that has it. While
// those are written, a journal lets [Queue.Recover] complete that after a kill.
func (q Queue) moveBranch(ctx context.Context, update gitsafe.RefUpdate, report event.Reporter) error {
	held, err := q.Dir.LandingLock().Wait(ctx, report.Notice)
	if err != nil {
		return err
	}
	defer held.Release()
	// The last moment at which a stop counts.
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := q.completeJournal(ctx, update.Store); err != nil {
		return err
	}
	checkout, err := q.checkoutOf(update, report)
	if err != nil {
		return err
	}
	if checkout == nil {
		return q.Repo.UpdateRef(update)
	}
	return worktree.Land(*checkout, update, q.Dir.Journal())
}

// checkoutOf returns the user's checkout that has the update's branch, or nil if none does.
func (q Queue) checkoutOf(update gitsafe.RefUpdate, report event.Reporter) (*worktree.Config, error) {
	branch := history.ShortName(update.Name)
	if task, ok := statedir.TaskOfBranch(update.Name); ok && q.Tasks.Has(task) {
		return nil, problem.Refusal(branch+" is a task's branch", "merge into another, then `taskr sync "+task+"`")
	}
	for _, checkout := range q.Repo.Checkouts() {
		if checkout.Rebasing() == update.Name {
			return nil, problem.Refusal(branch+" is being rebased in "+checkout.Root, "finish or abort that first")
		}
		if checkout.Branch == update.Name && statedir.Exists(checkout.Root) {
			return &worktree.Config{Repo: q.Repo.At(checkout), Store: update.Store, Path: checkout.Root, Notice: report.Notice}, nil
		}
	}
	return nil, nil
}
