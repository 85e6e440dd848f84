package landing

import (
	"context"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// dryRun takes entries through a merge as far as the gates. Its commits go to a
// scratch store, and it only imagines that the branches move.
type dryRun struct {
	queue   Queue
	scratch *workspace.Scratch
	// moved has where the earlier entries would have left each branch.
	moved map[string]gitsafe.Hash
}

// rehearse is [Queue.Merge] for [Options.DryRun].
func (q Queue) rehearse(ctx context.Context, entries []*entry, o Options, newBranchExists bool) ([]Result, error) {
	var names []string
	for _, e := range entries {
		names = append(names, e.name)
	}
	scratch, err := q.Tasks.NewScratch(names...)
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	d := &dryRun{queue: q, scratch: scratch, moved: map[string]gitsafe.Hash{}}

	results := []Result{}
	var imagined []string
	for _, name := range names {
		newBranchExists = newBranchExists || (o.NewBranch != "" && len(d.moved) > 0)
		m := &merge{queue: q, options: o, newBranchExists: newBranchExists, imagined: imagined, result: Result{Name: name}}
		m.result.fail(d.try(ctx, m))
		m.signer.Close()
		if m.result.Err == nil {
			imagined = append(imagined, name)
		}
		results = append(results, m.result)
	}
	return results, ctx.Err()
}

func (d *dryRun) try(ctx context.Context, m *merge) (err error) {
	m.candidate, err = d.open(ctx, m.result.Name)
	if err != nil {
		return err
	}
	ref, err := m.chooseTarget(ctx)
	if err != nil {
		return err
	}
	realTip, err := d.queue.Repo.Ref(ref)
	if err != nil {
		return err
	}
	tip, moved := d.moved[ref]
	if !moved {
		tip = realTip
	}
	if err := m.makePlan(ctx, ref, tip); err != nil {
		return err
	}
	if m.result.Action == Nothing {
		return m.refuseEmpty()
	}
	if err := m.refusePlan(ctx); err != nil {
		return err
	}
	update, err := m.prepareUpdate(ctx)
	if err != nil {
		return err
	}
	update.From = realTip // the user's checkout has none of the earlier entries
	if err := m.checkBeforeGates(update); err != nil {
		return err
	}
	d.moved[update.Name] = update.To
	return nil
}

// open returns a candidate that has no claim, and so cannot change its task.
func (d *dryRun) open(ctx context.Context, name string) (*candidate, error) {
	q := d.queue
	if !q.Tasks.Has(name) {
		c, err := q.describeBranch(name)
		if err == nil {
			c.source.Objects = d.scratch.Objects
		}
		return c, err
	}
	task, err := q.Tasks.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer task.Close()
	if err := task.RequireUnused(); err != nil {
		return nil, err
	}
	r, err := task.Trial(ctx, d.scratch)
	if err != nil {
		return nil, err
	}
	return q.describeTask(task, d.scratch.Objects, r)
}
