package gate

import (
	"cmp"
	"context"
	"slices"
)

func (c *check) schedule(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	finished := make(chan *job)
	var running []*job
	wait := func() *job {
		j := <-finished
		running = slices.DeleteFunc(running, func(other *job) bool { return other == j })
		return j
	}
	defer func() {
		for cancel(); len(running) > 0; {
			wait()
		}
	}()
	for {
		for _, j := range c.jobs {
			if c.ready(j) && len(running) < cmp.Or(c.Jobs, c.Capacity, 1) {
				j.started, running = true, append(running, j)
				for _, other := range running {
					other.overlapped = other.overlapped || len(running) > 1
				}
				go func() { c.run(ctx, j); finished <- j }()
			}
		}
		if len(running) == 0 {
			return nil
		}
		batch := []*job{wait()}
		drifted, strays := c.drift()
		for drifted && batch[0].err == nil && len(running) > 0 {
			batch = append(batch, wait())
		}
		if err := c.settle(ctx, batch, drifted, strays); err != nil {
			return err
		}
	}
}

// ready reports whether a job can start, and ends those that have nothing to run.
func (c *check) ready(j *job) bool {
	if j.started || j.done {
		return false
	}
	switch {
	case slices.ContainsFunc(j.needs, func(need *job) bool { return need.done && need.result.Status != Passed }):
		j.result = Result{Name: j.Name, Status: Blocked}
	case slices.ContainsFunc(j.needs, func(need *job) bool { return !need.done }):
		return false
	case j.mustRun:
		return true
	}
	if j.done = true; j != c.setup {
		c.report(j.result)
	}
	return false
}

func (c *check) drift() (drifted bool, strays int) {
	drifted, strays, err := c.Checkout.Drift()
	return drifted || err != nil, strays
}

// settle concludes gates that have ended. If tracked files changed while
// several ran, any of them may have seen the wrong ones, so each runs again alone.
func (c *check) settle(ctx context.Context, batch []*job, drifted bool, strays int) error {
	again := drifted && batch[0].overlapped
	for _, j := range batch {
		if j.err != nil {
			return j.err
		}
		if again {
			if err := c.Checkout.Restore(); err != nil {
				return err
			}
			j.result = Result{Name: j.Name, Reason: "tracked files changed while it ran beside others"}
			if c.run(ctx, j); j.err != nil {
				return j.err
			}
			drifted, strays = c.drift()
		}
		if j.result.Rewrote = drifted; drifted {
			if err := c.Checkout.Restore(); err != nil {
				return err
			}
		}
		// Output that is not ignored will not outlast the next sync.
		if j.result.Status == Passed && strays <= c.strays && (!j.overlapped || strays == 0) {
			c.state.Ran[j.Name] = j.key
		}
		j.done, c.strays, c.unsaved, c.state.Last[j.Name] = true, strays, true, lastRun{c.Tree, j.parts}
		if j != c.setup {
			if err := c.remember(j); err != nil {
				return err
			}
		}
		c.report(j.result)
	}
	return nil
}
