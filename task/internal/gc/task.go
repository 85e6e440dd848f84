package gc

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/workspace"
	"github.com/taskr-dev/taskr/worktree"
)

// minBuildOutput is the size from which an ignored file or directory is taken for
// build output. Smaller ones are more often somebody's notes or settings.
const minBuildOutput = 1 << 20

// homeCaches are the names directly in a private home that tools fill again.
// Anything deeper could lie behind a link that confined code has made.
func homeCaches() []string {
	return []string{".taskr-caches", ".cache", ".npm", ".cargo", ".m2", ".gradle", "go", "venv"}
}

// collectTask removes a task that has landed, and trims any other.
func (c *collector) collectTask(ctx context.Context, name string) {
	task, err := c.tasks.Seize(name)
	if err != nil {
		return // it is in use, or gone
	}
	defer task.Close()
	merged, err := c.isMerged(ctx, task)
	if err == nil && !merged {
		err = c.trim(ctx, task)
	}
	if err != nil {
		task.Report().Notice("left alone: " + err.Error())
		return
	}
	if !merged {
		return
	}
	path := string(task.Dir())
	c.found = append(c.found, Garbage{What: "merged task " + name, Path: path, Bytes: worktree.Size(path)})
	if c.options.DryRun {
		return
	}
	if _, err := task.Remove(ctx); err != nil {
		c.fail(err)
	}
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

	output, err := buildOutput(ctx, task)
	if err != nil {
		return err
	}
	caches := []string{dir.Sandbox().Layers()}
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

// buildOutput lists the large ignored paths of a worktree, except those that hold a copied file.
func buildOutput(ctx context.Context, task *workspace.Exclusive) ([]string, error) {
	ignored, err := task.Ignored(ctx)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, name := range ignored {
		name = filepath.Clean(name)
		holdsCopy := slices.ContainsFunc(task.Record().Copied, func(copied string) bool {
			return copied == name || strings.HasPrefix(copied, name+"/")
		})
		path := filepath.Join(task.Dir().Work(), name)
		if !holdsCopy && worktree.Size(path) >= minBuildOutput {
			paths = append(paths, path)
		}
	}
	return paths, nil
}
