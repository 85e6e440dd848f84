package gatedir

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/launch"
)

// A Fixer runs the fixes of gates that have failed, each at most once.
type Fixer struct {
	// Current returns the files as they are now, so that each fix builds on the one before.
	Current func(context.Context) (Subject, error)
	// Apply writes a fix's changes to those files.
	Apply func(context.Context, Changes) error

	tried   []string
	changed bool
}

// Changed reports whether the latest check was followed by a fix that changed
// files. Its verdict is then out of date.
func (f *Fixer) Changed() bool { return f != nil && f.changed }

// fixFailures runs in the checkout of the check that has just ended.
func (f *Fixer) fixFailures(ctx context.Context, d *Dir, c *config.Config, results []gate.Result) error {
	f.changed = false
	for _, result := range results {
		g, found := c.Gates().Find(result.Name)
		if !found || !result.Fixable || slices.Contains(f.tried, g.Name) {
			continue
		}
		f.tried = append(f.tried, g.Name)
		if err := f.fix(ctx, d, c, g); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fixer) fix(ctx context.Context, d *Dir, c *config.Config, g gate.Gate) error {
	subject, err := f.Current(ctx)
	if err != nil {
		return err
	}
	notice := d.pool.Events.For(subject.Task).Notice
	notice("running the fix of " + g.Name)
	path, isOwn, err := d.placeFor(subject, "")
	if err != nil {
		return err
	}
	claim, err := d.pool.claimForGates(ctx, path, notice)
	if err != nil {
		return err
	}
	defer claim.release()
	files := d.newCheckout(claim.path, isOwn, c, subject)
	defer files.close()

	changes, err := files.runFix(ctx, g)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil: // the gate has failed, and that verdict stands
		notice(fmt.Sprintf("nothing is applied from the fix of %s: %v", g.Name, err))
		return nil
	case len(changes.paths) == 0:
		notice("the fix of " + g.Name + " changed nothing")
		return nil
	}
	f.changed = true
	return f.Apply(ctx, changes)
}

// runFix returns what a gate's fix has changed. A fix that fails is an error.
func (c *checkout) runFix(ctx context.Context, g gate.Gate) (Changes, error) {
	box, err := c.prepare(ctx, g)
	if err != nil {
		return Changes{}, err
	}
	before, err := c.worktree().Snapshot(c.subject.Tree)
	if err != nil {
		return Changes{}, err
	}
	logPath := c.path.FixLog(g.Name)
	log, err := gate.CreateLog(logPath, c.dir.pool.User.Limits().Log.Bytes, c.renameInLogs())
	if err != nil {
		return Changes{}, err
	}
	command := g.Command(c.subject.Base.String())
	command.Args = g.Fix
	command.Stdout = log
	command.Stderr = log
	result, runErr := launch.Run(ctx, box, command)
	for _, denial := range result.Denials {
		fmt.Fprintf(log, "taskr: denied %s %s; if it should be allowed: %s\n", denial.Kind, denial.Target, denial.Fix)
	}
	closeErr := log.Close()
	switch {
	case runErr != nil, closeErr != nil:
		return Changes{}, cmp.Or(runErr, closeErr)
	case result.Overrun.Limit != "":
		return Changes{}, fmt.Errorf("it hit %s; its log is %s", result.Overrun, logPath)
	case result.TimedOut:
		return Changes{}, fmt.Errorf("it was stopped after %s; its log is %s", command.Timeout, logPath)
	case result.ExitCode != 0:
		return Changes{}, fmt.Errorf("it exited with status %d; its log is %s", result.ExitCode, logPath)
	}
	return c.changesSince(before)
}
