package workspace

import (
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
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

// checkUsersGit returns a userBusyError if the files that were read are not the task's work.
func (s *snapshot) checkUsersGit() error {
	t := s.tx.task
	refuse := func(what, hint string) error {
		return &userBusyError{refusal: problem.Refusal(what+" in the directory of task "+t.name, hint), tree: s.next.Tree}
	}
	if operation := t.linked.Busy(); operation != "" {
		return refuse("a git "+operation+" is under way", "finish or abort it there")
	}
	own := s.tx.Record.Branch()
	checkedOut := t.linked.Branch()
	if checkedOut == own || s.next.Tree == s.last.Tree {
		return nil
	}
	switchBack := "run `git switch " + history.ShortName(own) + "` there"
	if checkedOut != "" {
		return refuse("the branch "+history.ShortName(checkedOut)+" is checked out", switchBack)
	}
	looking, err := s.isOnlyLooking()
	if err != nil || !looking {
		return err
	}
	return refuse("another commit is checked out", switchBack)
}

// isOnlyLooking reports whether the user has neither committed nor edited on their detached HEAD.
func (s *snapshot) isOnlyLooking() (bool, error) {
	t := s.tx.task
	head, err := t.linked.Ref("HEAD")
	if err != nil {
		return false, err
	}
	headTree, err := s.tx.treeOf(head)
	if err != nil || headTree != s.next.Tree {
		return false, err
	}
	target, err := t.origin.Ref(s.tx.Record.Target)
	if err != nil {
		return false, err
	}
	commits, err := history.Only(t.objects, head, s.tip, target)
	return len(commits) == 0, err
}
