package workspace

import (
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

// BringBack restores a task that was removed after a landing. If nothing was kept of it, it makes a new one with the work that landed.
func (s *Store) BringBack(ctx context.Context, objects *gitsafe.Store, name, group string, landing history.Landing) error {
	removed, err := s.Removed()
	if err != nil {
		return err
	}
	for _, each := range slices.Backward(removed) {
		if r, err := record.Read(each.Dir); err == nil && r.Name == name && slices.Contains(r.AllLandings(), landing) {
			_, err := s.Restore(ctx, string(each.Removal))
			return err
		}
	}

	runLock, err := s.lockRun(name)
	if err != nil {
		return err
	}
	defer runLock.Release()
	if err := s.Repo.CheckFree(statedir.Branch(name)); err != nil {
		return err
	}
	r, err := s.recordOfLanded(objects, name, landing)
	if err != nil {
		return err
	}
	r.Group = group
	others, err := s.Records()
	if err != nil {
		return err
	}
	for _, other := range others {
		if other.After.Name == name { // its children are to know it again
			r.Created = other.After.Created
		}
	}
	r.LoseWorktree(r.Head)
	return writeNewRecord(r, s.Dir.Task(name))
}

func (s *Store) recordOfLanded(objects *gitsafe.Store, name string, landing history.Landing) (r record.Record, err error) {
	r = record.New(name, s.Repo, s.Settings.User.Isolation(), time.Now())
	below := landing.From
	if landing.IsProposal {
		below, err = s.Repo.Ref(r.Target)
		if err != nil {
			return r, err
		}
	} else {
		r.Target = landing.Ref
	}
	// After a squash or a rebase, the task's own commits may be gone, or may lie on those of its parent.
	hasOwnCommits, err := history.Contains(objects, landing.Commit, landing.Head)
	if err != nil {
		return r, err
	}
	if !hasOwnCommits {
		landing.Head = landing.Commit
	}
	r.Head = landing.Head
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
	r.BeginLanding(landing)
	r.RecoverLanding()
	return r, err
}
