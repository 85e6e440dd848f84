package landing

import (
	"context"
	"errors"
	"fmt"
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
	log, err := q.readLog()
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
	task, err := q.claimAgain(ctx, objects, last)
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
	if err := q.writeLog(slices.DeleteFunc(log, func(entry logged) bool { return entry == last })); err != nil || task == nil {
		return undone, err
	}
	err = task.FollowUndo(ctx, landing)
	undone.Record = task.Record()
	return undone, err
}

// lastLanding returns the last that has not simply been reset away.
func (q Queue) lastLanding(ctx context.Context, objects *gitsafe.Store, log []logged, name string) (logged, error) {
	r, err := q.followedRecord(ctx, name)
	if err != nil {
		return logged{}, err
	}
	if r.Name != "" { // it may have landed without taskr, or by an earlier release
		log = slices.Insert(slices.Clone(log), 0, logged{Name: name, IsTask: true, Landing: r.Landed})
		// Others were undone or rewritten, or are those of an earlier task with the same name.
		current := append([]history.Landing{r.Landed}, r.Proposals...)
		log = slices.DeleteFunc(log, func(entry logged) bool { return !slices.Contains(current, entry.Landing) })
	}
	for _, entry := range slices.Backward(log) {
		if name != "" && entry.Name != name {
			continue
		}
		tips, err := history.Tips(q.Repo, entry.Landing.Ref)
		if err != nil {
			return logged{}, err
		}
		stands, err := history.Contains(objects, tips[0], entry.Landing.Commit)
		if err != nil || stands {
			return entry, err
		}
		wasReset, err := history.Contains(objects, entry.Landing.From, tips[0])
		if err != nil {
			return logged{}, err
		}
		if hadIt := !tips[0].IsZero() && slices.Contains(tips, entry.Landing.Commit); hadIt && !wasReset {
			return q.rewritten(ctx, entry)
		}
	}
	if name == "" {
		return logged{}, problem.Usage("no branch has a landing that taskr knows of", "there is nothing to undo")
	}
	return logged{}, problem.Usage("no branch has a landing of "+name, "`taskr list` shows which tasks are merged")
}

// followedRecord is empty for a name that is no task's.
func (q Queue) followedRecord(ctx context.Context, name string) (record.Record, error) {
	if name == "" || !q.Tasks.Has(name) {
		return record.Record{}, nil
	}
	task, err := q.Tasks.Open(ctx, name)
	if err != nil {
		return record.Record{}, err
	}
	defer task.Close()
	err = task.Snapshot(ctx)
	return task.Record(), err
}

// rewritten returns where the work of a landing is now that its branch has been amended or rebased, if that is known.
func (q Queue) rewritten(ctx context.Context, entry logged) (logged, error) {
	r, err := q.followedRecord(ctx, entry.Name)
	if err != nil {
		return entry, err
	}
	if r.Landed.Head == entry.Landing.Head {
		entry.Landing = r.Landed
		return entry, nil
	}
	text := history.ShortName(entry.Landing.Ref) + " has been rewritten since " + entry.Name + " landed"
	return entry, problem.Refusal(text, "revert with git what it has of that; for another landing, give its name")
}

func (q Queue) checkUndo(entry logged, update gitsafe.RefUpdate) error {
	landing := entry.Landing
	branch := history.ShortName(landing.Ref)
	if landing.From.IsZero() && !landing.IsProposal {
		text := fmt.Sprintf("%s got onto %s with %.12s, and taskr does not know what else came with it", entry.Name, branch, landing.Commit)
		var err error
		update.To, err = q.guessStart(update.Store, entry)
		if err != nil {
			return err
		}
		return q.refuseUndo(text, update)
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
			conflict.Remedy = strings.Replace(conflict.Remedy, "merge again", "undo again", 1)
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
func (q Queue) claimAgain(ctx context.Context, objects *gitsafe.Store, entry logged) (*workspace.Owned, error) {
	if !entry.IsTask {
		return nil, nil
	}
	if !q.Tasks.Has(entry.Name) {
		if err := q.Tasks.BringBack(ctx, objects, entry.Name, entry.Group, entry.Landing); err != nil {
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
	isItsLanding := func(other history.Landing) bool { return other.Commit == entry.Landing.Commit }
	if !slices.ContainsFunc(task.Record().AllLandings(), isItsLanding) {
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
func (q Queue) warnIfBegunDirty(objects *gitsafe.Store, entry logged) {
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
