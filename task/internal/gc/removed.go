package gc

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// collectRemoved takes the tasks that were removed long enough ago, and then the commits that were kept for them.
func (c *collector) collectRemoved() {
	all, err := c.tasks.Removed()
	if err != nil {
		c.fail(err)
		return
	}
	spared := map[string]bool{}
	for _, removed := range all {
		if !c.isDue(removed.Removal) || c.dir.RunLock(removed.Name).IsHeld() {
			spared[removed.Removal.TaskID()] = true
			continue
		}
		path := string(removed.Dir)
		item := Garbage{What: "removed task " + removed.Name, Path: path, Bytes: worktree.Size(path)}
		if !c.options.DryRun {
			if err := c.tasks.Forget(removed); err != nil {
				c.fail(fmt.Errorf("reclaim %s: %w", item.What, err))
				spared[removed.Removal.TaskID()] = true
				continue
			}
		}
		c.found = append(c.found, item)
	}
	for _, path := range c.children(c.dir.Tasks()) {
		spared[statedir.Task(path).ID()] = true
	}
	c.collectKept(spared)
}

// collectKept deletes the refs of kept commits, except those of the tasks whose IDs are spared.
func (c *collector) collectKept(spared map[string]bool) {
	refs, err := c.tasks.Repo.Refs(statedir.KeptRefs)
	if err != nil {
		c.fail(fmt.Errorf("list the kept commits: %w", err))
		return
	}
	for _, ref := range slices.Sorted(maps.Keys(refs)) {
		kept := statedir.Removal(strings.TrimPrefix(ref, statedir.KeptRefs))
		if spared[kept.TaskID()] || !c.isDue(kept) || c.tasks.IsAnotherUsers(ref) {
			continue
		}
		if !c.options.DryRun {
			if err := c.tasks.Repo.UpdateRef(gitsafe.RefUpdate{Name: ref, From: refs[ref]}); err != nil {
				c.fail(err)
				continue
			}
		}
		c.found = append(c.found, Garbage{What: fmt.Sprintf("kept commit %.12s", refs[ref]), Path: ref})
	}
}

func (c *collector) isDue(removal statedir.Removal) bool {
	return !removal.Time().IsZero() && time.Since(removal.Time()) >= c.options.OlderThan
}
