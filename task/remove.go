package task

import (
	"context"
	"time"

	"github.com/taskr-dev/taskr/task/internal/gc"
)

// Remove is [Project.RemoveContext] with a context that never ends.
func (p *Project) Remove(name string) (restorable bool, err error) {
	return p.RemoveContext(context.Background(), name)
}

// RemoveContext deletes a task's worktree and branch. Unless a branch has all of
// its work, that stays restorable, apart from ignored files. It is refused while
// anybody uses the task.
func (p *Project) RemoveContext(ctx context.Context, name string) (restorable bool, err error) {
	op, err := p.begin()
	if err != nil {
		return false, err
	}
	task, err := op.tasks.Seize(name)
	if err != nil {
		return false, err
	}
	defer task.Close()
	return task.Remove(ctx)
}

// Restore is [Project.RestoreContext] with a context that never ends.
func (p *Project) Restore(name string) (Status, error) {
	return p.RestoreContext(context.Background(), name)
}

// RestoreContext brings back the last removed task of that name.
func (p *Project) RestoreContext(ctx context.Context, name string) (Status, error) {
	op, err := p.begin()
	if err != nil {
		return Status{}, err
	}
	r, err := op.tasks.Restore(ctx, name)
	return op.statusOf(ctx, r), err
}

// Garbage is something that can be made again, or whose work has landed.
type Garbage struct {
	What  string `json:"what"`
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// GCOptions limit a collection.
type GCOptions struct {
	// DryRun only finds the garbage, and changes nothing.
	DryRun bool
	// OlderThan spares what was used more recently.
	OlderThan time.Duration
}

// GC is [Project.GCContext] with a context that never ends.
func (p *Project) GC(o GCOptions) ([]Garbage, error) { return p.GCContext(context.Background(), o) }

// GCContext reclaims merged tasks, idle gate checkouts, caches, build output and
// old logs. It touches nothing that is in use, and no work that has not landed.
func (p *Project) GCContext(ctx context.Context, o GCOptions) ([]Garbage, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	found, err := gc.Collect(ctx, op.tasks, gc.Options(o))
	all := make([]Garbage, len(found))
	for i, item := range found {
		all[i] = Garbage(item)
	}
	return all, err
}
