package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/launch"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/treefiles"
	"github.com/taskr-dev/taskr/worktree"
)

// Enter readies the worktree for confined code, and calls use with the layout of
// its sandbox. Afterwards it takes a snapshot, whatever happened. Several may be inside at once.
func (t *Task) Enter(ctx context.Context, c *config.Config, use func(confine.Layout) error) error {
	var layout confine.Layout
	var inside *lock.Held
	err := t.transact(ctx, func(tx *Tx) error {
		git, err := tx.prepareForSandbox(ctx, c)
		if err != nil {
			return err
		}
		layout, err = c.TaskLayout(t.dir.Sandbox(), git, t.name, tx.Record.Attempts+1)
		if err != nil {
			return err
		}
		inside, err = t.store.Dir.SandboxLock(t.name).Share(ctx, t.report.Notice)
		return err
	})
	if err != nil {
		return err
	}
	useErr := use(layout)
	inside.Release()
	snapshotErr := t.Snapshot(context.WithoutCancel(ctx))
	return errors.Join(useErr, snapshotErr)
}

// prepareForSandbox makes .git lead to the sandbox's git directory.
func (tx *Tx) prepareForSandbox(ctx context.Context, c *config.Config) (worktree.Access, error) {
	isolation := c.Policy().Isolation()
	var err error
	if tx.task.inUse() {
		err = tx.task.requireIsolation(isolation)
	} else {
		err = tx.prepareForFirst(ctx, c)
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
func (tx *Tx) prepareForFirst(ctx context.Context, c *config.Config) error {
	err := tx.snapshot(ctx)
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

// copyIn brings each file once, so that the task's edits to it stay.
func (tx *Tx) copyIn(copies []config.Copy) error {
	r := &tx.Record
	for _, file := range copies {
		if slices.Contains(r.Copied, file.Path) {
			continue
		}
		if err := file.Put(tx.worktree(), r.Tree); err != nil {
			return err
		}
		r.Copied = append(r.Copied, file.Path)
		if err := tx.save(); err != nil {
			return err
		}
	}
	return nil
}

// SetUp installs the worktree's dependencies: once, and again when setup or its
// inputs change. It is for use inside [Task.Enter]. If setup fails, it returns the result.
func (t *Task) SetUp(ctx context.Context, c *config.Config, layout confine.Layout) (failure *gate.Result, err error) {
	if len(c.Setup().Run) == 0 {
		return nil, nil
	}
	key, err := t.setupKey(c)
	if err != nil {
		return nil, err
	}
	held, err := t.store.Dir.SetupLock(t.name).Wait(ctx, t.report.Notice)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	// Whoever had the lock may just have run it.
	current, err := t.store.Read(t.name)
	if err != nil || current.SetupKey == key {
		return nil, err
	}

	t.report.Phase(event.Setup, current.Attempts+1)
	result, err := t.runSetup(ctx, c, layout)
	if err != nil {
		return nil, err
	}
	if result.ExitCode != 0 {
		return &gate.Result{
			Name:       gate.SetupName,
			Status:     gate.Failed,
			ExitCode:   result.ExitCode,
			DurationMS: result.Duration.Milliseconds(),
			Log:        t.dir.SetupLog(),
			Denials:    result.Denials,
		}, nil
	}
	return nil, t.Apply(ctx, func(r *record.Record) { r.SetupKey = key })
}

// setupKey digests setup's command and inputs. It is stored in the record, so its form may not change.
func (t *Task) setupKey(c *config.Config) (string, error) {
	setup := c.Setup()
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %s", setup.Run, c.Policy().Isolation())
	if len(setup.Inputs) > 0 {
		files, err := t.objects.Files(t.record.Tree)
		if err != nil {
			return "", fmt.Errorf("list the inputs of setup: %w", err)
		}
		for _, file := range files {
			if setup.Reads(file.Name) {
				fmt.Fprintf(sum, "{%s %d %s}\n", file.Name, file.Mode, file.Hash)
			}
		}
		linked, err := treefiles.New(t.objects, t.record.Tree).LinkedInputs(setup)
		if err != nil {
			return "", fmt.Errorf("follow the inputs of setup: %w", err)
		}
		for _, file := range linked {
			fmt.Fprintf(sum, "{%s %x}\n", file.Path, file.ID)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}

func (t *Task) runSetup(ctx context.Context, c *config.Config, layout confine.Layout) (confine.Result, error) {
	log, err := gate.CreateLog(t.dir.SetupLog(), c.User().Limits().Log, [2]string{})
	if err != nil {
		return confine.Result{}, fmt.Errorf("create the log of setup: %w", err)
	}
	command := confine.Command{
		Args:    c.Setup().Run,
		Env:     []string{"TASKR_PHASE=setup"},
		Stdout:  log,
		Stderr:  log,
		Timeout: cmp.Or(c.Setup().Timeout, 30*time.Minute),
	}
	return launch.Logged(ctx, c.Policy(), layout, command, log)
}
