package workspace

import (
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// This file is about git commands in a task that reach below its own commits.

// followRewrites does nothing while the agent runs, since its git may be half way.
func (s *snapshot) followRewrites() error {
	r := s.tx.Record
	gitHasCommitted := s.tip != r.Head || s.sandboxHead != r.SandboxHead || (s.followsRun() && s.round().HasCommits)
	if s.inUse || !s.unfinished.IsZero() || !gitHasCommitted || r.Origins == nil {
		return nil
	}
	targetTip, err := s.tx.task.origin.Ref(r.Target)
	if err != nil || targetTip.IsZero() {
		return err
	}
	if err := s.keepAmendedBase(targetTip); err != nil {
		return err
	}
	if err := s.announceLostBase(targetTip); err != nil {
		return err
	}
	return s.announceTakenBack(targetTip)
}

// keepAmendedBase merges a commit of the target or the parent back in, if the work has an amended copy of it.
// A merge would otherwise start from below that commit, and bring back whatever the amend has taken out.
//
// It goes only by the reflogs. Work that merely looks like a commit may never have had the rest of it, and would take that back.
func (s *snapshot) keepAmendedBase(targetTip gitsafe.Hash) error {
	t := s.tx.task
	r := s.tx.Record
	originals := history.Amendments(slices.Concat(gitsafe.PrivateReflog(t.sandboxGitDir()), t.origin.Reflog(r.Branch())))
	if len(originals) == 0 {
		return nil
	}
	commits, err := history.Only(t.objects, s.next.Parents[0], targetTip)
	if err != nil {
		return err
	}
	for _, commit := range commits {
		original, isAmended := originals[commit]
		if !isAmended {
			continue
		}
		isLost, err := s.isLostBase(original, targetTip)
		if err != nil {
			return err
		}
		if !isLost {
			continue
		}
		t.report.Notice(fmt.Sprintf("git has amended %.12s, which is not the task's own; that commit stays, and the task changes it", original))
		if err := s.mergeUnchanged(original); err != nil {
			return err
		}
	}
	return nil
}

// mergeUnchanged puts a merge of a commit below the next one. It changes no file, since git would drop that in a rebase.
func (s *snapshot) mergeUnchanged(commit gitsafe.Hash) error {
	work := s.next.Parents[0]
	tree, err := s.tx.treeOf(work)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("Merge %.12s, which %s has amended", commit, s.tx.Record.Name)
	s.next.Parents[0], err = s.tx.task.objects.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{work, commit}, Message: text})
	return err
}

// isLostBase reports whether the next commit lacks one that is the target's or the parent's. Any other is the task's to rewrite.
func (s *snapshot) isLostBase(commit, targetTip gitsafe.Hash) (bool, error) {
	objects := s.tx.task.objects
	r := s.tx.Record
	if slices.Contains(r.Origins.Own, commit) {
		return false, nil
	}
	for _, parent := range s.next.Parents {
		if hasIt, err := history.Contains(objects, parent, commit); err != nil || hasIt {
			return false, err
		}
	}
	isTargets, err := history.Contains(objects, targetTip, commit)
	if err != nil || isTargets {
		return isTargets, err
	}
	return history.Contains(objects, r.After.Base, commit)
}

// announceLostBase is for a reset or a rebase to below the base, of which nothing tells whether it has kept the files.
func (s *snapshot) announceLostBase(targetTip gitsafe.Hash) error {
	r := &s.tx.Record
	isLost, err := s.isLostBase(r.Start, targetTip)
	if err != nil || !isLost {
		return err
	}
	const warning = "git has moved it off its base, %.12s; a landing keeps what that commit has, also where the task has taken it out"
	s.tx.task.report.Notice(fmt.Sprintf(warning, r.Start))
	r.Searched = r.Start // which may be like the work, and is no landing of it
	return nil
}

// announceTakenBack names the files that the work has as they were before some commits of the target, which it has just taken in.
func (s *snapshot) announceTakenBack(targetTip gitsafe.Hash) error {
	t := s.tx.task
	r := s.tx.Record
	// From the target's side, since git may have pruned the old head's history.
	oldBase, err := history.ForkPoint(t.objects, targetTip, r.Head)
	if err != nil {
		return err
	}
	newBase, err := history.ForkPoint(t.objects, s.next.Parents[0], targetTip)
	if err != nil {
		return err
	}
	hasAdvanced, err := history.Contains(t.objects, newBase, oldBase)
	if err != nil || !hasAdvanced {
		return err
	}
	if isTargets, err := history.Contains(t.objects, targetTip, newBase); err != nil || !isTargets {
		return err
	}
	gained, err := history.Changes(t.objects, oldBase, newBase)
	if err != nil {
		return err
	}
	var paths []string
	for _, change := range gained {
		found, err := t.objects.Lookup(s.next.Tree, change.Path)
		if err != nil {
			return err
		}
		if found.Hash == change.From.Hash && found.Mode == change.From.Mode {
			paths = append(paths, change.Path)
		}
	}
	if len(paths) > 0 {
		const warning = "it now takes back what %s has changed in %s, as after `git reset --soft %[1]s`; read its diff before it lands"
		t.report.Notice(fmt.Sprintf(warning, history.ShortName(r.Target), gitsafe.JoinPaths(paths)))
	}
	return nil
}
