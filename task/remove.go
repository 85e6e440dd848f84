package task

import (
	"context"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/gc"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/worktree"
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
	gc.MakeRoom(ctx, op.tasks, task)
	remains, err := task.Remove(ctx)
	return remains != "", err
}

// RemovedTask is a task that [Project.Restore] can bring back.
type RemovedTask struct {
	// ID tells it from other removed tasks of the same name.
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Removed time.Time `json:"removed"`
	// Head is its last snapshot.
	Head gitsafe.Hash `json:"head"`
	// Bytes is the space that it takes outside the repository.
	Bytes int64 `json:"bytes"`
}

// ListRemoved describes the removed tasks that are kept, oldest first.
func (p *Project) ListRemoved(ctx context.Context) ([]RemovedTask, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	found, err := op.tasks.Removed()
	if err != nil {
		return nil, err
	}
	all := make([]RemovedTask, len(found))
	for i, removed := range found {
		all[i] = RemovedTask{
			ID:      string(removed.Removal),
			Name:    removed.Name,
			Removed: removed.Removal.Time(),
			Head:    removed.Head,
			Bytes:   worktree.Size(string(removed.Dir)),
		}
	}
	return all, ctx.Err()
}

// Restore is [Project.RestoreContext] with a context that never ends.
func (p *Project) Restore(name string) (Status, error) {
	return p.RestoreContext(context.Background(), name)
}

// RestoreContext brings back the last removed task of that name, or the one
// with that [RemovedTask.ID]. It also brings back a task whose state has been deleted.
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
	// Removed also deletes the removed tasks that OlderThan does not spare. Their work is then lost.
	Removed bool
}

// GC is [Project.GCContext] with a context that never ends.
func (p *Project) GC(o GCOptions) ([]Garbage, error) { return p.GCContext(context.Background(), o) }

// GCContext reclaims merged tasks, idle gate checkouts, shared layers, caches, build
// output and old logs. It touches nothing that is in use, and, unless [GCOptions.Removed]
// is set, no work that has not landed.
func (p *Project) GCContext(ctx context.Context, o GCOptions) ([]Garbage, error) {
	if o.OlderThan < 0 {
		return nil, problem.Usage("the age "+o.OlderThan.String()+" is negative", "give how long ago, such as 24h")
	}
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
