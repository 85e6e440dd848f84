package landing

import (
	"context"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/gatedir"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// candidate is an open task or branch that is to land.
type candidate struct {
	source Source
	// target is the full name of the branch that it lands on, unless the options name another.
	target string
	config *config.Config
	gates  *gatedir.Dir
	// task is nil for a plain branch.
	task *workspace.Owned
}

func (q Queue) open(ctx context.Context, e *entry) (*candidate, error) {
	if !q.Tasks.Has(e.name) {
		return q.openBranch(ctx, e.name)
	}
	task, err := e.claim(ctx, q.Tasks)
	if err != nil {
		return nil, err
	}
	c, err := q.prepareTask(task)
	if err != nil {
		task.Close()
	}
	return c, err
}

func (q Queue) openBranch(ctx context.Context, name string) (*candidate, error) {
	tip, err := q.Repo.Ref(history.BranchRef(name))
	if err != nil {
		return nil, err
	}
	if tip.IsZero() { // it was a task, and has been removed while it waited
		_, err := q.Tasks.Read(name)
		return nil, err
	}
	c, err := q.Settings.Load(q.Repo)
	if err != nil {
		return nil, err
	}
	gates, err := q.Gates.ForRevision(ctx, q.Repo, tip)
	if err != nil {
		return nil, err
	}
	source := Source{Objects: gates.Objects(), Label: name, Commit: tip, SquashMessage: name}
	return &candidate{source: source, target: q.Repo.Branch(), config: c, gates: gates}, nil
}

// prepareTask takes the snapshot that is to land.
func (q Queue) prepareTask(task *workspace.Owned) (*candidate, error) {
	c, err := task.Config()
	if err != nil {
		return nil, err
	}
	if err := task.RequireIdle(); err != nil {
		return nil, err
	}
	if err := task.Snapshot(task.Context()); err != nil {
		return nil, err
	}
	if err := task.RequireFinished(); err != nil {
		return nil, err
	}
	r := task.Record()
	return &candidate{
		source: TaskSource(task.Objects(), r),
		target: r.Target,
		config: c,
		gates:  q.Gates.ForTask(task.Dir(), task.Objects(), task.Dir().Gates()),
		task:   task,
	}, nil
}

// TaskSource is a task's work as of its last snapshot.
func TaskSource(objects *gitsafe.Store, r record.Record) Source {
	return Source{
		Objects:       objects,
		Label:         history.ShortName(r.Branch()),
		Commit:        r.Head,
		Landed:        r.Landed,
		SquashMessage: r.CommitMessage(),
	}
}

func (c *candidate) close() {
	c.gates.Close()
	if c.task != nil {
		c.task.Close()
	}
}

// note changes the task's record. A plain branch has none.
func (c *candidate) note(ctx context.Context, change func(*record.Record)) error {
	if c.task == nil {
		return nil
	}
	return c.task.Apply(ctx, change)
}
