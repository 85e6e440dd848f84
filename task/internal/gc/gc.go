// Package gc reclaims what can be made again, and tasks whose work has landed.
// It touches nothing that is in use, and no work that has not landed, except
// that of removed tasks if it is told to.
package gc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/workspace"
	"github.com/taskr-dev/taskr/worktree"
)

const (
	maxPassAge = 30 * 24 * time.Hour
	// maxScratchAge is longer than any run of confined git, which holds no lock.
	maxScratchAge = time.Hour
)

// Garbage has the fields of task.Garbage.
type Garbage struct {
	What  string
	Path  string
	Bytes int64
}

// Options are those of task.GCOptions.
type Options struct {
	DryRun    bool
	OlderThan time.Duration
	Removed   bool
}

type collector struct {
	tasks   *workspace.Store
	dir     statedir.Repo
	options Options
	found   []Garbage
	// failures do not stop the collection: the rest may still be reclaimed.
	failures []error
}

// Collect returns what it has reclaimed or, in a dry run, what it would.
func Collect(ctx context.Context, tasks *workspace.Store, o Options) ([]Garbage, error) {
	c := &collector{tasks: tasks, dir: tasks.Dir, options: o}
	records, err := tasks.Records()
	if err != nil {
		return nil, err
	}
	// This needs no room, and may make the room that the tasks' snapshots need.
	c.collectCaches()
	if o.Removed {
		c.collectRemoved()
	}
	others := c.found
	c.found = nil
	records = slices.DeleteFunc(records, func(r record.Record) bool {
		return tasks.Describe(r).Problem != "" || !c.isOld(c.dir.Task(r.Name).Record(), 0)
	})
	if !o.DryRun && c.dir.IsDiskFull() {
		c.eachTask(ctx, records, c.trim)
	}
	c.eachTask(ctx, records, c.collectTask)
	c.emptyTrash()
	c.found = append(c.found, others...)
	if err := ctx.Err(); err != nil {
		return c.found, err
	}
	return c.found, errors.Join(c.failures...)
}

// collectCaches takes what belongs to no task, and can be made again.
func (c *collector) collectCaches() {
	c.emptyTrash()
	var gateDirs []statedir.GateDir
	for _, root := range c.dir.GateDirRoots() {
		for _, path := range c.children(root) {
			gateDirs = append(gateDirs, statedir.GateDir(path))
		}
	}
	for _, dir := range gateDirs {
		c.collectGateDir("gate checkout", dir, dir.Logs())
	}
	c.collectSnapshots(gateDirs)
	c.collectLayers()
	c.collectOld("passes older than 30 days", c.dir.Passes(), maxPassAge)
	c.collectOld("scratch directories", c.dir.Scratch(), maxScratchAge)
}

// collectGateDir empties a gate checkout that is idle, and takes the further paths with it.
func (c *collector) collectGateDir(what string, dir statedir.GateDir, further ...string) {
	held := c.try(c.dir.GateDirLock(dir))
	if held == nil {
		return
	}
	defer held.Release()
	if c.isOld(string(dir), 0) {
		c.take(what, string(dir), slices.Concat(dir.Contents(), []string{dir.WarmPasses()}, further))
	}
}

// collectSnapshots takes the objects of the user's snapshots, which are in use for as long as any check is.
func (c *collector) collectSnapshots(gateDirs []statedir.GateDir) {
	held := c.try(c.dir.SnapshotsLock())
	if held == nil {
		return
	}
	defer held.Release()
	for _, dir := range gateDirs {
		// A checkout that was spared for its age still needs its objects.
		if c.options.OlderThan == 0 || !statedir.Exists(dir.Sandbox().Work()) {
			c.take("snapshots", string(dir), []string{dir.CheckoutStatCache(), dir.Objects()})
		}
	}
}

func (c *collector) collectOld(what, dir string, age time.Duration) {
	var old []string
	for _, path := range c.children(dir) {
		if c.isOld(path, age) {
			old = append(old, path)
		}
	}
	c.take(what, dir, old)
}

// take removes paths, in order, and reports them as one item if they took any space.
func (c *collector) take(what, shownPath string, paths []string) (tookSpace bool) {
	item := Garbage{What: what, Path: shownPath}
	for _, path := range paths {
		item.Bytes += worktree.Size(path)
		if c.options.DryRun {
			continue
		}
		if err := worktree.RemoveAll(path); err != nil {
			c.fail(fmt.Errorf("reclaim %s: %w", what, err))
			item.Bytes -= worktree.Size(path)
		}
	}
	if item.Bytes > 0 {
		c.found = append(c.found, item)
	}
	return item.Bytes > 0
}

// isOld reports whether a path is older than both age and what the options spare.
func (c *collector) isOld(path string, age time.Duration) bool {
	info, err := os.Lstat(path)
	return err == nil && time.Since(info.ModTime()) >= max(age, c.options.OlderThan)
}

// try returns nil if the lock cannot be had.
func (c *collector) try(l lock.Lock) *lock.Held {
	held, err := l.Try()
	if err != nil && !errors.Is(err, lock.ErrHeld) {
		c.fail(err)
	}
	return held
}

func (c *collector) children(dir string) []string {
	paths, err := statedir.Children(dir)
	if err != nil {
		c.fail(fmt.Errorf("look for garbage: %w", err))
	}
	return paths
}

func (c *collector) fail(err error) { c.failures = append(c.failures, err) }
