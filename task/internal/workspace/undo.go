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

// A Trace is what the list of landings knows of a task, which may be gone.
type Trace struct {
	Name, Group string
	// Created is zero if it is not known.
	Created time.Time
	// Earlier has the landings and proposals before Last, oldest first.
	Earlier []history.Landing
	Last    history.Landing
	// If Last is a proposal, Target is the task's, and Below is a commit with what was not the task's own.
	Target string
	Below  gitsafe.Hash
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
	last := trace.Last
	below := last.From
	if last.IsProposal {
		r.Target = cmp.Or(trace.Target, r.Target)
		below = trace.Below
	} else {
		r.Target = last.Ref
	}
	if !objects.Has(below) {
		below, err = s.Repo.Ref(r.Target)
		if err != nil {
			return r, err
		}
	}
	last, err = withHeadIn(objects, last.Commit, last)
	if err != nil {
		return r, err
	}
	r.Head = last.Head
	r.Tree, err = history.TreeOf(objects, r.Head)
	if err != nil {
		return r, err
	}
	r.Origins.Own, err = history.Only(objects, r.Head, below)
	if err != nil {
		return r, err
	}
	r.Start, err = history.ForkPoint(objects, r.Head, below)
	if err != nil {
		return r, err
	}
	r.StartTree, err = history.TreeOf(objects, r.Start)
	if err != nil {
		return r, err
	}
	for _, earlier := range trace.Earlier {
		if err := addEarlierLanding(objects, &r, earlier, below); err != nil {
			return r, err
		}
	}
	r.BeginLanding(last)
	r.RecoverLanding()
	return r, nil
}

// addEarlierLanding lets a new record be undone further back. It leaves out a landing that below had already lost.
func addEarlierLanding(objects *gitsafe.Store, r *record.Record, landing history.Landing, below gitsafe.Hash) error {
	if landing.IsProposal {
		if objects.Has(landing.Commit) && objects.Has(landing.Head) {
			r.Propose(landing)
		}
		return nil
	}
	stood, err := history.Contains(objects, below, landing.Commit)
	if err != nil || !stood {
		return err
	}
	landing, err = withHeadIn(objects, r.Head, landing)
	if err != nil {
		return err
	}
	own, err := history.Only(objects, landing.Head, landing.From)
	if err != nil {
		return err
	}
	r.Origins.AddOwn(own...)
	r.Land(landing, nil)
	return nil
}

// withHeadIn takes what has landed for the task's own commit, unless tip has that.
// After a squash or a rebase, the task's own commits may be gone, or may lie on those of its parent.
func withHeadIn(objects *gitsafe.Store, tip gitsafe.Hash, landing history.Landing) (history.Landing, error) {
	hasOwnCommits, err := history.Contains(objects, tip, landing.Head)
	if !hasOwnCommits {
		landing.Head = landing.Commit
	}
	return landing, err
}
