package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// A predecessor is a repository that was at this one's path before. Nothing
// tells whether it was moved or deleted, so its tasks wait for it until the
// user asks for one by name.

const (
	ofPredecessor   = "the repository that was at this path before"
	predecessorHint = "if that was moved, run taskr there; if it was deleted, `taskr restore NAME` takes a task over"
)

// isPredecessorsState reports whether the store's Dir has tasks, and all are another repository's.
func (s *Store) isPredecessorsState() bool {
	dirs := taskDirs(s.Dir)
	// A task that is being started gets its link before it counts as established, so this order has no race.
	if !slices.ContainsFunc(dirs, s.isEstablished) || slices.ContainsFunc(dirs, s.isKnownToGit) {
		return false
	}
	neverHadATask := statedir.IsGone(filepath.Join(linksDir(s.Repo.CommonDir), "config"))
	return neverHadATask || s.otherStateWithOurTasks() != ""
}

// isEstablished reports whether a task must have left a link or a ref in its repository.
func (s *Store) isEstablished(dir statedir.Task) bool {
	if filepath.Dir(string(dir)) == s.Dir.Removed() {
		return true
	}
	r, err := record.Read(dir)
	return err == nil && r.Pending.IsZero() && statedir.Exists(filepath.Join(dir.Work(), ".git"))
}

// isKnownToGit does not go by the task's branch, which a clone may have too.
func (s *Store) isKnownToGit(dir statedir.Task) bool {
	if filepath.Dir(string(dir)) != s.Dir.Tasks() {
		tip, err := s.Repo.Ref(statedir.Removal(dir.ID()).Ref())
		return err != nil || !tip.IsZero()
	}
	r, err := record.Read(dir)
	return err == nil && s.linkedWorktree(r.Name) == dir.Work()
}

// predecessors returns a store for the state of each, the latest first.
func (s *Store) predecessors() []*Store {
	var all []*Store
	for _, state := range slices.Backward(s.Settings.User.Home().Disowned(s.Repo.CommonDir)) {
		predecessor := Store{Repo: s.Repo, Settings: s.Settings, Git: s.Git, Events: s.Events}
		predecessor.Dir = state
		all = append(all, &predecessor)
	}
	return all
}

// predecessorWith returns the one that has a task, or nil.
func (s *Store) predecessorWith(name string) *Store {
	for _, predecessor := range s.predecessors() {
		if predecessor.Dir != s.Dir && predecessor.Has(name) {
			return predecessor
		}
	}
	return nil
}

func predecessorsTaskError(name string) error {
	return problem.Usage("task "+name+" belongs to "+ofPredecessor, predecessorHint)
}

// mentionPredecessors names the tasks that are waiting for their repository.
func (s *Store) mentionPredecessors() {
	for _, predecessor := range s.predecessors() {
		records, err := predecessor.Records()
		if err != nil || len(records) == 0 {
			continue
		}
		var names []string
		for _, r := range records {
			names = append(names, r.Name)
		}
		s.Events.Notice(fmt.Sprintf("%s has left the tasks %q in %s; %s", ofPredecessor, names, predecessor.Dir, predecessorHint))
	}
}

// takeOver moves a predecessor's task here, and gives it a branch and a link.
func (s *Store) takeOver(ctx context.Context, predecessor *Store, name string) (record.Record, error) {
	if err := s.moveHere(predecessor, name); err != nil {
		return record.Record{}, err
	}
	return s.restoreFromBranch(ctx, name)
}

func (s *Store) moveHere(predecessor *Store, name string) error {
	runLock, err := s.lockRun(name)
	if err != nil {
		return err
	}
	defer runLock.Release()
	if s.Has(name) {
		return problem.Refusal("task "+name+" exists", "merge and remove it first")
	}
	task, err := predecessor.Seize(name)
	if err != nil {
		return err
	}
	defer task.Close()
	from := task.dir
	to := s.Dir.Task(name)

	// What setup installed, and the git directories, hold the old paths.
	r := task.record
	r.SetupKey = ""
	if err := r.Write(from); err != nil {
		return err
	}
	if err := forgetSubmoduleGitDirs(from.Sandbox()); err != nil {
		return err
	}
	if err := s.lendObjects(from, to); err != nil {
		task.report.Notice("git in its sandbox may not find the repository's objects: " + err.Error())
	}
	if err := removeEach(string(from.Gates()), string(to)); err != nil {
		return err
	}
	return statedir.Move(from, to)
}
