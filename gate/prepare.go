package gate

import (
	"context"
	"errors"
	"slices"

	"github.com/taskr-dev/taskr/confine"
)

// Prepare syncs the checkout and runs the setups that are due, for a command that
// is no gate. If one fails, its result is returned instead of a sandbox.
func Prepare(ctx context.Context, r Request) (*confine.Sandbox, *Result, error) {
	box, failures, err := PrepareFor(ctx, r, Gate{})
	if len(failures) > 0 {
		return nil, &failures[0], err
	}
	return box, nil, err
}

// PrepareFor syncs the checkout, and sees to it that the output of all that a
// definition needs is there. The zero Gate needs every setup. It returns the
// sandbox in which the caller may run the command, and the needs that failed.
func PrepareFor(ctx context.Context, r Request, command Gate) (*confine.Sandbox, []Result, error) {
	if command.Name == "" {
		command.Needs = r.Plan.namedSetups()
	}
	needs, err := r.Plan.needsOf(command)
	if err != nil {
		return nil, nil, err
	}
	setups := r.Plan.namedSetups()
	r.Plan = needs
	c := newCheck(r)
	err = c.runNeeds(ctx)
	// The command may build over what another gate left, and from another tree.
	c.state.keepOutputs(func(name string) bool {
		return name == SetupName || slices.Contains(setups, name) || needs.has(name)
	})
	saveErr := c.state.saveIfChanged()
	if err := errors.Join(err, saveErr); err != nil {
		return nil, nil, err
	}
	return c.sandbox, c.verdict().Failures(), nil
}

func (p *Plan) namedSetups() []string {
	var names []string
	for _, g := range p.gates {
		if g.Role == AsSetup {
			names = append(names, g.Name)
		}
	}
	return names
}

func (c *check) runNeeds(ctx context.Context) error {
	if err := c.planJobs(); err != nil {
		return err
	}
	if err := c.prepareCheckout(ctx); err != nil {
		return err
	}
	for _, j := range c.jobs {
		if !j.mustRun {
			c.requireOutputOf(j, "the command")
		}
	}
	return c.runJobs(ctx)
}
