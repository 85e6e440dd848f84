package workspace

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// FollowUndo takes note that a landing has been taken back.
func (o *Owned) FollowUndo(ctx context.Context, landing history.Landing) error {
	return o.Update(context.WithoutCancel(ctx), func(tx *Tx) error {
		tx.Record.Withdraw(landing)
		_, err := tx.followTarget(ctx, tx.moveBranch)
		return err
	})
}

// Roots is what the list of landings keeps of a task's record. The JSON names are stored state.
type Roots struct {
	// Created tells the task from others that have had its name.
	Created time.Time        `json:"created,omitzero"`
	Target  string           `json:"target,omitempty"`
	Start   gitsafe.Hash     `json:"base,omitzero"`
	After   record.After     `json:"after,omitzero"`
	Origins *history.Origins `json:"origins,omitempty"`
}

// RootsOf takes them from a record.
func RootsOf(r record.Record) Roots {
	return Roots{Created: r.Created, Target: r.Target, Start: r.Start, After: r.After, Origins: r.Origins}
}

// A Trace is what the list of landings knows of a task, which may be gone.
type Trace struct {
	Name, Group string
	// Roots are as they were at Last. They are empty if they are not known.
	Roots
	// Earlier has the landings and proposals before Last, oldest first.
	Earlier []history.Landing
	Last    history.Landing
}

// IsOf tells the task's record from that of another with the same name.
func (t Trace) IsOf(r record.Record) bool {
	return r.Name == t.Name && (r.Created.Equal(t.Created) || slices.ContainsFunc(r.AllLandings(), t.Last.IsSameMove))
}

// Recall returns a task's record as it is true now, or would be after [Store.BringBack]. It changes nothing.
func (s *Store) Recall(ctx context.Context, trace Trace) (record.Record, error) {
	scratch, err := s.NewScratch(trace.Name)
	if err != nil {
		return record.Record{}, err
	}
	defer scratch.Close()
	r, err := s.Read(trace.Name)
	if err != nil || !trace.IsOf(r) {
		r, _, err = s.recordOfGone(scratch.Objects, trace)
	}
	if err != nil {
		return r, err
	}
	if err := recoverLanding(&r, s.Repo, scratch.Objects); err != nil {
		return r, err
	}
	f := &follower{store: s, objects: scratch.Objects, record: r}
	err = f.follow(ctx)
	return f.record, err
}

// BringBack restores a task that was removed after a landing. If nothing was kept of it, it makes a new one with the work that landed.
func (s *Store) BringBack(ctx context.Context, objects *gitsafe.Store, trace Trace) error {
	r, removal, err := s.recordOfGone(objects, trace)
	if err != nil {
		return err
	}
	if removal != "" {
		_, err := s.Restore(ctx, string(removal))
		return err
	}
	runLock, err := s.lockRun(r.Name)
	if err != nil {
		return err
	}
	defer runLock.Release()
	if err := s.Repo.CheckFree(r.Branch()); err != nil {
		return err
	}
	r.LoseWorktree(r.Head)
	return writeNewRecord(r, s.Dir.Task(r.Name))
}

// recordOfGone returns the record that a removal has kept, or else a new one and no removal.
func (s *Store) recordOfGone(objects *gitsafe.Store, trace Trace) (record.Record, statedir.Removal, error) {
	removed, err := s.Removed()
	if err != nil {
		return record.Record{}, "", err
	}
	for _, each := range slices.Backward(removed) {
		if r, err := record.Read(each.Dir); err == nil && trace.IsOf(r) {
			return r, each.Removal, nil
		}
	}
	r, err := s.recordOfLanded(objects, trace)
	return r, "", err
}

func (s *Store) recordOfLanded(objects *gitsafe.Store, trace Trace) (r record.Record, err error) {
	// With the same time, its children know it again.
	r = record.New(trace.Name, s.Repo, s.Settings.User.Isolation(), cmp.Or(trace.Created, time.Now()))
	r.Group = trace.Group
	r.After = trace.After
	r.Target = cmp.Or(trace.Target, trace.Last.Ref)
	if trace.Last.IsProposal {
		r.Target = cmp.Or(trace.Target, s.Repo.Branch())
	}
	last := trace.Last
	if trace.Origins != nil && objects.Has(last.Head) && objects.Has(trace.Start) {
		r.Head = last.Head
		r.Start = trace.Start
		r.Origins = trace.Origins.Clone()
	} else {
		last.Head = last.Commit
		if err := s.buildOnLanding(objects, &r, last); err != nil {
			return r, err
		}
	}
	r.Tree, err = history.TreeOf(objects, r.Head)
	if err != nil {
		return r, err
	}
	r.StartTree, err = history.TreeOf(objects, r.Start)
	if err != nil {
		return r, err
	}
	// Those that their branches have lost are dropped again at the next snapshot.
	for _, landing := range append(slices.Clip(trace.Earlier), last) {
		if objects.Has(landing.Commit) && objects.Has(landing.Head) {
			r.BeginLanding(landing)
			r.RecoverLanding()
		}
	}
	return r, nil
}

// buildOnLanding takes the commits that a landing has brought for the task's own, which git has pruned.
func (s *Store) buildOnLanding(objects *gitsafe.Store, r *record.Record, landing history.Landing) (err error) {
	below := landing.From
	if landing.IsProposal {
		below, err = s.Repo.Ref(r.Target)
		if err != nil {
			return err
		}
	}
	r.Head = landing.Commit
	r.Origins.Own, err = history.Only(objects, r.Head, below)
	if err != nil {
		return err
	}
	r.Start, err = history.ForkPoint(objects, r.Head, below)
	if r.After.Name != "" {
		r.After.Base = r.Start
	}
	return err
}
