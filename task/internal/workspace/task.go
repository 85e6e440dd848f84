package workspace

import (
	"context"
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// Task is an open task, which cannot be removed until it is closed. It is for one goroutine.
type Task struct {
	store  *Store
	name   string
	dir    statedir.Task
	report event.Reporter
	// origin is the view from the checkout that it was started in, and linked the one from its own worktree.
	origin, linked *gitsafe.Repo
	objects        *gitsafe.Store
	openLock       *lock.Held
	record         record.Record
	// savedState is the one on disk. It is empty until a new task's record has been written.
	savedState record.State
}

// newTask takes over the task's open lock, also if it fails.
func (s *Store) newTask(r record.Record, openLock *lock.Held) (*Task, error) {
	dir := s.Dir.Task(r.Name)
	origin := s.Origin(r)
	objects, err := origin.OpenStore(dir.Objects())
	if err != nil {
		openLock.Release()
		return nil, fmt.Errorf("open the objects of %s: %w", r.Name, err)
	}
	return &Task{
		store:    s,
		name:     r.Name,
		dir:      dir,
		report:   s.Events.For(r.Name),
		origin:   origin,
		linked:   origin.Linked(dir.ID(), dir.Work()),
		objects:  objects,
		openLock: openLock,
		record:   r,
	}, nil
}

// Close gives up the task's lock.
func (t *Task) Close() {
	t.objects.Close()
	t.openLock.Release()
}

// Record returns the record as this Task last read or saved it. Others may have changed it since.
func (t *Task) Record() record.Record { return t.record }

// Dir is the task's directory.
func (t *Task) Dir() statedir.Task { return t.dir }

// Objects reads the repository's objects and the task's own. It is open for as long as the task is.
func (t *Task) Objects() *gitsafe.Store { return t.objects }

// Report sends events about the task.
func (t *Task) Report() event.Reporter { return t.report }

// Listen has those events sent to a listener too.
func (t *Task) Listen(listener event.Sink) { t.report = t.report.Also(listener) }

// Config returns the settings of the checkout that the task was started in.
func (t *Task) Config() (*config.Config, error) { return t.store.Settings.Load(t.origin) }

// IsRunning reports whether some process, possibly this one, has claimed the task.
func (t *Task) IsRunning() bool { return t.store.Dir.RunLock(t.name).IsHeld() }

// RequireUnused refuses a task that [Store.Claim] and [Owned.RequireIdle] would refuse, without claiming it.
func (t *Task) RequireUnused() error {
	if t.IsRunning() {
		return claimedError(t.name)
	}
	return t.store.requireIdle(t.name)
}

// inUse reports whether confined code runs in the worktree just now.
func (t *Task) inUse() bool { return t.store.Dir.SandboxLock(t.name).IsHeld() }

// Tx is the one change that is being made to a task. While it lasts, nobody
// else changes the task's record, branch or git directories.
type Tx struct {
	// Record is as it is on disk now, and is to be changed in place.
	Record record.Record

	task *Task
	work *worktree.Dir
}

// Update calls change, and then saves the record. If change fails, it does not.
func (t *Task) Update(ctx context.Context, change func(*Tx) error) error {
	return t.transact(ctx, func(tx *Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		return tx.save()
	})
}

// Apply is Update for a change that cannot fail. It records what has already
// happened, so it goes ahead even if ctx has ended.
func (t *Task) Apply(ctx context.Context, change func(*record.Record)) error {
	return t.Update(context.WithoutCancel(ctx), func(tx *Tx) error {
		change(&tx.Record)
		return nil
	})
}

// transact is Update for a change that saves the record itself, where its write order needs that.
func (t *Task) transact(ctx context.Context, change func(*Tx) error) error {
	held, err := t.store.Dir.RecordLock(t.name).Wait(ctx, t.report.Notice)
	if err != nil {
		return err
	}
	defer held.Release()
	current, err := t.store.Read(t.name)
	if err != nil {
		return err
	}
	t.savedState = current.State
	if err := recoverLanding(&current, t.origin, t.objects); err != nil {
		return err
	}
	t.record = current
	return change(&Tx{Record: current.Clone(), task: t})
}

// recoverLanding notices a merge that was killed after it had moved its branch.
func recoverLanding(r *record.Record, repo *gitsafe.Repo, objects *gitsafe.Store) error {
	moved, err := history.BranchContains(repo, objects, r.Landing.Ref, r.Landing.Commit)
	if err != nil {
		return fmt.Errorf("find out whether %s has landed: %w", r.Name, err)
	}
	if moved {
		r.RecoverLanding()
	}
	return nil
}

func (tx *Tx) save() error {
	if err := tx.Record.Write(tx.task.dir); err != nil {
		return err
	}
	tx.task.record = tx.Record.Clone()
	tx.task.logState()
	tx.task.store.Dir.MarkChange()
	return nil
}

// worktree opens the task's files. Its stat cache is only good until the Tx ends.
func (tx *Tx) worktree() *worktree.Dir {
	if tx.work == nil {
		tx.work = worktree.Open(tx.worktreeConfig())
	}
	return tx.work
}

func (tx *Tx) worktreeConfig() worktree.Config { return tx.task.worktreeConfig(tx.Record) }

func (t *Task) worktreeConfig(r record.Record) worktree.Config {
	return worktree.Config{
		Repo:           t.linked,
		Store:          t.objects,
		Path:           t.dir.Work(),
		Meta:           t.dir.Sandbox().Meta(),
		Limits:         t.store.Settings.User.SnapshotLimits(),
		Exclude:        r.Copied,
		ExcludeBlobs:   r.CopiedBlobs,
		MissingObjects: t.store.Dir.MissingObjects(),
		Notice:         t.report.Notice,
	}
}

// branchTip returns where the task's branch is, or zero if the user has deleted it.
func (tx *Tx) branchTip() (gitsafe.Hash, error) { return tx.task.origin.Ref(tx.Record.Branch()) }

// moveBranch also copies the objects that the commit needs from the task's store to the repository.
func (tx *Tx) moveBranch(from, to gitsafe.Hash, reason string) error {
	return tx.task.linked.UpdateRef(gitsafe.RefUpdate{
		Name:   tx.Record.Branch(),
		From:   from,
		To:     to,
		Reason: "taskr: " + reason,
		Store:  tx.task.objects,
		Known:  []gitsafe.Hash{tx.Record.Start},
	})
}

func (tx *Tx) treeOf(commit gitsafe.Hash) (gitsafe.Hash, error) {
	return history.TreeOf(tx.task.objects, commit)
}
