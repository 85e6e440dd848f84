package landing

import (
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// This file finds the landing that an undo is about.

// lastLanding returns the last that has not simply been reset away.
func (q Queue) lastLanding(ctx context.Context, objects *gitsafe.Store, log []workspace.Logged, name string) (workspace.Logged, error) {
	r, err := q.followedRecord(ctx, name)
	if err != nil {
		return workspace.Logged{}, err
	}
	if r.Name != "" { // it may have landed without taskr, or by an earlier release
		log = slices.Insert(slices.Clone(log), 0, workspace.Logged{Name: name, IsTask: true, Landing: r.Landed})
		// Others were undone or rewritten, or are those of an earlier task with the same name.
		current := append([]history.Landing{r.Landed}, r.Proposals...)
		log = slices.DeleteFunc(log, func(entry workspace.Logged) bool { return !slices.Contains(current, entry.Landing) })
	}
	for _, entry := range slices.Backward(log) {
		if name != "" && entry.Name != name {
			continue
		}
		if err := q.requireOpen(ctx, objects, log, entry); err != nil {
			return workspace.Logged{}, err
		}
		tips, err := history.Tips(q.Repo, entry.Landing.Ref)
		if err != nil {
			return workspace.Logged{}, err
		}
		stands, err := history.Contains(objects, tips[0], entry.Landing.Commit)
		if err != nil || stands {
			return entry, err
		}
		wasReset, err := history.Contains(objects, entry.Landing.From, tips[0])
		if err != nil {
			return workspace.Logged{}, err
		}
		if hadIt := !tips[0].IsZero() && slices.Contains(tips, entry.Landing.Commit); hadIt && !wasReset {
			return workspace.Logged{}, q.refuseRewritten(ctx, objects, log, entry)
		}
	}
	if name == "" {
		return workspace.Logged{}, problem.Usage("no branch has a landing that taskr knows of", "there is nothing to undo")
	}
	return workspace.Logged{}, problem.Usage("no branch has a landing of "+name, "`taskr list` shows which tasks are merged")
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

// refuseRewritten is for a landing whose branch has been amended or rebased. It gives the revert, if it finds the work there.
func (q Queue) refuseRewritten(ctx context.Context, objects *gitsafe.Store, log []workspace.Logged, entry workspace.Logged) error {
	if entry.IsTask && objects.Has(entry.Landing.Commit) {
		r, err := q.Tasks.Recall(ctx, entry.Trace(log))
		if err != nil {
			return err
		}
		if r.Landed.Head == entry.Landing.Head {
			return q.refuseLandedElsewhere(objects, r)
		}
	}
	text := history.ShortName(entry.Landing.Ref) + " has been rewritten since " + entry.Name + " landed"
	return problem.Refusal(text, "revert with git what it has of that; for another landing, give its name")
}

// requireOpen refuses a proposal that its target has taken, whatever has become of its branch or its task.
func (q Queue) requireOpen(ctx context.Context, objects *gitsafe.Store, log []workspace.Logged, entry workspace.Logged) error {
	proposal := entry.Landing
	if !proposal.IsProposal || !entry.IsTask || !objects.Has(proposal.Commit) {
		return nil
	}
	r, err := q.Tasks.Recall(ctx, entry.Trace(log))
	if err != nil || slices.ContainsFunc(r.Proposals, proposal.IsSameMove) {
		return err
	}
	hadIt := func(before record.BeforeLanding) bool {
		return slices.ContainsFunc(before.Proposals, proposal.IsSameMove)
	}
	if slices.ContainsFunc(r.Landings, hadIt) && r.Landed.From.IsZero() {
		return q.refuseLandedElsewhere(objects, r)
	}
	text := history.ShortName(r.Target) + " has already taken the work that " + entry.Name + " had on " + history.ShortName(proposal.Ref)
	return problem.Refusal(text, "revert with git what it still has of that; for another landing, give its name")
}
