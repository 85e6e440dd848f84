package workspace

import (
	"context"
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// This file keeps a record true to what the branches have: work may get onto
// the target without taskr, and a landing may be rewritten, reset away or reverted.

// FollowTarget returns a record as it is true now, and saves that if it differs.
// It writes to objects, which must have the task's work.
func (s *Store) FollowTarget(ctx context.Context, objects *gitsafe.Store, r record.Record) (record.Record, error) {
	f := &follower{store: s, objects: objects, record: r.Clone()}
	if err := f.follow(ctx); err != nil || !f.hasNews {
		return r, err
	}
	t, err := s.Open(ctx, r.Name)
	if err != nil {
		return r, err
	}
	defer t.Close()
	err = t.transact(ctx, func(tx *Tx) error {
		isWorthSaving, err := tx.followTarget(ctx, tx.moveBranch)
		if err != nil || !isWorthSaving {
			return err
		}
		return tx.save()
	})
	return t.record, err
}

// followTarget changes the record. If that gets a new head, it calls moveBranch.
func (tx *Tx) followTarget(ctx context.Context, moveBranch func(from, to gitsafe.Hash, reason string) error) (isWorthSaving bool, err error) {
	const manyCommits = 20
	f := &follower{store: tx.task.store, objects: tx.task.objects, record: tx.Record.Clone()}
	if err := f.follow(ctx); err != nil {
		return false, err
	}
	if f.record.Head != tx.Record.Head {
		tip, err := tx.branchTip()
		if err != nil || tip != tx.Record.Head { // the user has gone on from there
			return false, err
		}
		if err := moveBranch(tip, f.record.Head, "reopen"); err != nil {
			return false, err
		}
	}
	tx.Record = f.record
	return f.hasNews || f.commitsSearched > manyCommits, nil
}

// A follower changes a copy of a record.
type follower struct {
	store   *Store
	objects *gitsafe.Store
	record  record.Record
	// hasNews is set once a landing has been found, moved or lost.
	hasNews         bool
	commitsSearched int
}

func (f *follower) follow(ctx context.Context) error {
	r := &f.record
	if r.NeedsProcess() || !f.objects.Has(r.Head) {
		return nil
	}
	before := r.Clone()
	err := f.followUntilSettled(ctx)
	if err == nil || ctx.Err() != nil {
		return err
	}
	// A history that cannot be read, as in a partial clone, must not keep the task from being used.
	f.store.Events.For(r.Name).Notice(fmt.Sprintf("cannot find out whether %s has its work: %v", history.ShortName(r.Target), err))
	f.record = before
	f.hasNews = false
	return nil
}

func (f *follower) followUntilSettled(ctx context.Context) error {
	r := &f.record
	wasRenamed, err := r.FollowRenames(f.store.Repo)
	if err != nil {
		return err
	}
	f.hasNews = wasRenamed
	tip, err := f.store.Repo.Ref(r.Target)
	if err != nil {
		return err
	}
	if err := f.followProposals(tip); err != nil {
		return err
	}
	wasOnlyExtended, err := history.Contains(f.objects, tip, r.Searched)
	if err != nil {
		return err
	}
	if !wasOnlyExtended {
		r.Searched = gitsafe.Hash{}
	}
	// Each turn finds later work than the last, or the same work after a later revert.
	const maxTurns = 20
	for range maxTurns {
		if err := f.checkLandings(ctx); err != nil {
			return err
		}
		// A sync with the task's own pull request makes that its start.
		isAtStart := tip == r.Start && len(r.Proposals) == 0
		if tip.IsZero() || tip == r.Searched || isAtStart || r.State == record.Merged {
			return nil
		}
		isFound, err := f.lookForWork(ctx, tip)
		if err != nil {
			return err
		}
		if !isFound {
			r.Searched = tip
			return nil
		}
	}
	return nil
}

// checkLandings drops the landings that no longer stand.
func (f *follower) checkLandings(ctx context.Context) error {
	for !f.record.Landed.Commit.IsZero() {
		stands, err := f.checkLastLanding(ctx)
		if err != nil || stands {
			return err
		}
		f.hasNews = true
	}
	return nil
}

func (f *follower) checkLastLanding(ctx context.Context) (stands bool, err error) {
	r := &f.record
	landed := r.Landed
	var branches []history.Landing
	for _, ref := range slices.Compact([]string{landed.Ref, r.Target}) {
		tip, err := f.store.Repo.Ref(ref)
		if err != nil {
			return false, err
		}
		hasIt, err := history.Contains(f.objects, tip, landed.Commit)
		if err != nil {
			return false, err
		}
		if hasIt {
			return f.checkForRevert(ref, tip)
		}
		if !tip.IsZero() {
			branches = append(branches, history.Landing{Ref: ref, Commit: tip})
		}
	}
	if len(branches) == 0 {
		return true, nil // they were deleted, and nothing tells
	}

	before := r.Clone()
	before.Unland("")
	for _, branch := range branches {
		found, err := f.find(ctx, search{earlier: before.Landed, work: landed.Head, tip: branch.Commit})
		if err != nil {
			return false, err
		}
		if !found.IsZero() { // the user has amended or rebased it
			r.Landed = history.Landing{Head: landed.Head, Commit: found, Ref: branch.Ref}
			return false, nil
		}
	}
	if err := f.keepLandedCommits(); err != nil {
		return false, err
	}
	if err := f.lowerParentBase(); err != nil {
		return false, err
	}
	wasOnlyReset, err := history.Contains(f.objects, landed.Commit, branches[0].Commit)
	if err != nil {
		return false, err
	}
	reason := history.ShortName(landed.Ref) + " no longer has its landing"
	if wasOnlyReset {
		r.Unland(reason)
	} else {
		r.Reject(reason)
	}
	r.Searched = gitsafe.Hash{}
	return false, f.followStart()
}

// keepLandedCommits counts the commits that a landing made as the task's own, if a sync has brought them in.
// They would otherwise be taken for commits that the target has dropped, and be left behind.
func (f *follower) keepLandedCommits() error {
	r := &f.record
	hasThem, err := history.Contains(f.objects, r.Head, r.Landed.Commit)
	if err != nil || !hasThem || r.Origins == nil {
		return err
	}
	if !r.Landed.From.IsZero() {
		made, err := history.Only(f.objects, r.Landed.Commit, r.Landed.From, r.Landed.Head)
		r.Origins.AddOwn(made...)
		return err
	}
	if !f.objects.Has(r.Landed.Head) {
		return nil
	}
	// One that has somebody else's changes too comes back only if the user asks for it.
	isAllItsOwn, err := f.hasOnly(r.Landed.Commit, r.Landed.Head)
	if isAllItsOwn {
		r.Origins.AddOwn(r.Landed.Commit)
	}
	return err
}

// lowerParentBase puts the last landing back into a child's own part, if a sync has moved the base of that above it.
func (f *follower) lowerParentBase() error {
	r := &f.record
	isBelowBase, err := history.Contains(f.objects, r.After.Base, r.Landed.Commit)
	if err != nil || !isBelowBase {
		return err
	}
	r.After.Base = r.Landed.From
	if r.After.Base.IsZero() {
		r.After.Base, err = f.objects.FirstParent(r.Landed.Commit)
	}
	return err
}

// followStart moves the start below the task's own commits, if a landing had put it among them.
func (f *follower) followStart() (err error) {
	r := &f.record
	start := r.Start
	if !f.objects.Has(start) {
		start = r.Head
	}
	for r.Origins != nil && slices.Contains(r.Origins.Own, start) && start != r.Landed.Head {
		parent, err := f.objects.FirstParent(start)
		if err != nil {
			return err
		}
		if parent.IsZero() {
			break
		}
		start = parent
	}
	tree, err := history.TreeOf(f.objects, start)
	r.Rebase(start, tree)
	return err
}
