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
	// record is the task's as of the snapshot that is to land, and nil for a plain branch.
	record *record.Record

	// A dry run has neither of these, and a plain branch has no task.
	gates *gatedir.Dir
	task  *workspace.Owned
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
	c, err := q.describeBranch(name)
	if err != nil {
		return nil, err
	}
	c.gates, err = q.Gates.ForRevision(ctx, q.Repo, c.source.Commit)
	if err != nil {
		return nil, err
	}
	c.source.Objects = c.gates.Objects()
	return c, nil
}

// describeBranch leaves the source without objects.
func (q Queue) describeBranch(name string) (*candidate, error) {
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
	return &candidate{source: Source{Label: name, Commit: tip, Summary: name}, target: q.Repo.Branch(), config: c}, nil
}

// prepareTask takes the snapshot that is to land.
func (q Queue) prepareTask(task *workspace.Owned) (*candidate, error) {
	if err := task.RequireIdle(); err != nil {
		return nil, err
	}
	if err := task.Snapshot(task.Context()); err != nil {
		return nil, err
	}
	c, err := q.describeTask(task.Task, task.Objects(), task.Record())
	if err != nil {
		return nil, err
	}
	c.gates = q.Gates.ForTask(task.Dir(), task.Objects())
	c.task = task
	return c, nil
}

func (q Queue) describeTask(task *workspace.Task, objects *gitsafe.Store, r record.Record) (*candidate, error) {
	c, err := task.Config()
	if err != nil {
		return nil, err
	}
	if err := workspace.RequireFinished(r); err != nil {
		return nil, err
	}
	source, err := taskSource(q.Repo, objects, r)
	if err != nil {
		return nil, err
	}
	return &candidate{source: source, target: r.Target, config: c, record: &r}, nil
}

func (c *candidate) close() {
	c.gates.Close()
	if c.task != nil {
		c.task.Close()
	}
}

// updateRecord changes the task's record. A plain branch has none, and a dry run changes nothing.
func (c *candidate) updateRecord(ctx context.Context, change func(*record.Record)) error {
	if c.task == nil {
		return nil
	}
	return c.task.Apply(ctx, change)
}
