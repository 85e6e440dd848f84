// Package workspace keeps tasks on disk. A task is a record, a branch, a
// worktree, and two git directories for that worktree: the host's, through which
// the user's git sees it, and the sandbox's, which confined code may write.
//
// What a caller may do follows from the lock that it holds:
//
//	[Store.Read]   no lock             look at the record
//	[Store.Open]   a [Task], shared    snapshot it, gate it, run a command in it
//	[Store.Claim]  an [Owned] task     also run the agent, sync or land it; one at a time
//	[Store.Seize]  an [Exclusive] one  remove or trim it; nobody else has it open
//
// The record changes only in a [Tx]. Data is written before whatever refers to
// it, and each snapshot first repairs what a killed taskr left undone.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// Store is the tasks of one repository. It is safe for concurrent use, also beside other processes.
type Store struct {
	// Repo is the view from the checkout that taskr was run in.
	Repo     *gitsafe.Repo
	Dir      statedir.Repo
	Settings *config.Loader
	Git      *sandboxgit.Git
	Events   event.Sink

	index               history.Index
	hasLookedAtCheckout atomic.Bool
}

const startedElsewhere = "started in another copy of the repository, or with another TASKR_HOME"

// Has reports whether there is a task with a name, even a damaged one.
func (s *Store) Has(name string) bool { return holdsTask(s.Dir.Task(name)) }

// holdsTask tells a task's directory from the empty remains of one.
func holdsTask(dir statedir.Task) bool {
	return statedir.Exists(dir.Record()) || statedir.Exists(dir.Work())
}

// Read returns a task's record as it was last saved.
func (s *Store) Read(name string) (record.Record, error) {
	dir := s.Dir.Task(name)
	r, err := record.Read(dir)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case missing && statedir.Exists(dir.Work()):
		const remedy = "`taskr rm` keeps the task's branch and files"
		return r, fmt.Errorf("the record of task %s %w: it is missing; %s", name, record.ErrDamaged, remedy)
	case missing && s.IsQueued(name):
		hint := fmt.Sprintf("wait with `taskr wait %s`, or take it out with `taskr stop %[1]s`", name)
		return r, problem.Refusal("task "+name+" is still queued in its batch", hint)
	case missing && s.hasLostState(name):
		const remedy = "`taskr restore` brings it back from its branch, and `taskr rm` frees its name"
		return r, fmt.Errorf("task %s %w: its directory has been deleted; %s", name, record.ErrDamaged, remedy)
	case missing && s.isFromElsewhere(name):
		hint := "go back to that, or land its last snapshot with `taskr merge " + history.ShortName(statedir.Branch(name)) + "`"
		return r, problem.Usage("task "+name+" was "+startedElsewhere, hint)
	case missing && s.predecessorWith(name) != nil:
		return r, predecessorsTaskError(name)
	case missing && s.Has(name+"-1") && !s.hasBranch(name):
		return r, problem.Usage(fmt.Sprintf("no task is named %q", name), "name "+name+"-1 and the others one by one; `taskr list` shows them")
	case missing && s.hasBranch(name):
		return r, problem.Usage(fmt.Sprintf("no task is named %q, though its branch is left", name), leftBranchHint(name))
	case missing, err == nil && r.Name != name:
		return r, problem.Usage(fmt.Sprintf("no task is named %q", name), "`taskr list` shows the tasks")
	}
	return r, err
}

// isFromElsewhere reports whether git knows a worktree of the task that lies in other state than this.
func (s *Store) isFromElsewhere(name string) bool {
	path := s.linkedWorktree(name)
	return path != "" && path != s.Dir.Task(name).Work() && !statedir.IsGone(path)
}

// hasLostState reports whether a task is left only in git: as a branch, and a worktree that is gone.
func (s *Store) hasLostState(name string) bool {
	path := s.linkedWorktree(name)
	if path == "" || !statedir.IsGone(path) || s.Has(name) {
		return false
	}
	// That is also how it looks for a moment during its removal.
	removing, err := statedir.Children(s.Dir.Removing())
	isOfTask := func(path string) bool { return statedir.Removal(filepath.Base(path)).IsOf(name) }
	if err != nil || slices.ContainsFunc(removing, isOfTask) {
		return false
	}
	return s.hasBranch(name)
}

func (s *Store) hasBranch(name string) bool {
	tip, err := s.Repo.Ref(statedir.Branch(name))
	return err == nil && !tip.IsZero()
}

// leftBranchHint is for a task's branch that has no task.
func leftBranchHint(name string) string {
	return fmt.Sprintf("`taskr merge %s` lands it, and `git branch -D %[1]s` frees the name", history.ShortName(statedir.Branch(name)))
}

// checkHistory fails if a task builds on commits that the repository no longer
// has, as after a new clone at the same path. Its branch is then gone too.
func (s *Store) checkHistory(r record.Record) error {
	tip, err := s.Repo.Ref(r.Branch())
	if err != nil || !tip.IsZero() {
		return nil // whoever needs the branch reports what is wrong with it
	}
	objects, err := s.Repo.OpenStore("", s.Dir.Task(r.Name).Objects())
	if err != nil {
		return err
	}
	defer objects.Close()
	head, err := s.Repo.Ref("HEAD")
	if err != nil {
		return nil
	}
	if _, err := objects.Between(r.Head, head); err == nil {
		return nil
	}
	const remedy = "fetch them, or run `taskr rm` and then `taskr restore`, which puts its files on top of HEAD"
	return fmt.Errorf("task %s %w: the repository lacks commits that it builds on; %s", r.Name, record.ErrDamaged, remedy)
}

// TaskRepo returns the view that the user's git has in a task's directory.
func (s *Store) TaskRepo(name string) *gitsafe.Repo {
	dir := s.Dir.Task(name)
	return s.Repo.Linked(dir.ID(), dir.Work())
}

// Origin returns the view from the checkout that a task was started in, whose
// settings count for it. If that is gone, it is the checkout that taskr was run in.
func (s *Store) Origin(r record.Record) *gitsafe.Repo {
	if r.GitDir == s.Repo.GitDir || !statedir.Exists(filepath.Join(r.GitDir, "HEAD")) {
		return s.Repo
	}
	if r.Checkout != "" && !statedir.Exists(r.Checkout) {
		return s.Repo
	}
	return s.Repo.At(gitsafe.Checkout{Root: r.Checkout, GitDir: r.GitDir})
}

// Open opens a task beside whoever else uses it. It waits for a removal or a collection.
func (s *Store) Open(ctx context.Context, name string) (*Task, error) {
	held, err := s.Dir.OpenLock(name).Share(ctx, s.Events.For(name).Notice)
	if err != nil {
		return nil, err
	}
	r, err := s.Read(name)
	if err != nil {
		held.Release()
		return nil, err
	}
	return s.newTask(r, held)
}
