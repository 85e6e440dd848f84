package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// FollowMove takes over the state that the repository had at another path, if it
// has been moved or renamed, and makes that the store's Dir. A copy of a
// repository takes nothing from the original, and neither does a clone at its old path.
func (s *Store) FollowMove(ctx context.Context) error {
	if s.formerState() == "" && !s.isPredecessorsState() {
		return nil
	}
	home := s.Settings.User.Home()
	held, err := home.MoveLock().Wait(ctx, s.Events.Notice)
	if err != nil {
		return err
	}
	defer held.Release()
	s.Dir = home.Repo(s.Repo.CommonDir) // whoever had the lock may have done it
	if s.isPredecessorsState() {
		if err := s.Dir.Disown(); err != nil {
			return fmt.Errorf("set aside the tasks of the repository that was at this path before: %w", err)
		}
		s.Dir = home.Repo(s.Repo.CommonDir)
	}
	former := s.formerState()
	if former == "" {
		return nil
	}
	s.Dir = former
	// Assign comes last, so that a kill leaves all of this to be done again.
	err = s.relocateAll(ctx)
	if err == nil {
		err = home.Assign(former, s.Repo.CommonDir, worktree.RemoveAll)
	}
	if err != nil {
		return fmt.Errorf("bring the tasks along to the repository's new path: %w", err)
	}
	return nil
}

// formerState returns the state that holds this repository's tasks, if that is not the store's own.
func (s *Store) formerState() statedir.Repo {
	if !statedir.Exists(linksDir(s.Repo.CommonDir)) || len(taskDirs(s.Dir)) > 0 {
		return ""
	}
	return s.otherStateWithOurTasks()
}

func (s *Store) otherStateWithOurTasks() statedir.Repo {
	removedRefs, err := s.Repo.Refs(statedir.RemovedRefs)
	worktrees := s.linkedWorktrees()
	if err != nil || len(removedRefs)+len(worktrees) == 0 {
		return ""
	}
	states, err := s.Settings.User.Home().Repos()
	if err != nil {
		return ""
	}
	for _, state := range states {
		for _, dir := range taskDirs(state) {
			_, isRemovedHere := removedRefs[statedir.Removal(dir.ID()).Ref()]
			isOurs := isRemovedHere || slices.Contains(worktrees, dir.Work())
			if isOurs && state != s.Dir && s.hasLeft(state, dir) {
				return state
			}
		}
	}
	return ""
}

// linksDir exists in every repository that has had a task.
func linksDir(commonDir string) string { return filepath.Join(commonDir, "taskr") }

// hasLeft reports whether a task's repository is no longer at the path in its record.
func (s *Store) hasLeft(state statedir.Repo, dir statedir.Task) bool {
	r, err := record.Read(dir)
	if err != nil {
		return false
	}
	former := commonDirOf(r.GitDir)
	isReplaced := s.Settings.User.Home().Repo(former) != state
	return former == s.Repo.CommonDir || isReplaced || statedir.IsGone(linksDir(former))
}

// commonDirOf goes by the path alone, since the git directory may be gone.
func commonDirOf(gitDir string) string {
	if parent := filepath.Dir(gitDir); filepath.Base(parent) == "worktrees" && filepath.Base(gitDir) != ".git" {
		return filepath.Dir(parent)
	}
	return gitDir
}

// taskDirs returns the directories of a repository's tasks, removed ones included. What cannot be listed has none.
func taskDirs(state statedir.Repo) []statedir.Task {
	var dirs []statedir.Task
	for _, parent := range []string{state.Tasks(), state.Removing(), state.Removed()} {
		paths, _ := statedir.Children(parent)
		for _, path := range paths {
			dirs = append(dirs, statedir.Task(path))
		}
	}
	return dirs
}

// linkedWorktrees returns the tasks' worktrees that git knows of.
func (s *Store) linkedWorktrees() []string {
	var paths []string
	for _, name := range s.branchedTasks() {
		if path := s.linkedWorktree(name); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// linkedWorktree returns where git believes a task's worktree to be, or "" if it knows of none.
func (s *Store) linkedWorktree(name string) string {
	text, err := os.ReadFile(filepath.Join(s.TaskRepo(name).GitDir, "gitdir"))
	if err != nil {
		return ""
	}
	return filepath.Dir(strings.TrimSuffix(string(text), "\n"))
}

// relocateAll replaces the repository's former path wherever the state holds it.
func (s *Store) relocateAll(ctx context.Context) error {
	var sandboxes []string
	for _, root := range s.Dir.GateDirRoots() {
		paths, err := statedir.Children(root)
		if err != nil {
			return err
		}
		sandboxes = append(sandboxes, paths...)
	}
	for _, dir := range taskDirs(s.Dir) {
		sandboxes = append(sandboxes, string(dir), string(dir.Gates()))
	}
	for _, path := range sandboxes {
		if err := forgetSubmoduleGitDirs(statedir.Sandbox(path)); err != nil {
			return err
		}
	}
	for _, dir := range taskDirs(s.Dir) {
		r, err := record.Read(dir)
		if err != nil {
			continue // it is reported as damaged, and its new record has the new path
		}
		if err := s.relocate(ctx, dir, r); err != nil {
			return fmt.Errorf("task %s: %w", r.Name, err)
		}
	}
	return nil
}

// forgetSubmoduleGitDirs has the submodules' git directories, which borrow the repository's objects, written again.
func forgetSubmoduleGitDirs(places statedir.Sandbox) error {
	submodules, err := statedir.Children(places.Submodules())
	if err != nil {
		return err
	}
	for _, submodule := range submodules {
		if err := os.Remove(statedir.CommitMarker(submodule)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (s *Store) relocate(ctx context.Context, dir statedir.Task, r record.Record) error {
	r.GitDir = s.Repo.CommonDir + strings.TrimPrefix(r.GitDir, commonDirOf(r.GitDir))
	for _, checkout := range s.Repo.Checkouts() {
		if checkout.GitDir == r.GitDir {
			r.Checkout = checkout.Root
		}
	}
	if err := r.Write(dir); err != nil {
		return err
	}
	if err := s.lendObjects(dir, s.Dir.Task(r.Name)); err != nil {
		// Confined code may have broken that directory, which must not hold up the other tasks.
		s.Events.For(r.Name).Notice("git in its sandbox may not find the repository's objects: " + err.Error())
	}
	if dir != s.Dir.Task(r.Name) || !statedir.Exists(dir.Work()) {
		return nil
	}
	t, err := s.Open(ctx, r.Name)
	if err != nil {
		return err
	}
	defer t.Close()
	return t.transact(ctx, func(tx *Tx) error {
		if !t.isLinked() || t.inUse() {
			return nil // its next snapshot links it
		}
		return tx.restoreForHost()
	})
}

// lendObjects tells the sandbox git directory in dir where the objects are now.
// It may hold commits that have yet to be imported, so the rest of it stays.
func (s *Store) lendObjects(dir, whenInUse statedir.Task) error {
	objects, err := s.Repo.OpenStore("")
	if err != nil {
		return err
	}
	defer objects.Close()
	return gitsafe.LendToPrivate(dir.Sandbox().GitDir(), append(objects.Dirs(), whenInUse.Objects()))
}
