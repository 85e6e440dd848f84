package gc

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/workspace"
	"github.com/taskr-dev/taskr/worktree"
)

// homeCaches are the names directly in a private home that tools fill again.
// Anything deeper could lie behind a link that confined code has made.
func homeCaches() []string {
	return []string{".taskr-caches", ".cache", ".npm", ".cargo", ".m2", ".gradle", "go", "venv"}
}

// MakeRoom lets a task be removed on a full disk. It deletes what the removal
// would, as far as that needs no room itself, and then the idle gate checkouts.
func MakeRoom(ctx context.Context, tasks *workspace.Store, task *workspace.Exclusive) {
	c := &collector{tasks: tasks, dir: tasks.Dir}
	if !c.dir.IsDiskFull() {
		return
	}
	// The removal may get by without, and reports it if not.
	_ = c.trim(ctx, task)
	if c.dir.IsDiskFull() {
		c.collectCaches()
	}
}

// eachTask calls collect for those of some tasks that nobody is using.
func (c *collector) eachTask(ctx context.Context, records []record.Record, collect func(context.Context, *workspace.Exclusive) error) {
	for _, r := range records {
		if ctx.Err() != nil {
			return
		}
		task, err := c.tasks.Seize(r.Name)
		if err != nil {
			continue // it is in use, or gone
		}
		if err := collect(ctx, task); err != nil {
			task.Report().Notice("left alone: " + err.Error())
		}
		task.Close()
	}
}

// collectTask removes a task that has landed, and trims any other.
func (c *collector) collectTask(ctx context.Context, task *workspace.Exclusive) error {
	merged, err := c.isMerged(ctx, task)
	if err != nil {
		return err
	}
	if !merged {
		return c.trim(ctx, task)
	}
	if err := task.RequireNoHiddenEdits(ctx); err != nil {
		return err
	}
	path := string(task.Dir())
	item := Garbage{What: "merged task " + task.Record().Name, Path: path, Bytes: worktree.Size(path)}
	if !c.options.DryRun {
		kept, err := task.Remove(ctx)
		if err != nil {
			c.fail(fmt.Errorf("remove %s: %w", task.Record().Name, err))
			return nil
		}
		if kept != "" {
			item.Bytes = max(0, item.Bytes-worktree.Size(string(kept)))
		}
	}
	c.found = append(c.found, item)
	return nil
}

// isMerged reports whether the task's files, as they are now, have landed.
func (c *collector) isMerged(ctx context.Context, task *workspace.Exclusive) (bool, error) {
	if c.options.DryRun {
		return task.WouldStayMerged(ctx)
	}
	err := task.Snapshot(ctx)
	return task.Record().State == record.Merged, err
}

// trim takes from a task what its tools can make again.
func (c *collector) trim(ctx context.Context, task *workspace.Exclusive) error {
	name := task.Record().Name
	dir := task.Dir()
	c.collectGateDir("gate checkout of "+name, dir.Gates())
	for n := 1; statedir.Exists(string(dir.Gates().Spare(n))); n++ {
		c.collectGateDir("gate checkout of "+name, dir.Gates().Spare(n))
	}

	output, err := task.BuildOutput(ctx)
	if err != nil {
		return err
	}
	caches := []string{dir.Sandbox().Layers(), string(dir.Sandbox().Incoming())}
	for _, cache := range homeCaches() {
		caches = append(caches, filepath.Join(dir.Sandbox().Home(), cache))
	}
	tookOutput := c.take("build output of "+name, dir.Work(), output)
	tookCaches := c.take("caches of "+name, string(dir), caches)
	tookAny := tookOutput || tookCaches
	if c.options.DryRun || !tookAny {
		return nil
	}
	return task.Apply(ctx, func(r *record.Record) { r.SetupKey = "" })
}
