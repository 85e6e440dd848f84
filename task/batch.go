package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/attempt"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/fleet"
	"github.com/taskr-dev/taskr/task/internal/landing"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// BatchOptions say how a file of tasks is run.
type BatchOptions struct {
	// Jobs is how many tasks run at once.
	Jobs int
	// With Shards set, only every Shards-th task runs, beginning with number Shard, counted from 1.
	Shard, Shards int
	// Timeout bounds each run of an agent.
	Timeout time.Duration
	// Pause is the first wait after a rate limit; it doubles while that lasts. Zero means 30 seconds.
	Pause time.Duration
}

// Batch runs the tasks of a file, which is checked whole first. It skips the
// work that is done, unless its table has changed, and resumes the other tasks
// that exist. One task's failure stops no other: see the statuses.
func (p *Project) Batch(ctx context.Context, path string, o BatchOptions) ([]Status, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	tables, err := op.readBatch(path)
	if err != nil {
		return nil, err
	}
	tables = fleet.Shard(tables, o.Shard, o.Shards)
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = table.Task.Name
	}

	statuses := make([]Status, len(tables))
	run := func(ctx context.Context, i int) (fleet.Ending, error) {
		status, err := op.runTable(ctx, tables[i], o.Timeout)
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
	over := func(i int) { op.events.For(names[i]).Phase(event.Phase(statuses[i].State), statuses[i].Attempts) }
	scheduler := fleet.Fleet{Jobs: cmp.Or(o.Jobs, op.settings.User.Jobs()), Pause: o.Pause, Events: op.events}
	err = scheduler.Run(ctx, names, run, over)
	return statuses, err
}

// runTable starts, resumes or skips a table's task.
func (op *operation) runTable(ctx context.Context, table fleet.Table, timeout time.Duration) (Status, error) {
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

	work := tableWork(table)
	work.Timeout = timeout
	if status.Name == "" {
		r, err := op.runner().Start(ctx, name, workspace.CreateOptions{From: table.Task.Base}, work)
		return op.statusOf(ctx, r), err
	}
	changes := table.ChangesSince(existing.Record)
	work.Prompt = changes.Prompt
	work.Agent = changes.Agent
	work.Command = changes.Command
	work.OnlyGates = changes.OnlyGates
	r, err := op.runner().Resume(ctx, name, work)
	return op.statusOf(ctx, r), err
}

func tableWork(table fleet.Table) attempt.Work {
	work := attempt.Work{
		Prompt:  table.Task.Prompt,
		Agent:   table.Task.Agent,
		Command: table.Task.Run.Args,
		Model:   table.Task.Model,
		Entry:   table.Entry(),
	}
	if table.Task.Attempts != nil {
		work.Attempts = *table.Task.Attempts
	}
	return work
}

// readBatch reads a batch file, and checks that each of its tasks could begin.
func (op *operation) readBatch(path string) ([]fleet.Table, error) {
	data, err := settings.Read(path, settings.MaxBatchSize)
	if problem.Is[*fs.PathError](err) {
		return nil, problem.Usage(err.Error(), "name a TOML file of [[task]] tables")
	}
	if err != nil {
		return nil, err
	}
	file, err := settings.ParseBatch(path, data)
	if err != nil {
		return nil, err
	}
	for _, note := range file.Source.Notes {
		op.events.Notice(note)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", path, err)
	}
	c, err := op.settings.Load(op.repo)
	if err != nil {
		return nil, err
	}
	objects, err := op.repo.OpenStore("")
	if err != nil {
		return nil, fmt.Errorf("open the repository's objects: %w", err)
	}
	defer objects.Close()

	tables := make([]fleet.Table, len(file.Tasks))
	for i, task := range file.Tasks {
		tables[i] = fleet.Table{File: absolute, Task: task}
		key, err := op.checkTable(c, objects, tables[i])
		if hint := problem.HintOf(err); hint != "" {
			return nil, file.Fault(i, key, err.Error(), hint)
		}
		if err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// checkTable returns a table's first fault, and the key that it is in.
func (op *operation) checkTable(c *config.Config, objects *gitsafe.Store, table fleet.Table) (key string, err error) {
	if err := attempt.Check(c, tableWork(table)); err != nil {
		return "agent", err
	}
	if _, err := objects.Resolve(cmp.Or(table.Task.Base, "HEAD")); err != nil {
		return "base", err
	}
	name := table.Task.Name
	if !op.tasks.Has(name) {
		return "name", op.repo.CheckFree(statedir.Branch(name))
	}
	// A record that cannot be read fails its own task, and not the file.
	if r, err := op.tasks.Read(name); err == nil && !table.Owns(r) {
		return "name", problem.Refusal("task "+name+" exists, and is not this file's", "choose another name, or remove it with `taskr rm "+name+"`")
	}
	return "", nil
}
