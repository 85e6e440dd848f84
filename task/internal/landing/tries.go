package landing

import (
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// LandedTry names the try of a group that has landed, or been proposed, since the oldest of some records of that group was made, if one has.
func (q Queue) LandedTry(ctx context.Context, group string, records []record.Record) (string, error) {
	log, err := q.Tasks.Landings()
	if err != nil {
		return "", err
	}
	objects, err := q.Repo.OpenStore("")
	if err != nil {
		return "", err
	}
	defer objects.Close()
	for _, entry := range log {
		// An earlier group may have had the same name.
		isRival := func(r record.Record) bool { return r.Group == group && r.Created.Before(entry.Time) }
		if entry.Group != group || !slices.ContainsFunc(records, isRival) {
			continue
		}
		if stands, err := q.stillCounts(ctx, objects, entry.Trace(log)); err != nil || stands {
			return entry.Name, err
		}
	}
	return "", nil
}

// stillCounts reports whether a branch has a task's landing or proposal, also in other commits, as after an amend or a server's squash.
func (q Queue) stillCounts(ctx context.Context, objects *gitsafe.Store, trace workspace.Trace) (bool, error) {
	landing := trace.Last
	// Once git has pruned it nothing tells, and to land two tries is the worse mistake.
	if !objects.Has(landing.Commit) {
		return !q.Tasks.Has(trace.Name), nil
	}
	tip, err := q.Repo.Ref(landing.Ref)
	if err != nil {
		return false, err
	}
	isOnBranch, err := history.Contains(objects, tip, landing.Commit)
	if err != nil || (isOnBranch && landing.IsProposal) {
		return isOnBranch, err
	}
	r, err := q.Tasks.Recall(ctx, trace) // which also notices a revert
	if err != nil || !r.Landed.Commit.IsZero() {
		return true, err
	}
	return q.Tasks.HasAmended(objects, landing, tip)
}
