package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// Status is a task as it looks from outside.
type Status struct {
	// Record has the state that is true now, also if the task's process has died.
	Record record.Record
	// Problem says what is wrong with the task's record or directory.
	Problem string
	// IsQueued says that it waits for its turn in a batch. See [WithQueued].
	IsQueued bool
}

// State counts a task that is queued as running.
func (s Status) State() record.State {
	if s.IsQueued {
		return record.Running
	}
	return s.Record.State
}

// Describe returns the status of a record that the caller knows to be current.
func (s *Store) Describe(r record.Record) Status {
	status := Status{Record: r}
	if r.Pending.IsZero() && !statedir.Exists(s.Dir.Task(r.Name).Work()) {
		status.Problem = "its worktree is missing; the next command on it writes that again from its branch"
	}
	if err := s.checkHistory(r); err != nil {
		status.Problem = err.Error()
	}
	return status
}

// Show describes a task. If its run was killed, it first makes the worktree safe for the user's git.
func (s *Store) Show(ctx context.Context, name string) (Status, error) {
	r, err := s.Read(name)
	if err != nil {
		return Status{}, err
	}
	reader := &statusReader{store: s}
	defer reader.close()
	if r.NeedsProcess() || statedir.Exists(s.Dir.Task(name).SandboxMarker()) {
		r = s.repairIfAbandoned(ctx, r)
	}
	return reader.status(r), ctx.Err()
}

// repairIfAbandoned completes what a killed run left, if nobody is at work on the task, and returns its record.
func (s *Store) repairIfAbandoned(ctx context.Context, r record.Record) record.Record {
	if s.Dir.RunLock(r.Name).IsHeld() || s.Dir.SandboxLock(r.Name).IsHeld() {
		return r
	}
	t, err := s.Open(ctx, r.Name)
	if err != nil {
		return r // it has been removed meanwhile
	}
	defer t.Close()
	if !r.Pending.IsZero() || t.wasInSandbox() {
		if err := t.Snapshot(ctx); err != nil && ctx.Err() == nil {
			t.report.Notice(err.Error())
		}
	}
	// This is for the event log. If it fails, the status is the same.
	_ = t.transact(ctx, func(tx *Tx) error {
		if tx.Record.State != record.Running || t.IsRunning() {
			return nil
		}
		tx.Record.Interrupt()
		return tx.save()
	})
	return t.record
}

// List describes every task as [Store.Show] does, oldest first. One whose
// record is damaged has only a name and a problem.
func (s *Store) List(ctx context.Context) ([]Status, error) {
	paths, err := statedir.Children(s.Dir.Tasks())
	if err != nil {
		return nil, fmt.Errorf("list the tasks: %w", err)
	}
	reader := &statusReader{store: s}
	defer reader.close()
	s.mentionPredecessors()
	all := s.WithoutState()
	for _, path := range paths {
		if status, isFound := reader.statusIn(ctx, statedir.Task(path)); isFound {
			all = append(all, status)
		}
	}
	slices.SortStableFunc(all, func(a, b Status) int { return a.Record.Created.Compare(b.Record.Created) })
	return all, ctx.Err()
}

// Inspect describes the task that has a directory with some name, as [Store.List] does, or else
// the one that is queued for it. Ticket is its path among [Store.Tickets], if it has one.
func (s *Store) Inspect(ctx context.Context, id, ticket string) (status Status, isFound bool) {
	reader := &statusReader{store: s}
	defer reader.close()
	status, isFound = reader.statusIn(ctx, statedir.Task(filepath.Join(s.Dir.Tasks(), id)))
	if ticket == "" {
		return status, isFound
	}
	if !isFound {
		return s.readTicket(ticket)
	}
	status.IsQueued = status.Record.State != record.Running
	return status, true
}

// Records returns the records that can be read, as they were saved, oldest first. It repairs nothing.
func (s *Store) Records() ([]record.Record, error) {
	paths, err := statedir.Children(s.Dir.Tasks())
	if err != nil {
		return nil, fmt.Errorf("list the tasks: %w", err)
	}
	var all []record.Record
	for _, path := range paths {
		if r, err := record.Read(statedir.Task(path)); err == nil {
			all = append(all, r)
		}
	}
	slices.SortStableFunc(all, func(a, b record.Record) int { return a.Created.Compare(b.Created) })
	return all, nil
}

// branchedTasks returns the names of the tasks that have a branch. It serves
// messages about other faults, so refs that cannot be read give none.
func (s *Store) branchedTasks() []string {
	refs, err := s.Repo.Refs(statedir.TaskBranches)
	if err != nil {
		return nil
	}
	var names []string
	for ref := range refs {
		name, _ := statedir.TaskOfBranch(ref)
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// WithoutState describes the tasks whose directory has been deleted, and mentions those that have theirs elsewhere.
func (s *Store) WithoutState() []Status {
	names := slices.DeleteFunc(s.branchedTasks(), s.Has)
	if slices.ContainsFunc(names, s.isFromElsewhere) {
		s.Events.Notice("there are tasks that were " + startedElsewhere + "; `git worktree list` shows them")
	}
	var lost []Status
	for _, name := range names {
		if _, err := s.Read(name); errors.Is(err, record.ErrDamaged) {
			lost = append(lost, Status{Record: record.Placeholder(name), Problem: err.Error()})
		}
	}
	return lost
}

// nameOf finds a task's name without its record.
func (s *Store) nameOf(dir statedir.Task) string {
	for _, name := range s.branchedTasks() {
		if statedir.TaskID(name) == dir.ID() {
			return name
		}
	}
	return dir.ID()
}

// statusReader describes many tasks.
type statusReader struct {
	store *Store
	// objects is nil until it is needed.
	objects *gitsafe.Store
}

func (sr *statusReader) close() {
	if sr.objects != nil {
		sr.objects.Close()
	}
}

func (sr *statusReader) statusIn(ctx context.Context, dir statedir.Task) (status Status, isFound bool) {
	r, err := record.Read(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !holdsTask(dir):
		return Status{}, false
	case err != nil:
		return Status{Record: record.Placeholder(sr.store.nameOf(dir)), Problem: err.Error()}, true
	case r.State == record.Running, statedir.Exists(dir.SandboxMarker()):
		r = sr.store.repairIfAbandoned(ctx, r)
	}
	return sr.status(r), true
}

func (sr *statusReader) recoverLanding(r *record.Record) (err error) {
	if r.Landing.Commit.IsZero() {
		return nil
	}
	if sr.objects == nil {
		sr.objects, err = sr.store.Repo.OpenStore("")
		if err != nil {
			return fmt.Errorf("open the repository's objects: %w", err)
		}
	}
	return recoverLanding(r, sr.store.Repo, sr.objects)
}

// status never fails, so that one task cannot hide the others: a fault becomes its problem.
func (sr *statusReader) status(r record.Record) Status {
	if r.NeedsProcess() && !sr.store.Dir.RunLock(r.Name).IsHeld() {
		// It may have ended between the reading and the look at the lock.
		if again, err := sr.store.Read(r.Name); err == nil {
			r = again
		}
		if r.NeedsProcess() {
			r.Interrupt()
		}
	}
	landingErr := sr.recoverLanding(&r)
	status := sr.store.Describe(r)
	if landingErr != nil {
		status.Problem = landingErr.Error()
	}
	return status
}

// CountChanges returns how many files of a task differ from its start just now. It takes no lock and writes nothing.
func (s *Store) CountChanges(r record.Record) (int, error) {
	dir := s.Dir.Task(r.Name)
	linked := s.Origin(r).Linked(dir.ID(), dir.Work())
	objects, err := s.Repo.OpenStore("", dir.Objects())
	if err != nil {
		return 0, fmt.Errorf("open the objects of %s: %w", r.Name, err)
	}
	defer objects.Close()
	start, err := history.TreeOf(objects, r.Start)
	if err != nil {
		return 0, err
	}
	silent := &Task{store: s, name: r.Name, dir: dir, linked: linked, objects: objects}
	return worktree.CountChanges(silent.worktreeConfig(r), start)
}
