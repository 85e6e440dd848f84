package gc

import (
	"fmt"

	"github.com/taskr-dev/taskr/task/internal/layer"
)

// collectLayers takes the shared layers that nobody is using or building.
func (c *collector) collectLayers() {
	entries, err := layer.Store{Repo: c.dir}.Entries()
	if err != nil {
		c.fail(err)
	}
	for _, entry := range entries {
		held := c.try(c.dir.LayerLock(entry.Dir))
		if held == nil {
			continue
		}
		switch {
		case !entry.IsWhole:
			c.take("unfinished shared layer", string(entry.Dir), entry.Dir.Contents())
		case c.isOld(string(entry.Dir), 0):
			what := fmt.Sprintf("shared %s of %.12s", entry.Manifest.Kind, entry.Manifest.Commit)
			c.take(what, string(entry.Dir), entry.Dir.Contents())
		}
		held.Release()
	}
}

// emptyTrash completes the deletions that were left to the background.
func (c *collector) emptyTrash() {
	if c.options.DryRun {
		return
	}
	if err := c.dir.Trash().Empty(); err != nil {
		c.fail(err)
	}
}
