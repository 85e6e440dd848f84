package workspace

import (
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/message"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// checkForRevert gives a Merged task its work back if, since its last landing, a commit of a branch has reverted any of its landings.
func (f *follower) checkForRevert(ref string, tip gitsafe.Hash) (stands bool, err error) {
	r := &f.record
	last := r.Landed
	if r.State != record.Merged || tip == last.Commit {
		return true, nil
	}
	later, err := history.Only(f.objects, tip, last.Commit)
	if err != nil {
		return false, err
	}
	reverts, err := f.store.index.Reverts(f.objects, later)
	if err != nil || len(reverts) == 0 {
		return true, err
	}
	found, err := f.findOldestReverted(reverts)
	if err != nil || found.landings == 0 {
		return true, err
	}

	head, err := f.renew(found.origins, found.own, last.Commit)
	if err != nil {
		return false, err
	}
	reason := fmt.Sprintf("%s has reverted it, in %.12s", history.ShortName(ref), found.revert)
	// Once a sync has brought the landing in, it is no longer the task's own work.
	wasSynced, err := history.Contains(f.objects, head, found.commit)
	if err != nil {
		return false, err
	}
	if wasSynced {
		reason += fmt.Sprintf("; since the task was synced, only `git revert %.12s` brings that back", found.revert)
	}
	r.Origins = found.origins
	r.Reject(reason)
	for range found.landings - 1 {
		r.Unland(reason)
	}
	r.Head = head
	r.Proposals = nil
	if ref == r.Target {
		r.Searched = found.revert
	}
	return false, f.followStart()
}

// A reversal is a revert, and what a task has to land again because of it.
type reversal struct {
	// commit is that of the reverted landing.
	revert, commit gitsafe.Hash
	// landings counts the reverted one and those after it, and own are the task's commits since the one before.
	landings int
	own      []gitsafe.Hash
	origins  *history.Origins
}

// findOldestReverted returns the zero reversal if none of some reverts is about the task.
func (f *follower) findOldestReverted(reverts []gitsafe.Hash) (oldest reversal, err error) {
	before := f.record.Clone()
	var ownOfLater []gitsafe.Hash
	for count := 1; !before.Landed.Commit.IsZero(); count++ {
		landed := before.Landed
		before.Unland("")
		origins, err := OriginsOf(f.store.Repo, f.objects, before)
		if err != nil {
			return oldest, err
		}
		notLandedBefore, err := history.Only(f.objects, f.record.Head, before.Landed.Head, before.Start)
		if err != nil {
			return oldest, err
		}
		own := history.Among(notLandedBefore, origins.Own)
		made := append(history.Except(own, ownOfLater), landed.Commit)
		ownOfLater = own
		if f.objects.Has(landed.From) && f.objects.Has(landed.Commit) {
			made, err = history.Only(f.objects, landed.Commit, landed.From)
			if err != nil {
				return oldest, err
			}
		}
		revert, err := f.store.index.FindRevert(f.objects, reverts, made)
		if err != nil {
			return oldest, err
		}
		if !revert.IsZero() {
			oldest = reversal{revert: revert, commit: landed.Commit, landings: count, own: own, origins: origins}
		}
	}
	return oldest, nil
}

// renew copies those of the task's own commits that a landing has brought. Git takes them for merged, and would never bring their changes again.
func (f *follower) renew(origins *history.Origins, own []gitsafe.Hash, landing gitsafe.Hash) (gitsafe.Hash, error) {
	r := f.record
	notBrought, err := history.Only(f.objects, r.Head, landing)
	if err != nil {
		return r.Head, err
	}
	rewrite := history.Rewrite{
		Commits: own,
		Renewed: history.Except(own, notBrought),
		Folded:  origins.Marked,
		Edit:    func(text string) string { return message.With(text, landsAgain(landing)) },
	}
	head, err := rewrite.Apply(f.objects, r.Head)
	if err != nil {
		return r.Head, err
	}
	copies, err := history.Only(f.objects, head, r.Head)
	origins.AddOwn(copies...)
	return head, err
}

// landsAgain names the landing that a commit repeats.
func landsAgain(landing gitsafe.Hash) message.Trailer {
	return message.Trailer{Key: "Taskr-Lands-Again", Value: landing.String()}
}
