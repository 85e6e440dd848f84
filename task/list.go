package task

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// Show is [Project.ShowContext] with a context that never ends.
func (p *Project) Show(name string) (Status, error) { return p.ShowContext(context.Background(), name) }

// ShowContext describes a task. If its run was killed, it first makes the worktree safe for the user's git.
func (p *Project) ShowContext(ctx context.Context, name string) (Status, error) {
	op, err := p.begin()
	if err != nil {
		return Status{}, err
	}
	return op.show(ctx, name)
}

func (op *operation) show(ctx context.Context, name string) (Status, error) {
	found, err := op.find(ctx, name)
	if err != nil {
		return Status{}, err
	}
	return op.describeNow(ctx, found)[0], nil
}

// find also finds a task that is queued.
func (op *operation) find(ctx context.Context, name string) (workspace.Status, error) {
	queued, isQueued := op.tasks.ShowQueued(name)
	found, err := op.tasks.Show(ctx, name)
	switch {
	case !isQueued:
		return found, err
	case err != nil:
		return queued, ctx.Err()
	}
	return workspace.WithQueued([]workspace.Status{found}, []workspace.Status{queued})[0], nil
}

// List is [Project.ListContext] with a context that never ends.
func (p *Project) List() ([]Status, error) { return p.ListContext(context.Background()) }

// ListContext describes every task, oldest first, and then those that a batch has yet
// to create. One whose record is damaged has only a name and a problem.
func (p *Project) ListContext(ctx context.Context) ([]Status, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	found, err := op.findAll(ctx)
	if err != nil {
		return nil, err
	}
	return op.describeNow(ctx, found...), nil
}

func (op *operation) findAll(ctx context.Context) ([]workspace.Status, error) {
	// The queues first, so that a task which begins and ends meanwhile is in one of the two.
	queued := op.tasks.Queued()
	found, err := op.tasks.List(ctx)
	return workspace.WithQueued(found, queued), err
}

// describeNow is describe that also counts the files which agents have changed since the last snapshot.
func (op *operation) describeNow(ctx context.Context, found ...workspace.Status) []Status {
	all := op.describe(ctx, found...)
	var counting errgroup.Group
	counting.SetLimit(runtime.GOMAXPROCS(0))
	for i := range all {
		if all[i].Phase == PhaseAgent {
			counting.Go(func() error {
				if count, err := op.tasks.CountChanges(found[i].Record); err == nil {
					all[i].Files = count
				}
				return nil
			})
		}
	}
	_ = counting.Wait() // where the agent's files cannot be read, the last snapshot counts
	return all
}

// ListAll is [Project.ListContext] for every repository that has tasks. The tasks
// of one that has been moved or deleted have only a name and a problem.
func (a *Account) ListAll(ctx context.Context) ([]Status, error) {
	states, err := a.opened.Home().Repos()
	if err != nil {
		return nil, fmt.Errorf("list the repositories: %w", err)
	}
	all := []Status{}
	for _, state := range states {
		statuses, err := a.listState(ctx, state)
		if err != nil {
			return nil, err
		}
		all = append(all, statuses...)
	}
	slices.SortStableFunc(all, func(a, b Status) int { return cmp.Compare(a.Repository, b.Repository) })
	return all, nil
}

func (a *Account) listState(ctx context.Context, state statedir.Repo) ([]Status, error) {
	records, err := (&workspace.Store{Dir: state}).Records()
	if err != nil || len(records) == 0 {
		return nil, err
	}
	place := records[0].Place()
	for _, r := range records {
		if statedir.Exists(r.Place()) {
			place = r.Place()
			break
		}
	}
	statuses, err := a.listAt(ctx, place, state)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		for _, r := range records {
			statuses = append(statuses, unreachable(r, err))
		}
	}
	for i := range statuses {
		statuses[i].Repository = place
	}
	return statuses, nil
}

func (a *Account) listAt(ctx context.Context, place string, state statedir.Repo) ([]Status, error) {
	options := a.options
	options.Dir = place
	options.SettingsFrom = ""
	options.Trust = nil
	options.Environ = slices.Concat(options.Environ, noGitVariables())
	gone := fmt.Errorf("its repository is no longer at %s; run taskr where it is now, or delete %s", place, state)
	if !statedir.Exists(place) {
		return nil, gone
	}
	p, err := Open(options)
	if err != nil {
		return nil, err
	}
	if p.state != state {
		return nil, gone
	}
	return p.ListContext(ctx)
}

// unreachable describes a task whose repository cannot be opened.
func unreachable(r record.Record, why error) Status {
	status := placeholder(r.Name)
	status.Created = r.Created
	status.Problem = why.Error()
	return status
}
