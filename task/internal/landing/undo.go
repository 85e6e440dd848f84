package landing

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/message"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// Undone is a landing that was taken back.
type Undone struct {
	Name    string
	Landing history.Landing
	// Record is empty for a plain branch.
	Record record.Record
}

// Undo takes back the last landing, or the last of a name, if that is still the tip of its branch.
func (q Queue) Undo(ctx context.Context, name string) (Undone, error) {
	held, err := q.Dir.MergeLock().Wait(ctx, q.Events.Notice)
	if err != nil {
		return Undone{}, err
	}
	defer held.Release()
	objects, err := q.Repo.OpenStore("")
	if err != nil {
		return Undone{}, err
	}
	defer objects.Close()
	log, err := q.Tasks.Landings()
	if err != nil {
		return Undone{}, err
	}
	last, err := q.lastLanding(ctx, objects, log, q.taskOrBranch(name))
	if err != nil {
		return Undone{}, err
	}
	landing := last.Landing
	update := gitsafe.RefUpdate{Name: landing.Ref, From: landing.Commit, To: landing.From, Reason: "taskr: undo " + last.Name, Store: objects}
	if err := q.checkUndo(last, update); err != nil {
		return Undone{}, err
	}

	// The task first, since the branch may be the only one that has its work.
	task, err := q.claimAgain(ctx, objects, log, last)
	if err != nil {
		return Undone{}, err
	}
	if task != nil {
		defer task.Close()
	}
	if update.To.IsZero() {
		err = q.Repo.UpdateRef(gitsafe.RefUpdate{Name: update.Name, From: update.From})
	} else {
		err = q.moveBranch(ctx, update, q.Events.For(last.Name))
	}
	if err != nil {
		return Undone{}, err
	}
	undone := Undone{Name: last.Name, Landing: landing}
	q.warnIfPushed(objects, landing)
	q.warnIfBegunDirty(objects, last)
	if err := q.Tasks.WriteLandings(slices.DeleteFunc(log, func(entry workspace.Logged) bool { return entry == last })); err != nil || task == nil {
		return undone, err
	}
	err = task.FollowUndo(ctx, landing)
	undone.Record = task.Record()
	return undone, err
}

func (q Queue) checkUndo(entry workspace.Logged, update gitsafe.RefUpdate) error {
	landing := entry.Landing
	branch := history.ShortName(landing.Ref)
	if landing.From.IsZero() && !landing.IsProposal {
		r, err := q.Tasks.Read(entry.Name)
		if err != nil {
			return err
		}
		return q.refuseLandedElsewhere(update.Store, r)
	}
	tip, err := q.Repo.Ref(landing.Ref)
	if err != nil {
		return err
	}
	if tip != landing.Commit {
		return q.refuseUndo(branch+" has moved on since "+entry.Name+" landed", update)
	}
	if !update.To.IsZero() {
		err := q.checkBranchCanMove(update, q.Events.For(entry.Name))
		if conflict, isConflict := errors.AsType[*gitsafe.ConflictError](err); isConflict {
			// After a commit, the landing would no longer be the tip.
			conflict.Remedy = strings.NewReplacer("merge again", "undo again", "commit, stash", "stash").Replace(conflict.Remedy)
		}
		return err
	}
	checkout, err := q.checkoutOf(update, q.Events.For(entry.Name))
	if err == nil && checkout != nil {
		return problem.Refusal("that landing made "+branch+", which is checked out in "+checkout.Path, "switch to another branch there")
	}
	return err
}

// claimAgain claims the task that has landed, and first brings it back if it has been removed. A plain branch has none.
func (q Queue) claimAgain(ctx context.Context, objects *gitsafe.Store, log []workspace.Logged, entry workspace.Logged) (*workspace.Owned, error) {
	if !entry.IsTask {
		return nil, nil
	}
	trace := entry.Trace(log)
	if !q.Tasks.Has(entry.Name) {
		if err := q.Tasks.BringBack(ctx, objects, trace); err != nil {
			return nil, err
		}
	}
	task, err := q.Tasks.Claim(ctx, entry.Name)
	if err != nil {
		return nil, err
	}
	if err := task.Snapshot(task.Context()); err != nil {
		task.Close()
		return nil, err
	}
	if !trace.IsOf(task.Record()) {
		task.Close()
		text := "the task " + entry.Name + " that landed last is gone, and its name is another's"
		return nil, q.refuseUndo(text, gitsafe.RefUpdate{Name: entry.Landing.Ref, From: entry.Landing.Commit, To: entry.Landing.From, Store: objects})
	}
	return task, nil
}

func (q Queue) warnIfPushed(objects *gitsafe.Store, landing history.Landing) {
	upstream := q.Repo.Upstream(landing.Ref)
	if isPushed, err := history.BranchContains(q.Repo, objects, upstream, landing.Commit); err == nil && isPushed {
		q.Events.Notice(history.UpstreamName(upstream) + " still has the landing, and the next pull brings it back")
	}
}

// warnIfBegunDirty says where the user's own changes are, which have left the checkout with the landing.
func (q Queue) warnIfBegunDirty(objects *gitsafe.Store, entry workspace.Logged) {
	if entry.Landing.IsProposal {
		return
	}
	commits, _ := history.Only(objects, entry.Landing.Head, entry.Landing.From) // git may have pruned them
	entries, _ := history.OldestFirst(objects, entry.Landing.Head, commits)
	isUsers := func(text string) bool { return strings.TrimSpace(text) == message.Uncommitted(entry.Name) }
	if slices.ContainsFunc(history.Messages(entries), isUsers) {
		q.Events.For(entry.Name).Notice("the changes that --dirty took from your checkout had landed with it, and are now only in the task")
	}
}
