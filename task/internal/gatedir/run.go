package gatedir

import (
	"context"
	"errors"
	"fmt"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/launch"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/protect"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// RunOptions describe a command that is no gate.
type RunOptions struct {
	Command confine.Command
	// Apply carries the command's changes back to the user's checkout, if it
	// succeeds. The Dir must then be from [Pool.ForCheckout].
	Apply bool
	// Approve allows those to protected paths.
	Approve bool
}

// Run runs a command, after setup, in a copy of the subject's files.
func (d *Dir) Run(ctx context.Context, c *config.Config, subject Subject, o RunOptions) (confine.Result, error) {
	path, held, err := d.claimRunDir()
	if err != nil {
		return confine.Result{}, err
	}
	defer held.Release()
	files := &checkout{dir: d, path: path, config: c, subject: subject}
	box, err := files.setUp(ctx)
	if err != nil {
		return confine.Result{}, err
	}
	if !o.Apply {
		return launch.Run(ctx, box, o.Command)
	}

	// What setup wrote is not the command's doing.
	afterSetup, err := files.worktree().Snapshot(subject.Tree)
	if err != nil {
		return confine.Result{}, err
	}
	result, err := launch.Run(ctx, box, o.Command)
	if err != nil {
		return result, err
	}
	if result.ExitCode != 0 {
		d.pool.Events.Notice("the command failed, so nothing is applied")
		return result, nil
	}
	return result, files.apply(ctx, afterSetup, o.Approve)
}

// claimRunDir takes a directory that no other run has, since one may be a server that never ends.
func (d *Dir) claimRunDir() (statedir.GateDir, *lock.Held, error) {
	for n := 0; ; n++ {
		path := d.path.ForRun(n)
		held, err := d.pool.Dir.GateDirLock(path).Try()
		if !errors.Is(err, lock.ErrHeld) {
			return path, held, err
		}
	}
}

func (c *checkout) setUp(ctx context.Context) (*confine.Sandbox, error) {
	request, err := c.request(c.config.Gates())
	if err != nil {
		return nil, err
	}
	box, failed, err := gate.Prepare(ctx, request)
	if err != nil {
		return nil, c.config.Locate(err)
	}
	if failed != nil {
		return nil, problem.Failure("setup failed:\n"+gate.Tail(failed.Log, 4<<10), "its log is "+failed.Log)
	}
	return box, nil
}

// apply carries what has changed since the tree before into the user's checkout.
func (c *checkout) apply(ctx context.Context, before gitsafe.Hash, approve bool) error {
	pool := c.dir.pool
	after, err := c.worktree().Snapshot(before)
	if err != nil {
		return err
	}
	for _, path := range c.worktree().ChangedSubmodules() {
		pool.Events.Notice("the changes inside the submodule " + path + " are not applied")
	}
	changes, err := c.dir.objects.Diff(before, after)
	if err != nil {
		return fmt.Errorf("list the command's changes: %w", err)
	}
	changed := map[string]bool{}
	for _, change := range changes {
		changed[change.Path] = true
	}
	wanted := func(path string) bool { return changed[path] }

	// No other run may apply its changes between the check of these and their writing.
	held, err := pool.Dir.CheckoutLock(pool.Repo.Root).Wait(ctx, pool.Events.Notice)
	if err != nil {
		return err
	}
	defer held.Release()
	if !approve {
		if err := c.refuseProtected(after, wanted); err != nil {
			return err
		}
	}
	skipped, err := c.dir.usersFiles().Apply(c.subject.Tree, after, wanted)
	if err != nil {
		return err
	}
	pool.Events.Notice(fmt.Sprintf("applied %d of %d changed files", len(changes)-len(skipped), len(changes)))
	if len(skipped) > 0 {
		return problem.Refusal("you changed these meanwhile, so they are left as they are: "+gitsafe.JoinPaths(skipped), "run the command again")
	}
	return nil
}

// refuseProtected judges the tree that the user would be left with. That is not
// the command's: it lacks what setup wrote, and has what the user has done meanwhile.
func (c *checkout) refuseProtected(after gitsafe.Hash, wanted func(path string) bool) error {
	files := c.dir.usersFiles()
	current, err := files.SnapshotCheckout(c.subject.Tree)
	if err != nil {
		return err
	}
	changes, err := files.Applicable(c.subject.Tree, after, wanted)
	if err != nil {
		return err
	}
	protected, err := protect.Paths(c.dir.objects, current, changes, c.config.ProtectRules())
	if err != nil || len(protected) == 0 {
		return err
	}
	hint := "look at them in " + c.path.Sandbox().Work() + ", then run it again with --approve"
	return problem.Refusal("nothing is applied: the command changed protected paths: "+gitsafe.JoinPaths(protected), hint)
}
