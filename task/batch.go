package task

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/taskr-dev/taskr/task/internal/attempt"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/fleet"
	"github.com/taskr-dev/taskr/task/internal/landing"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// BatchOptions say how a file of tasks is run.
type BatchOptions struct {
	// Jobs is how many tasks run at once.
	Jobs int
	// With Shards set, only every Shards-th task runs, beginning with number Shard, counted from 1.
	Shard, Shards int
	// Timeout and IdleTimeout are those of each task's [Work].
	Timeout, IdleTimeout time.Duration
	// Pause is the first wait after a rate limit; it doubles while that lasts. Zero means 30 seconds.
	Pause time.Duration
}

// Batch runs the tasks of a file, which is checked whole first. It skips the
// work that is done, unless its table has changed, and resumes the other tasks
// that exist. One task's failure stops no other: see the statuses.
func (p *Project) Batch(ctx context.Context, path string, o BatchOptions) ([]Status, error) {
	batch, err := p.QueueBatch(path, o)
	if err != nil {
		return nil, err
	}
	defer batch.Close()
	return batch.Run(ctx)
}

// QueuedBatch is a batch whose tasks can be listed, waited for and stopped before their turn has come.
type QueuedBatch struct {
	op      *operation
	options BatchOptions
	tables  []fleet.Table
	queue   *workspace.Queue
}

// QueueBatch is the first half of [Project.Batch]. The batch must be closed.
func (p *Project) QueueBatch(path string, o BatchOptions) (*QueuedBatch, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	tables, err := op.readBatch(path)
	if err != nil {
		return nil, err
	}
	b := &QueuedBatch{op: op, options: o, tables: fleet.Shard(tables, o.Shard, o.Shards)}
	b.queue, err = op.tasks.NewQueue()
	if err != nil {
		return nil, err
	}
	for _, table := range b.tables {
		if r, err := op.tasks.Read(table.Task.Name); err == nil && table.IsDone(r) {
			continue
		}
		if err := b.queue.Add(table.Task.Name, table.Task.Prompt); err != nil {
			b.Close()
			return nil, err
		}
	}
	return b, nil
}

// Names lists the batch's tasks.
func (b *QueuedBatch) Names() []string {
	names := make([]string, len(b.tables))
	for i, table := range b.tables {
		names[i] = table.Task.Name
	}
	return names
}

// Close ends the batch, for which [Project.WaitAll] waits until then.
func (b *QueuedBatch) Close() { b.queue.Close() }

// Run is the second half of [Project.Batch].
func (b *QueuedBatch) Run(ctx context.Context) ([]Status, error) {
	op := b.op
	names := b.Names()
	statuses := make([]Status, len(names))
	run := func(ctx context.Context, i int) (fleet.Ending, error) {
		status, err := b.runTable(ctx, b.tables[i])
		if status.Name == "" {
			status = op.export(workspace.Status{Record: record.Placeholder(names[i])}, landing.Plan{})
		}
		statuses[i] = status
		if errors.Is(err, attempt.ErrRateLimited) {
			return fleet.RateLimited, nil
		}
		if err != nil {
			statuses[i].Reason = err.Error()
		}
		if Classify(err) == Unconfinable {
			return fleet.Done, err
		}
		return fleet.Done, nil
	}
	over := func(i int) {
		b.queue.Remove(names[i])
		op.events.For(names[i]).Phase(event.Phase(statuses[i].State), statuses[i].Attempts)
	}
	scheduler := fleet.Fleet{Jobs: cmp.Or(b.options.Jobs, op.settings.User.Jobs()), Pause: b.options.Pause, Events: op.events}
	scheduler.After = map[string]string{}
	for _, table := range b.tables {
		scheduler.After[table.Task.Name] = table.Task.After
	}
	err := scheduler.Run(ctx, names, run, over)
	return statuses, err
}

// runTable starts, resumes or skips a table's task.
func (b *QueuedBatch) runTable(ctx context.Context, table fleet.Table) (Status, error) {
	op := b.op
	name := table.Task.Name
	var existing workspace.Status
	var status Status
	if op.tasks.Has(name) {
		var err error
		// After a stop, what is done must still be reported as done.
		existing, err = op.tasks.Show(context.WithoutCancel(ctx), name)
		if err != nil {
			return Status{}, err
		}
		status = op.describe(ctx, existing)[0]
	}
	if table.IsDone(existing.Record) {
		return status, nil
	}
	if ctx.Err() != nil {
		return status, fleet.ErrNotBegun
	}
	if b.queue.WasStopped(name) {
		return status, errors.New(stoppedInQueue)
	}

	if after := table.Task.After; status.Name == "" && after != "" && !op.tasks.Has(after) {
		return status, errors.New("it has not begun, since its parent " + after + " has not")
	}

	runCtx, stop := context.WithCancel(ctx)
	defer stop()
	work := tableWork(table)
	work.Timeout = b.options.Timeout
	work.IdleTimeout = b.options.IdleTimeout
	work.Started = func() {
		if b.queue.WasStopped(name) { // just before the task was claimed
			stop()
		}
	}
	if status.Name == "" {
		r, err := op.runner().Start(runCtx, name, workspace.CreateOptions{From: table.Task.Base, After: table.Task.After}, work)
		return op.statusOf(ctx, r), err
	}
	changes := table.ChangesSince(existing.Record)
	work.Prompt = changes.Prompt
	work.Agent = changes.Agent
	work.Command = changes.Command
	work.OnlyGates = changes.OnlyGates
	r, err := op.runner().Resume(runCtx, name, work)
	return op.statusOf(ctx, r), err
}
