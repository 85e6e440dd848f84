package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/layer"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// Enter readies the worktree for confined code, and calls use with the layout of
// its sandbox. Afterwards it takes a snapshot, whatever happened. Several may be inside at once.
func (t *Task) Enter(ctx context.Context, c *config.Config, use func(confine.Layout) error) error {
	shared, err := t.findSeed(ctx, c)
	if err != nil {
		return err
	}
	var layout confine.Layout
	var inside *lock.Held
	var lower *layer.Layer
	defer func() { lower.Close() }()
	err = t.transact(ctx, func(tx *Tx) error {
		git, err := tx.prepareForSandbox(ctx, c, shared)
		if err != nil {
			return err
		}
		var mark layer.Mark
		mark, lower, err = tx.openLower()
		if err != nil {
			return err
		}
		if mark.HasFixedPaths && c.Policy().Isolation() != confine.Full {
			t.report.Notice("its shared output was made for isolation full; what names /taskr-sandbox, such as .venv, has to be deleted and made again")
		}
		layout, err = c.TaskLayout(t.dir.Sandbox(), mark, git, t.name, tx.Record.Attempts+1)
		if err != nil {
			return err
		}
		inside, err = t.store.Dir.SandboxLock(t.name).Share(ctx, t.report.Notice)
		return err
	})
	shared.layer.Close()
	if err != nil {
		return err
	}
	useErr := use(layout)
	inside.Release()
	snapshotErr := t.Snapshot(context.WithoutCancel(ctx))
	return errors.Join(useErr, snapshotErr)
}

// prepareForSandbox makes .git lead to the sandbox's git directory.
func (tx *Tx) prepareForSandbox(ctx context.Context, c *config.Config, shared seed) (worktree.Access, error) {
	isolation := c.Policy().Isolation()
	var err error
	if tx.task.inUse() {
		err = tx.task.requireIsolation(isolation)
	} else {
		err = tx.prepareForFirst(ctx, c, shared)
	}
	if err != nil {
		return worktree.Access{}, err
	}
	if isolation == confine.Landlock {
		return tx.worktree().PrepareForSandbox()
	}
	return tx.worktree().PrepareForSandboxMounts()
}

// requireIsolation refuses to join commands of another isolation, since the two treat .git differently.
func (t *Task) requireIsolation(wanted confine.Isolation) error {
	marker, err := os.ReadFile(t.dir.SandboxMarker())
	if err != nil {
		return fmt.Errorf("find the isolation that %s runs under: %w", t.name, err)
	}
	if running := string(marker); running != string(wanted) {
		return problem.Refusal("task "+t.name+" is running under isolation "+running, "give --isolation "+running+", or wait for it")
	}
	return nil
}

// prepareForFirst brings the worktree up to date while nobody is inside.
func (tx *Tx) prepareForFirst(ctx context.Context, c *config.Config, shared seed) error {
	err := tx.snapshot(ctx)
	if err == nil {
		err = tx.plant(shared)
	}
	// Files past a limit must not lock out the run that is to remove them.
	if problem.Is[*worktree.Error](err) {
		tx.task.report.Notice(err.Error())
	} else if err != nil {
		return err
	}
	if err := tx.copyIn(c.Copies()); err != nil {
		return err
	}
	if err := tx.syncSandboxGit(); err != nil {
		return err
	}
	return statedir.WriteFile(tx.task.dir.SandboxMarker(), []byte(c.Policy().Isolation()), 0o600)
}
