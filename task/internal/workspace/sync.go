package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// SyncOptions are those of task.SyncOptions.
type SyncOptions struct {
	From   string
	Rebase bool
	// isQuiet leaves unsaid that there was nothing to do.
	isQuiet bool
}

// Sync brings into a task what it builds on: its parent while that has yet to land,
// and otherwise its target. Conflicts stay as markers in the files.
func (o *Owned) Sync(ctx context.Context, options SyncOptions) error {
	if options.From == "" {
		if _, err := o.snapshotParent(ctx); err != nil {
			return err
		}
	}
	return o.updateIdle(ctx, func(tx *Tx) error { return tx.sync(ctx, options) })
}

// updateIdle is Update after a snapshot, with nothing running in the worktree.
func (o *Owned) updateIdle(ctx context.Context, change func(*Tx) error) error {
	return o.Update(ctx, func(tx *Tx) error {
		if err := o.RequireIdle(); err != nil {
			return err
		}
		if err := tx.snapshot(ctx); err != nil {
			return err
		}
		return change(tx)
	})
}

// A syncer is one sync in the making.
type syncer struct {
	tx      *Tx
	options SyncOptions
	// before is the record as the sync found it.
	before record.Record
	from   sandboxgit.Side
	// targetTip is zero if the target is gone. Fetched are the remotes' copies of it.
	targetTip gitsafe.Hash
	fetched   []history.RefTip
	// isHome says that from is what the task builds on, and no other branch.
	isHome bool
	// landed is a landing that from has.
	landed history.Landing
	// Of the commits that from lacks, the task keeps those that are ahead and leaves the
	// others behind. Dropped are the ones among these that the target once had.
	ahead, behind, dropped []gitsafe.Hash
}

func (tx *Tx) sync(ctx context.Context, options SyncOptions) error {
	if err := RequireFinished(tx.Record); err != nil {
		return err
	}
	if err := tx.requireUnchangedSubmodules(); err != nil {
		return err
	}
	if _, err := tx.origins(); err != nil {
		return err
	}
	s := &syncer{tx: tx, options: options, before: tx.Record.Clone()}
	if err := s.chooseSource(ctx); err != nil {
		return err
	}
	if err := s.requirePulledSource(ctx); err != nil {
		return err
	}
	if err := s.sortCommits(); err != nil {
		return err
	}
	if !s.isHome {
		brought, err := tx.bring(s.from.Commit)
		if err != nil {
			return err
		}
		tx.announceBrought(brought)
	} else if tx.Record.After.Name != "" {
		tx.Record.After.Base = s.from.Commit
	}
	sync, err := s.makeCommits(ctx)
	if err != nil {
		return err
	}
	if sync.Result != tx.Record.Head {
		return s.apply(sync)
	}
	if !options.isQuiet {
		tx.task.report.Notice("it has all of " + cmp.Or(options.From, s.from.Label) + " already")
	}
	tx.Record.AcceptConflicts() // if a merge had set it aside, the reason is gone
	return nil
}

func (tx *Tx) requireUnchangedSubmodules() error {
	if changed := tx.worktree().ChangedSubmodules(); len(changed) > 0 {
		return problem.Refusal("a sync would undo the changes inside "+gitsafe.JoinPaths(changed), "move them out of the worktree first")
	}
	return nil
}

func (s *syncer) chooseSource(ctx context.Context) (err error) {
	t := s.tx.task
	r := &s.tx.Record
	s.targetTip, err = t.origin.Ref(r.Target)
	if err != nil {
		return err
	}
	s.fetched, err = history.ExistingTips(t.origin, history.RemoteCopies(t.origin, r.Target))
	if err != nil {
		return err
	}
	parent, err := t.store.ParentBefore(ctx, t.objects, *r, s.targetTip)
	if err != nil {
		return err
	}
	if parent != nil && s.options.From == "" {
		return s.chooseParent(parent)
	}
	s.from, err = s.tx.resolveSyncSource(cmp.Or(s.options.From, r.Target))
	if err != nil {
		return err
	}
	isTarget := s.from.Commit == s.targetTip
	switch {
	case parent == nil:
		s.isHome = isTarget
	case parent.IsRemoved && isTarget:
		s.isHome = true
		t.report.Notice("it no longer builds on " + r.After.Name)
		r.After = record.After{}
	case s.from.Commit == parent.Record.Head:
		return s.chooseParent(parent)
	case s.options.Rebase:
		return problem.Usage(r.Name+" builds on "+r.After.Name+", which has yet to land", "rebase that, and then this one without --from")
	}
	return nil
}

func (s *syncer) chooseParent(parent *Parent) error {
	r := &s.tx.Record
	switch {
	case parent.IsRemoved:
		return parent.RemovedError(*r)
	case parent.Record.State == record.Running:
		return claimedError(parent.Record.Name)
	}
	s.from = sandboxgit.Side{Label: history.ShortName(parent.Record.Branch()), Commit: parent.Record.Head}
	s.isHome = true
	r.After.Expect(parent.Record)
	return RequireFinished(parent.Record)
}

func (tx *Tx) resolveSyncSource(revision string) (sandboxgit.Side, error) {
	if revision == "" {
		return sandboxgit.Side{}, problem.Usage(tx.Record.Name+" has no target branch, since HEAD was detached", "name one with --from REV")
	}
	label := history.ShortName(revision)
	commit, err := tx.task.objects.Resolve(revision)
	if problem.Is[*gitsafe.RepoError](err) && revision == tx.Record.Target {
		return sandboxgit.Side{}, problem.Usage("its target, "+label+", no longer exists", "name another with --from REV")
	}
	if gitsafe.CheckBranchName(label) != nil {
		label = "target" // such as main~2, which git could not take as a tag's name
	}
	return sandboxgit.Side{Label: label, Commit: commit}, err
}

func (s *syncer) sortCommits() (err error) {
	t := s.tx.task
	r := s.before
	s.landed, err = history.LandingIn(t.objects, s.from.Commit, r.AllLandings())
	if err != nil {
		return err
	}
	settled := []gitsafe.Hash{s.landed.Head}
	if s.isHome {
		settled = append(settled, r.After.Base)
	}
	s.ahead, s.behind, err = history.Split(t.objects, r.Head, s.from.Commit, settled...)
	if err != nil || !s.isHome {
		return err
	}
	// A task that builds on a parent may have taken commits from the target by itself.
	s.dropped, err = r.Origins.Dropped(t.objects, s.ahead, r.Head, s.targetTip)
	s.ahead = history.Except(s.ahead, s.dropped)
	s.behind = append(s.behind, s.dropped...)
	return err
}

// makeCommits writes only to the task's store. If there is nothing to do, the result is the task's head.
func (s *syncer) makeCommits(ctx context.Context) (sync record.Sync, err error) {
	t := s.tx.task
	r := s.tx.Record
	sync = record.Sync{From: s.from.Commit, Result: s.from.Commit}
	sync.FromTree, err = s.tx.treeOf(s.from.Commit)
	if err != nil {
		return sync, err
	}
	// A merge would keep in the history what is to stay behind.
	isRebase := s.options.Rebase || (s.isHome && len(s.behind) > 0)
	hasAll, err := history.Contains(t.objects, r.Head, s.from.Commit)
	switch {
	case err != nil:
		return sync, err
	case hasAll && !isRebase:
		sync.Result = r.Head
		return sync, nil
	case len(s.ahead) == 0 && (isRebase || len(s.behind) == 0):
		return sync, nil
	}

	if isRebase && s.from.Commit == s.targetTip {
		if err := s.requireNoFetchedCommits(); err != nil {
			return sync, err
		}
	}
	settled, err := history.Tops(t.objects, s.behind)
	if err != nil {
		return sync, err
	}
	tree, err := s.merge(ctx, settled, &sync)
	if err != nil {
		return sync, err
	}
	if isRebase {
		err = s.rebase(ctx, settled, tree, &sync)
		return sync, err
	}
	message := "Merge " + s.from.Label + " into " + history.ShortName(r.Branch())
	sync.Result, err = t.objects.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{r.Head, s.from.Commit}, Message: message})
	if err != nil {
		return sync, fmt.Errorf("commit the merge of %s: %w", s.from.Label, err)
	}
	return sync, nil
}

// merge returns the task's new files, and gives the sync its conflicts. The settled commits count as merged into from.
func (s *syncer) merge(ctx context.Context, settled []gitsafe.Hash, sync *record.Sync) (tree gitsafe.Hash, err error) {
	t := s.tx.task
	r := s.tx.Record
	ours := sandboxgit.Side{Label: history.ShortName(r.Branch())}
	theirs := sandboxgit.Side{Label: s.from.Label}
	ours.Commit, theirs.Commit, err = s.landed.Reveal(t.objects, r.Head, s.from.Commit)
	if err != nil {
		return tree, err
	}
	theirs.Commit, err = history.WithAncestors(t.objects, theirs.Commit, settled...)
	if err != nil {
		return tree, err
	}
	merged, err := t.store.Git.Merge(ctx, t.objects, ours, theirs)
	if err != nil {
		return tree, err
	}
	for _, driver := range merged.Drivers {
		t.report.Notice(driver.String())
	}
	sync.Conflicts, err = describeConflicts(t.objects, merged, ours, theirs)
	return merged.Tree, err
}

func (s *syncer) apply(sync record.Sync) error {
	tx := s.tx
	if err := tx.requireHiddenEditsKept(sync.Result); err != nil {
		return err
	}
	if err := s.keepOldCommits(sync.Result); err != nil {
		return err
	}
	made, err := history.Only(tx.task.objects, sync.Result, sync.From, s.before.Head)
	if err != nil {
		return err
	}
	tx.Record.Origins.AddOwn(made...)
	if hasMarkers(sync.Conflicts) {
		tx.Record.Origins.Mark(sync.Result)
	}
	tx.Record.BeginSync(sync, s.before)
	if err := tx.moveToPending(s.before); err != nil {
		return err
	}
	tx.Record.EndSync(s.before)
	return nil
}

func hasMarkers(conflicts []record.Conflict) bool {
	return slices.ContainsFunc(conflicts, func(c record.Conflict) bool { return c.Markers })
}

// keepOldCommits gives a ref to the commits that a rebase replaces.
func (s *syncer) keepOldCommits(newHead gitsafe.Hash) error {
	t := s.tx.task
	replaced, err := history.Only(t.objects, s.before.Head, newHead)
	if err != nil || len(history.Among(replaced, slices.Concat(s.ahead, s.dropped))) == 0 {
		return err
	}
	ref, err := s.tx.keep(s.before.Head)
	if err != nil {
		return err
	}
	without := ""
	if len(s.dropped) > 0 {
		listing, err := history.List(t.objects, s.dropped)
		if err != nil {
			return err
		}
		without = fmt.Sprintf(", without the %s that %s has dropped: %s", listing.Amount(), history.ShortName(s.before.Target), listing)
	}
	t.report.Notice(fmt.Sprintf("its work is moved onto %s%s; its commits as they were are in %s", s.from.Label, without, ref))
	return nil
}

// moveToPending saves the record first: from then on, the next command completes what this one cannot.
func (tx *Tx) moveToPending(before record.Record) error {
	if err := tx.save(); err != nil {
		return err
	}
	if err := tx.moveBranch(before.Head, tx.Record.Pending, "sync"); err != nil {
		tx.Record = before
		saveErr := tx.save()
		return errors.Join(err, saveErr)
	}
	return tx.checkOut()
}
