package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// Status is a task as it looks from outside.
type Status struct {
	// Record has the state that is true now, also if the task's process has died.
	Record record.Record
	// Problem says what is wrong with the task's record or directory.
	Problem string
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
	reader, err := s.newStatusReader()
	if err != nil {
		return Status{}, err
	}
	defer reader.close()
	if !r.Pending.IsZero() || statedir.Exists(s.Dir.Task(name).SandboxMarker()) {
		r = s.repairIfAbandoned(ctx, r)
	}
	return reader.status(r), ctx.Err()
}

// repairIfAbandoned takes a snapshot if nobody is at work on the task, and returns its record.
func (s *Store) repairIfAbandoned(ctx context.Context, r record.Record) record.Record {
	if s.Dir.RunLock(r.Name).IsHeld() || s.Dir.SandboxLock(r.Name).IsHeld() {
		return r
	}
	t, err := s.Open(ctx, r.Name)
	if err != nil {
		return r // it has been removed meanwhile
	}
	defer t.Close()
	if err := t.Snapshot(ctx); err != nil && ctx.Err() == nil {
		t.report.Notice(err.Error())
	}
	return t.record
}

// List describes every task as [Store.Show] does, oldest first. One whose
// record is damaged has only a name and a problem.
func (s *Store) List(ctx context.Context) ([]Status, error) {
	paths, err := statedir.Children(s.Dir.Tasks())
	if err != nil {
		return nil, fmt.Errorf("list the tasks: %w", err)
	}
	reader, err := s.newStatusReader()
	if err != nil {
		return nil, err
	}
	defer reader.close()
	s.mentionPredecessors()
	all := s.withoutState()
	for _, path := range paths {
		dir := statedir.Task(path)
		r, err := record.Read(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist) && !holdsTask(dir):
		case err != nil:
			all = append(all, Status{Record: record.Placeholder(s.nameOf(dir)), Problem: err.Error()})
		case statedir.Exists(dir.SandboxMarker()):
			all = append(all, reader.status(s.repairIfAbandoned(ctx, r)))
		default:
			all = append(all, reader.status(r))
		}
	}
	slices.SortStableFunc(all, func(a, b Status) int { return a.Record.Created.Compare(b.Record.Created) })
	return all, ctx.Err()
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

// withoutState describes the tasks whose directory has been deleted, and mentions those that have theirs elsewhere.
func (s *Store) withoutState() []Status {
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
	store   *Store
	objects *gitsafe.Store
}

func (s *Store) newStatusReader() (*statusReader, error) {
	objects, err := s.Repo.OpenStore("")
	if err != nil {
		return nil, fmt.Errorf("open the repository's objects: %w", err)
	}
	return &statusReader{store: s, objects: objects}, nil
}

func (sr *statusReader) close() { sr.objects.Close() }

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
	landingErr := recoverLanding(&r, sr.store.Repo, sr.objects)
	status := sr.store.Describe(r)
	if landingErr != nil {
		status.Problem = landingErr.Error()
	}
	return status
}
