package gatedir

import (
	"context"
	"fmt"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/launch"
	"github.com/taskr-dev/taskr/task/internal/problem"
)

// RunOptions describe a command that is no gate.
type RunOptions struct {
	Command confine.Command
	// Definition is where the command comes from. It is zero for a program that the user has typed.
	Definition gate.Gate
	// Apply carries the command's changes back to the user's checkout, if it
	// succeeds. The Dir must then be from [Pool.ForCheckout].
	Apply bool
	// Approve allows those to protected paths.
	Approve bool
}

// Run runs a command, after all that it needs, in a copy of the subject's files.
func (d *Dir) Run(ctx context.Context, c *config.Config, subject Subject, o RunOptions) (confine.Result, error) {
	path, isOwn, err := d.placeFor(subject, "")
	if err != nil {
		return confine.Result{}, err
	}
	claim, err := d.pool.claimForCommand(path)
	if err != nil {
		return confine.Result{}, err
	}
	defer claim.release()
	files := d.newCheckout(claim.path, isOwn, c, subject)
	defer files.close()

	// A status above this is from a signal, such as the user's Ctrl-C.
	const highestOwnStatus = 128
	for retry := 1; ; retry++ {
		result, err := files.tryCommand(ctx, o)
		wasStopped := result.ExitCode > highestOwnStatus && !result.TimedOut
		if err != nil || result.ExitCode == 0 || wasStopped || retry > o.Definition.Retries {
			return result, err
		}
		d.pool.Events.Notice(fmt.Sprintf("%s failed; retry %d of %d", o.Definition.Name, retry, o.Definition.Retries))
	}
}

// tryCommand starts from the subject's tree.
func (c *checkout) tryCommand(ctx context.Context, o RunOptions) (confine.Result, error) {
	notice := c.dir.pool.Events.Notice
	box, err := c.prepare(ctx, o.Definition)
	if err != nil {
		return confine.Result{}, err
	}
	var before gitsafe.Hash
	if o.Apply {
		// What its needs wrote is not the command's doing.
		before, err = c.worktree().Snapshot(c.subject.Tree)
		if err != nil {
			return confine.Result{}, err
		}
	}

	expectation := o.Definition.NewExpectation()
	result, err := launch.Observed(ctx, box, o.Command, expectation)
	switch {
	case err != nil:
		return result, err
	case result.TimedOut:
		notice(fmt.Sprintf("%s was stopped after %s", o.Definition.Name, o.Command.Timeout))
		result.ExitCode = max(result.ExitCode, 1)
	case result.ExitCode == 0 && !expectation.Met():
		notice(fmt.Sprintf("%s succeeded, but no line of its output matches expect = '%s'", o.Definition.Name, o.Definition.Expect))
		result.ExitCode = 1
	}

	if !o.Apply {
		return result, nil
	}
	if result.ExitCode != 0 {
		notice("the command failed, so nothing is applied")
		return result, nil
	}
	changes, err := c.changesSince(before)
	if err != nil {
		return result, err
	}
	return result, changes.ApplyToCheckout(ctx, o.Approve)
}

// prepare readies the checkout for a definition's command, or for any program if that is zero.
func (c *checkout) prepare(ctx context.Context, definition gate.Gate) (*confine.Sandbox, error) {
	const excerptLines, excerptBytes = 60, 4 << 10

	request, err := c.request(c.config.Gates())
	if err != nil {
		return nil, err
	}
	box, failures, err := gate.PrepareFor(ctx, request, definition)
	if err != nil {
		return nil, c.config.Locate(err)
	}
	for _, failed := range failures {
		for _, note := range c.leftOutOfGate(failed) {
			c.dir.pool.Events.Notice(failed.Name + ": " + note)
		}
		if definition.Name != "" || failed.Name == gate.SetupName {
			return nil, problem.Failure(failed.Name+" failed:\n"+gate.Excerpt(failed.Log, excerptLines, excerptBytes), "its log is "+failed.Log)
		}
		// A program may well be for another part of the repository.
		c.dir.pool.Events.Notice(failed.Name + " failed; its log is " + failed.Log)
	}
	if definition.Staged {
		if err := c.Stage(); err != nil {
			return nil, fmt.Errorf("stage the change for %s: %w", definition.Name, err)
		}
	}
	return box, nil
}
