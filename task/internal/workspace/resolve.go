package workspace

import (
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// This file has the user's ways out of the conflicts that a sync has left.

// AcceptConflicts takes the conflicted files that have no markers as they are.
func (o *Owned) AcceptConflicts(ctx context.Context) error {
	return o.updateIdle(ctx, func(tx *Tx) error {
		hadConflicts := len(tx.Record.Conflicts) > 0
		tx.Record.AcceptConflicts()
		if !hadConflicts || tx.task.linked.Branch() != tx.Record.Branch() {
			return nil
		}
		return tx.writeIndex(tx.Record.Conflicts)
	})
}

// AbortSync puts a task back as it was before the sync that left its conflicts.
func (o *Owned) AbortSync(ctx context.Context) error {
	// The snapshot forgets this if the user has just removed the last marker.
	wanted := o.record.BeforeSync
	if wanted == nil {
		return problem.Usage("no sync has left conflicts in "+o.name, "there is nothing to abort")
	}
	return o.updateIdle(ctx, func(tx *Tx) error {
		if !tx.Record.Unfinished.IsZero() {
			return RequireFinished(tx.Record)
		}
		if !o.objects.Has(wanted.Position.Head) {
			return problem.Failure("git has pruned the commits that "+o.name+" had before its sync", "resolve the conflicts instead")
		}
		if err := tx.requireUnchangedSubmodules(); err != nil {
			return err
		}
		if err := tx.requireHiddenEditsKept(wanted.Position.Head); err != nil {
			return err
		}
		hasNothingNew, err := history.Contains(o.objects, wanted.Result, tx.Record.Head)
		if err != nil {
			return err
		}
		if !hasNothingNew {
			ref, err := tx.keep(tx.Record.Head)
			if err != nil {
				return err
			}
			o.report.Notice("what was changed since the sync is in " + ref)
		}
		before := tx.Record.Clone()
		tx.Record.BeginAbort(*wanted)
		if err := tx.moveToPending(before); err != nil {
			return err
		}
		tx.Record.Regain(wanted.Standing)
		return nil
	})
}

// writeIndex makes the user's git see the last snapshot as committed, apart from some conflicts, which are unmerged.
func (tx *Tx) writeIndex(conflicts []record.Conflict) error {
	t := tx.task
	if err := tx.worktree().WriteIndex(); err != nil {
		return err
	}
	var unmerged []gitsafe.IndexEntry
	for _, conflict := range conflicts {
		for i, version := range conflict.Versions {
			// Where git had to merge several bases, their result is in no store.
			if version.Mode == gitsafe.Submodule || (version.Mode != 0 && t.objects.Has(version.Hash)) {
				entry := gitsafe.Entry{Name: conflict.Path, Mode: version.Mode, Hash: version.Hash}
				unmerged = append(unmerged, gitsafe.IndexEntry{Entry: entry, Stage: i + 1})
			}
		}
	}
	if len(unmerged) == 0 {
		return nil
	}
	lock, err := t.linked.LockIndex()
	if err != nil {
		return err
	}
	defer lock.Release()
	index, err := t.objects.ReadIndex(t.linked.IndexPath(false))
	if err != nil {
		return err
	}
	paths := unmergedPaths(unmerged)
	index = slices.DeleteFunc(index, func(entry gitsafe.IndexEntry) bool { return slices.Contains(paths, entry.Name) })
	return lock.Commit(gitsafe.EncodeIndex(append(index, unmerged...)))
}

// usersUnmergedPaths lists those of the user's index that no sync has put there.
func (s *snapshot) usersUnmergedPaths() []string {
	return unmergedPaths(slices.DeleteFunc(slices.Clone(s.hostIndex()), func(entry gitsafe.IndexEntry) bool {
		return isOfSync(entry, s.tx.task.record.Conflicts)
	}))
}

func isOfSync(entry gitsafe.IndexEntry, conflicts []record.Conflict) bool {
	return entry.Stage > 0 && slices.ContainsFunc(conflicts, func(c record.Conflict) bool {
		return c.Path == entry.Name && entry.Stage <= len(history.Versions{}) && c.Versions[entry.Stage-1].Hash == entry.Hash
	})
}

// acceptAdded takes the conflicts without markers for resolved that the user has ended with git add, rm or mergetool.
func (s *snapshot) acceptAdded() {
	r := &s.tx.Record
	if len(r.Conflicts) == 0 {
		return
	}
	stillUnmerged := unmergedPaths(s.hostIndex())
	for _, entry := range gitsafe.PrivateResolved(s.tx.task.linked.GitDir) {
		if isOfSync(entry, r.Conflicts) && !slices.Contains(stillUnmerged, entry.Name) {
			r.AcceptConflicts(entry.Name)
		}
	}
}
