package workspace

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// Parent is the task that another builds on.
type Parent struct {
	Record record.Record
	// IsRemoved says that it can be restored.
	IsRemoved bool
}

// ReadParent returns a task's parent as it was last saved. That is nil if there is none,
// or if nothing is kept of it, as of a task that was removed after it had landed.
func (s *Store) ReadParent(r record.Record) (*Parent, error) {
	if r.After.Name == "" {
		return nil, nil
	}
	if s.Has(r.After.Name) {
		found, err := s.Read(r.After.Name)
		if err != nil || r.After.IsParent(found) {
			return &Parent{Record: found}, err
		}
	}
	removed, err := s.Removed()
	if err != nil {
		return nil, err
	}
	for _, each := range removed {
		if found, err := record.Read(each.Dir); err == nil && r.After.IsParent(found) {
			return &Parent{Record: found, IsRemoved: true}, nil
		}
	}
	return nil, nil
}

// ParentBefore returns the parent that has to land on a branch before a task may, or nil if the branch's tip has that.
func (s *Store) ParentBefore(ctx context.Context, objects *gitsafe.Store, r record.Record, tip gitsafe.Hash) (*Parent, error) {
	parent, err := s.unlandedParent(ctx, objects, r, tip)
	if err != nil || parent == nil {
		return nil, err
	}
	if isAmended, err := s.hasAmendedParent(objects, r, parent.Record, tip); err != nil || isAmended {
		return nil, err
	}
	return parent, nil
}

func (s *Store) unlandedParent(ctx context.Context, objects *gitsafe.Store, r record.Record, tip gitsafe.Hash) (*Parent, error) {
	parent, err := s.ReadParent(r)
	if err != nil {
		return nil, err
	}
	if parent == nil {
		return s.lostParent(ctx, objects, r)
	}
	f := &follower{store: s, objects: objects, record: parent.Record}
	if err := f.follow(ctx); err != nil {
		return nil, err
	}
	// If it was reverted, only its own record may get the new commits.
	head := parent.Record.Head
	parent.Record = f.record
	parent.Record.Head = head

	landing, err := history.LandingIn(objects, tip, parent.Record.AllLandings())
	if err != nil {
		return nil, err
	}
	isRecent := landing.IsProposal || len(parent.Record.Landings) >= r.After.Landings
	if landing.Commit.IsZero() || !isRecent {
		return parent, nil
	}
	if parent.Record.State == record.Merged {
		return nil, nil
	}
	// The task may have taken later commits of the parent than those.
	buildsOnLater, err := history.Contains(objects, r.After.Base, landing.Head)
	if err != nil || !buildsOnLater || r.After.Base == landing.Head {
		return nil, err
	}
	if hasBase, err := history.Contains(objects, tip, r.After.Base); err != nil || hasBase {
		return nil, err
	}
	return parent, nil
}

// RemovedError is for a task whose parent is removed, and not on the target.
func (p *Parent) RemovedError(r record.Record) error {
	text := fmt.Sprintf("%s builds on %s, which is removed, and whose work %s lacks", r.Name, p.Record.Name, history.ShortName(r.Target))
	const hint = "bring that back with `taskr restore %s`, or go on without its work by `taskr sync %s --from %s`"
	return problem.Refusal(text, fmt.Sprintf(hint, p.Record.Name, r.Name, history.ShortName(r.Target)))
}

// findParent waits for a task that a batch has yet to create.
func (s *Store) findParent(ctx context.Context, name, child string) (record.Record, error) {
	if name == child {
		return record.Record{}, problem.Usage(child+" cannot come after itself", "name another task")
	}
	isThere := func() bool { return s.Has(name) || !s.IsQueued(name) }
	if err := lock.Await(ctx, "the batch that has "+name, s.Events.For(child).Notice, isThere); err != nil {
		return record.Record{}, err
	}
	return s.Read(name)
}

// Held is the error for a task whose parent has ended without passing.
type Held struct{ refusal error }

func (h *Held) Error() string { return h.refusal.Error() }
func (h *Held) Unwrap() error { return h.refusal }

// BeginOnParent waits for the task's parent to pass, and then gives the task its work. It calls
// waits if that takes time. It does nothing for a task that has no parent, or has begun already.
func (o *Owned) BeginOnParent(ctx context.Context, waits func()) error {
	if !o.record.After.IsWaiting {
		return nil
	}
	for {
		if name := o.record.After.Name; o.store.IsBusy(name) {
			waits()
			if err := o.store.Wait(ctx, name); err != nil {
				return err
			}
		}
		err := o.takeParentsWork(ctx)
		if !errors.Is(err, ErrClaimed) { // otherwise it has been resumed at once
			return err
		}
	}
}

func (o *Owned) takeParentsWork(ctx context.Context) error {
	parent, err := o.snapshotParent(ctx)
	if err != nil {
		return err
	}
	if parent != nil && !parent.IsRemoved {
		if err := o.store.requirePassed(parent.Record); err != nil {
			return err
		}
	}
	return o.updateIdle(ctx, func(tx *Tx) error {
		if parent != nil {
			tx.Record.After.Expect(parent.Record)
		}
		if err := tx.sync(ctx, SyncOptions{isQuiet: true}); err != nil {
			return err
		}
		tx.Record.After.IsWaiting = false
		return nil
	})
}

// snapshotParent is [Store.ReadParent] with the parent's files as they are. It must not be called in a Tx.
func (t *Task) snapshotParent(ctx context.Context) (*Parent, error) {
	found, err := t.store.ReadParent(t.record)
	if err != nil || found == nil || found.IsRemoved {
		return found, err
	}
	if _, err := t.store.Show(ctx, found.Record.Name); err != nil { // which notices that its run was killed
		return nil, err
	}
	parent, err := t.store.Open(ctx, found.Record.Name)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if parent.record.State != record.Running {
		err = parent.Snapshot(ctx)
	}
	return &Parent{Record: parent.record}, err
}

func (s *Store) requirePassed(parent record.Record) error {
	why := parent.Reason
	hint := "taskr resume " + parent.Name
	//exhaustive:enforce
	switch parent.State {
	case record.Passed, record.Merged:
		return nil
	case record.Running:
		return claimedError(parent.Name)
	case record.Unchecked:
		if s.Settings.LacksGates(s.Origin(parent), gate.OnTask) {
			return nil
		}
		hint = "taskr gate --task " + parent.Name
		why = "`" + hint + "` checks it"
	case record.Failed, record.Unchanged, record.Interrupted, record.Conflicted:
	}
	var failed []string
	for _, failure := range parent.Failures() {
		failed = append(failed, failure.Name)
	}
	if why == "" && len(failed) > 0 {
		why = strings.Join(failed, ", ") + " did not pass"
	}
	reason := fmt.Sprintf("held, since its parent %s is %s", parent.Name, parent.State)
	if parent.State == record.Failed {
		reason = "held, since its parent " + parent.Name + " has failed"
	}
	if why != "" {
		reason += ": " + why
	}
	return &Held{problem.Refusal(reason, "make that pass first, with `"+hint+"`")}
}

// followParent moves the base of a task's own part, if git has merged or rebased later commits of its parent in.
func (tx *Tx) followParent(head gitsafe.Hash) error {
	t := tx.task
	after := &tx.Record.After
	if after.Name == "" {
		return nil
	}
	parent, err := record.Read(t.store.Dir.Task(after.Name))
	if err != nil || !after.IsParent(parent) || parent.Origins == nil {
		return nil // it is gone, and has no new commits
	}
	tip, err := t.origin.Ref(statedir.Branch(after.Name))
	if err != nil {
		return err
	}
	_, shared, err := history.Split(t.objects, head, after.Base, tip)
	if err != nil {
		return err
	}
	newest, err := history.Tops(t.objects, history.Among(shared, parent.Origins.Own))
	if err == nil && len(newest) > 0 {
		after.Base = newest[0]
	}
	return err
}
