package workspace

import (
	"fmt"
	"os"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// rebuildRecord takes the task's branch for its work, and the branch that is checked out here for its target.
func (s *Store) rebuildRecord(name string) (record.Record, error) {
	tip, err := s.Repo.Ref(statedir.Branch(name))
	if err != nil {
		return record.Record{}, err
	}
	r, err := s.recordAt(name, tip)
	if err != nil {
		return r, err
	}
	dir := s.Dir.Task(name)
	if !statedir.Exists(dir.Work()) {
		r.LoseWorktree(r.Head)
		// Git may know the worktree by its path in another TASKR_HOME.
		if s.linkedWorktree(name) != dir.Work() {
			if err := s.TaskRepo(name).Unlink(); err != nil {
				return r, err
			}
		}
	}
	return r, writeNewRecord(r, dir)
}

func writeNewRecord(r record.Record, dir statedir.Task) error {
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return fmt.Errorf("make the directory of %s: %w", r.Name, err)
	}
	return r.Write(dir)
}

// recordAt makes the record of a task whose work is a commit. With the zero commit it has none yet.
func (s *Store) recordAt(name string, work gitsafe.Hash) (record.Record, error) {
	r := record.New(name, s.Repo, s.Settings.User.Isolation(), time.Now())
	objects, err := s.Repo.OpenStore("")
	if err != nil {
		return r, err
	}
	defer objects.Close()
	head, err := s.Repo.Ref("HEAD")
	if err != nil {
		return r, err
	}
	r.Head = work
	if work.IsZero() {
		r.Head, err = objects.Resolve("HEAD") // which has words for a repository with no commit
		if err != nil {
			return r, err
		}
	}
	r.Origins = nil // to be worked out as for an old record
	r.Tree, err = history.TreeOf(objects, r.Head)
	if err != nil {
		return r, err
	}
	r.Start, err = history.ForkPoint(objects, r.Head, head)
	if err != nil {
		return r, err
	}
	r.StartTree, err = history.TreeOf(objects, r.Start)
	return r, err
}

// beginAtHead gives a task whose history is lost a new start. Its next snapshot commits its files on top of that.
func (s *Store) beginAtHead(old record.Record) (record.Record, error) {
	r, err := s.recordAt(old.Name, gitsafe.Hash{})
	if err != nil {
		return r, err
	}
	r.Created = old.Created
	r.Agent = old.Agent
	r.Command = old.Command
	r.Prompt = old.Prompt
	r.FollowUps = old.FollowUps
	r.Copied = old.Copied
	r.CopiedBlobs = old.CopiedBlobs

	// All of these name objects that are gone.
	dir := s.Dir.Task(r.Name)
	if err := removeEach(string(dir.Gates()), dir.Sandbox().StatCache(), dir.Sandbox().GitDir()); err != nil {
		return r, err
	}
	const warning = "the commits that it built on are gone; its files are kept on top of %.12s, so look in its diff for what they would undo"
	s.Events.For(r.Name).Notice(fmt.Sprintf(warning, r.Head))
	return r, r.Write(dir)
}
