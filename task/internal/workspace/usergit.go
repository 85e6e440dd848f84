package workspace

import (
	"fmt"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// userBusyError refuses to commit the worktree's files, because they are not the
// task's work: the user's own git is in the middle of something else there.
type userBusyError struct {
	refusal error
	// tree has the files, which can still be gated.
	tree gitsafe.Hash
}

func (e *userBusyError) Error() string { return e.refusal.Error() }
func (e *userBusyError) Unwrap() error { return e.refusal }

// followDetachedHead builds on the user's commits if they have detached HEAD in
// the task's directory and gone on from the branch's tip.
func (s *snapshot) followDetachedHead() error {
	t := s.tx.task
	if t.linked.Branch() != "" {
		return nil
	}
	head, err := t.linked.Ref("HEAD")
	if err != nil {
		return err
	}
	goesOn, err := history.Contains(t.objects, head, s.tip)
	if err != nil || !goesOn {
		return err
	}
	s.detachedHead = head
	if head == s.tip {
		return nil
	}
	others := s.next.Parents
	s.next.Parents = []gitsafe.Hash{head}
	for _, parent := range others {
		if err := s.addParent(parent); err != nil {
			return err
		}
	}
	s.next.Tree, err = s.tx.treeOf(head)
	return err
}

// checkUsersGit returns a userBusyError if the files that were read are not the task's work.
func (s *snapshot) checkUsersGit() error {
	t := s.tx.task
	refuse := func(what, hint string) error {
		return &userBusyError{refusal: problem.Refusal(what+" in the directory of task "+t.name, hint), tree: s.next.Tree}
	}
	own := history.ShortName(s.tx.Record.Branch())
	switch operation := t.linked.Busy(); operation {
	case "":
	case "bisect":
		// Older git refuses a plain reset here: it takes this worktree for another one that has the branch.
		return refuse("a git bisect is under way", "run `git bisect reset HEAD && git switch "+own+"` there")
	default:
		return refuse("a git "+operation+" is under way", "finish or abort it there")
	}
	if s.next.Tree == s.last.Tree {
		return nil
	}
	if paths := s.usersUnmergedPaths(); len(paths) > 0 {
		return refuse("git has left "+gitsafe.JoinPaths(paths)+" unmerged", "resolve the conflicts and `git add` the files there")
	}
	checkedOut := history.ShortName(t.linked.Branch())
	if checkedOut == own {
		return nil
	}
	if checkedOut != "" {
		return refuse("the branch "+checkedOut+" is checked out", "run `git switch "+own+"` there")
	}
	isWork, err := s.detachedHeadIsWork()
	if err != nil || isWork {
		return err
	}
	return refuse("another commit is checked out", "run `git switch "+own+"` there, and merge any commits that you made")
}

// detachedHeadIsWork reports whether the user has committed or edited on top of the branch's tip.
func (s *snapshot) detachedHeadIsWork() (bool, error) {
	t := s.tx.task
	if s.detachedHead.IsZero() {
		return false, nil
	}
	headTree, err := s.tx.treeOf(s.detachedHead)
	if err != nil || headTree != s.next.Tree {
		return true, err
	}
	target, err := t.origin.Ref(s.tx.Record.Target)
	if err != nil {
		return false, err
	}
	commits, err := history.Only(t.objects, s.detachedHead, s.tip, target)
	return len(commits) > 0, err
}

// readHostIndex takes a damaged index for an empty one, so that it cannot keep the files from being saved.
func (t *Task) readHostIndex() []gitsafe.IndexEntry {
	index, err := t.objects.ReadIndex(t.linked.IndexPath(false))
	if err != nil {
		return nil
	}
	return index
}

// showToUsersGit makes the user's git in the task's directory see a new snapshot as committed.
func (s *snapshot) showToUsersGit() error {
	t := s.tx.task
	branch := s.tx.Record.Branch()
	if !s.detachedHead.IsZero() {
		t.report.Notice("the work on the detached HEAD in its directory is on the task's branch now, and so is HEAD")
		if err := t.linked.Attach(branch); err != nil {
			return err
		}
	}
	// The index belongs to whatever the user has checked out there.
	if t.linked.Branch() != branch || s.lacksFiles {
		return nil
	}
	conflicts, err := s.tx.unresolved(s.next.Tree)
	if err != nil {
		return err
	}
	return s.tx.writeIndex(conflicts)
}

// keepDetachedCommits gives a ref to what the user committed on a detached HEAD
// in the task's directory. Only its reflog has those, and that goes with the task.
func (tx *Tx) keepDetachedCommits() error {
	t := tx.task
	left := history.LeftDetached(t.linked.Reflog("HEAD"))
	if head, err := t.linked.Ref("HEAD"); err == nil && t.linked.Branch() == "" {
		left = append(left, head)
	}
	if len(left) == 0 {
		return nil
	}
	safe, err := tx.otherBranchTips()
	if err != nil {
		return err
	}
	safe = append(safe, tx.Record.Head)
	for _, tip := range left {
		if !t.objects.Has(tip) {
			continue
		}
		commits, err := history.Only(t.objects, tip, safe...)
		if err != nil {
			return err
		}
		if len(commits) == 0 {
			continue
		}
		ref, err := tx.keep(tip)
		if err != nil {
			return err
		}
		t.report.Notice("the commits that were left on a detached HEAD in its directory are in " + ref)
		safe = append(safe, tip)
	}
	return nil
}

// keep puts a commit under a new ref, and returns the ref's name.
func (tx *Tx) keep(commit gitsafe.Hash) (string, error) {
	t := tx.task
	now := time.Now()
	for t.origin.CheckFree(statedir.KeptRef(t.name, now)) != nil && time.Until(now) < time.Second {
		now = now.Add(time.Millisecond)
	}
	update := gitsafe.RefUpdate{
		Name:   statedir.KeptRef(t.name, now),
		To:     commit,
		Reason: "taskr: keep",
		Store:  t.objects,
		Known:  []gitsafe.Hash{tx.Record.Head},
	}
	if err := t.origin.UpdateRef(update); err != nil {
		return "", fmt.Errorf("keep commit %.12s: %w", commit, err)
	}
	return update.Name, nil
}
