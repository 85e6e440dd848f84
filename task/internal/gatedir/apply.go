package gatedir

import (
	"context"
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/protect"
)

// Changes are what a command has done to a subject's files.
type Changes struct {
	// From is the subject's tree, and To that of the gate checkout after the command.
	From, To gitsafe.Hash

	paths    map[string]bool
	checkout *checkout
}

// Has reports whether the command changed a path. The other differences between the trees are from its needs.
func (c Changes) Has(path string) bool { return c.paths[path] }

// changesSince compares the checkout with the tree that it had just before the command.
func (c *checkout) changesSince(before gitsafe.Hash) (Changes, error) {
	after, err := c.worktree().Snapshot(before)
	if err != nil {
		return Changes{}, err
	}
	for _, path := range c.worktree().ChangedSubmodules() {
		c.dir.pool.Events.For(c.subject.Task).Notice("the changes inside the submodule " + path + " are not applied")
	}
	differences, err := c.dir.objects.Diff(before, after)
	if err != nil {
		return Changes{}, fmt.Errorf("list the command's changes: %w", err)
	}
	paths := map[string]bool{}
	for _, difference := range differences {
		paths[difference.Path] = true
	}
	return Changes{From: c.subject.Tree, To: after, paths: paths, checkout: c}, nil
}

// ApplyToCheckout writes the changes to the user's own files. Approve allows those to protected paths.
func (c Changes) ApplyToCheckout(ctx context.Context, approve bool) error {
	dir := c.checkout.dir
	pool := dir.pool
	// No other run may apply its changes between the check of these and their writing.
	held, err := pool.Dir.CheckoutLock(pool.Repo.Root).Wait(ctx, pool.Events.Notice)
	if err != nil {
		return err
	}
	defer held.Release()
	if !approve {
		if err := c.checkout.refuseProtected(c.To, c.Has); err != nil {
			return err
		}
	}
	skipped, err := dir.usersFiles().Apply(c.From, c.To, c.Has)
	if err != nil {
		return err
	}
	pool.Events.Notice(fmt.Sprintf("applied %d of %d changed files", len(c.paths)-len(skipped), len(c.paths)))
	if len(skipped) > 0 {
		const hint = "run the command again; it sees no edit that skip-worktree or assume-unchanged hides"
		return problem.Refusal("you changed these meanwhile, so they are left as they are: "+gitsafe.JoinPaths(skipped), hint)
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
