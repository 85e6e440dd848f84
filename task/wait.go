package task

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// stoppedInQueue is the reason of a batch's task that never came to exist.
const stoppedInQueue = "it was stopped before it began"

// Wait returns once no taskr is running, syncing or merging the task, and no batch has it queued.
func (p *Project) Wait(ctx context.Context, name string) (Status, error) {
	op, err := p.begin()
	if err != nil {
		return Status{}, err
	}
	wasQueued := op.tasks.IsQueued(name)
	if err := op.tasks.Wait(ctx, name); err != nil {
		return Status{}, err
	}
	return op.showEnded(ctx, name, wasQueued)
}

// showEnded also describes a task that has left its queue without having been created.
func (op *operation) showEnded(ctx context.Context, name string, wasQueued bool) (Status, error) {
	if wasQueued && !op.tasks.Has(name) {
		status := placeholder(name)
		status.Reason = stoppedInQueue
		return status, nil
	}
	return op.show(ctx, name)
}

// WaitAll returns every task, once none is busy and no batch is under way.
func (p *Project) WaitAll(ctx context.Context) ([]Status, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	for {
		if err := op.tasks.AwaitBatches(ctx); err != nil {
			return nil, err
		}
		found, err := op.findAll(ctx)
		if err != nil {
			return nil, err
		}
		isBusy := func(s workspace.Status) bool {
			return s.Record.State == record.Running || op.tasks.IsBusy(s.Record.Name)
		}
		if !slices.ContainsFunc(found, isBusy) {
			return op.describe(ctx, found...), nil
		}
		for _, status := range found {
			if err := op.tasks.Wait(ctx, status.Record.Name); err != nil {
				return nil, err
			}
		}
	}
}

// WaitAny returns the first of some tasks to have ended, at once if one has.
// With no names, it chooses among all that have not landed.
func (p *Project) WaitAny(ctx context.Context, names []string) (Status, error) {
	op, err := p.begin()
	if err != nil {
		return Status{}, err
	}
	names, err = op.namesToWaitFor(ctx, names)
	if err != nil {
		return Status{}, err
	}
	var ended []string
	err = lock.Await(ctx, "one of the tasks to end", op.events.Notice, func() bool {
		ended = slices.DeleteFunc(slices.Clone(names), op.tasks.IsBusy)
		return len(ended) > 0
	})
	if err != nil {
		return Status{}, err
	}
	first := slices.MinFunc(ended, func(a, b string) int { return op.lastChange(a).Compare(op.lastChange(b)) })
	return op.showEnded(ctx, first, true)
}

func (op *operation) namesToWaitFor(ctx context.Context, names []string) ([]string, error) {
	for _, name := range names {
		if _, err := op.find(ctx, name); err != nil {
			return nil, err
		}
	}
	if len(names) > 0 {
		return names, nil
	}
	found, err := op.findAll(ctx)
	if err != nil {
		return nil, err
	}
	for _, status := range op.describe(ctx, found...) {
		if status.State != Merged {
			names = append(names, status.Name)
		}
	}
	if len(names) == 0 {
		return nil, problem.Usage("there is no task to wait for", "start one with `taskr start`")
	}
	return names, nil
}

// lastChange is when a task's record was written, or zero if it has none.
func (op *operation) lastChange(name string) time.Time {
	info, err := os.Stat(op.state.Task(name).Record())
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// Stop ends a task's run, sync or merge, and waits for that. The task's files are kept, and
// a batch drops it. It is an error if the task landed before its merge could be stopped.
func (p *Project) Stop(ctx context.Context, name string) (Status, error) {
	op, err := p.begin()
	if err != nil {
		return Status{}, err
	}
	before, err := op.find(ctx, name)
	if err != nil {
		return Status{}, err
	}
	if err := op.tasks.Stop(ctx, name); err != nil {
		return Status{}, err
	}
	if !op.tasks.Has(name) {
		return op.showEnded(ctx, name, true)
	}
	after, err := op.tasks.Show(ctx, name)
	if err != nil {
		return Status{}, err
	}
	status := op.describe(ctx, after)[0]
	if after.Record.Landed != before.Record.Landed {
		return status, problem.Failure(name+" landed before its merge could be stopped", "`taskr undo "+name+"` takes it back")
	}
	return status, nil
}
