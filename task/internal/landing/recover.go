package landing

import (
	"context"
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// Recover completes a landing that was killed after it had moved its branch.
func (q Queue) Recover(ctx context.Context) error {
	if !statedir.Exists(q.Dir.Journal()) {
		return nil
	}
	held, err := q.Dir.LandingLock().Wait(ctx, q.Events.Notice)
	if err != nil {
		return err
	}
	defer held.Release()
	objects, err := q.Repo.OpenStore("")
	if err != nil {
		return err
	}
	defer objects.Close()
	return q.completeJournal(ctx, objects)
}

// completeJournal needs the landing lock.
func (q Queue) completeJournal(ctx context.Context, objects *gitsafe.Store) error {
	update, err := worktree.Interrupted(q.Dir.Journal())
	if err == nil && update.Name != "" {
		err = q.reportUndone(ctx, objects, update)
	}
	if err == nil {
		err = worktree.Recover(q.Repo, objects, q.Dir.Journal())
	}
	if err != nil {
		return fmt.Errorf("complete an interrupted merge: %w", err)
	}
	return nil
}

// reportUndone looks for commits that the user has made while their index was
// behind the branch. Git takes the files that had yet to be written for changes
// of the user's, so such a commit undoes them. If it is on the branch itself,
// the task is reopened, and can be merged again.
func (q Queue) reportUndone(ctx context.Context, objects *gitsafe.Store, update gitsafe.RefUpdate) error {
	if !objects.Has(update.From) || !objects.Has(update.To) {
		return nil
	}
	refs := []string{update.Name, "refs/stash"}
	for _, checkout := range q.Repo.Checkouts() {
		if branch := q.Repo.At(checkout).Branch(); branch != "" && branch != update.Name {
			refs = append(refs, branch)
		}
	}
	for _, ref := range refs {
		tip, err := q.Repo.Ref(ref)
		if err != nil {
			return err
		}
		undone, err := undoes(objects, tip, update)
		if err != nil {
			return err
		}
		if !undone {
			continue
		}
		const warning = "a merge into %s was cut short, and what you have since put in %s undoes part of it; `git diff %.12s %.12s` shows that"
		q.Events.Notice(fmt.Sprintf(warning, history.ShortName(update.Name), history.ShortName(ref), update.To, tip))
		if ref != update.Name {
			continue
		}
		brought, err := history.Only(objects, update.To, update.From)
		if err != nil {
			return err
		}
		if err := q.Tasks.Reopen(ctx, update, brought); err != nil {
			return err
		}
	}
	return nil
}

// undoes reports whether tip has commits that an update brought, but not all of its files as it left them.
func undoes(objects *gitsafe.Store, tip gitsafe.Hash, update gitsafe.RefUpdate) (bool, error) {
	brought, err := history.Only(objects, update.To, update.From)
	if err != nil {
		return false, err
	}
	lacking, err := history.Only(objects, update.To, update.From, tip)
	if err != nil || len(lacking) == len(brought) {
		return false, err
	}
	landed, err := changedPaths(objects, update.From, update.To)
	if err != nil {
		return false, err
	}
	since, err := changedPaths(objects, update.To, tip)
	if err != nil {
		return false, err
	}
	for path := range since {
		if landed[path] {
			return true, nil
		}
	}
	return false, nil
}

// changedPaths returns the set of paths in which two commits differ.
func changedPaths(objects *gitsafe.Store, from, to gitsafe.Hash) (map[string]bool, error) {
	changes, err := history.Changes(objects, from, to)
	if err != nil {
		return nil, err
	}
	paths := map[string]bool{}
	for _, change := range changes {
		paths[change.Path] = true
	}
	return paths, nil
}
