package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// RequireFinished refuses a task whose files, as of the last snapshot, are only
// a step on the way: it has conflicts, or git in the sandbox is in the middle of something.
func RequireFinished(r record.Record) error {
	if !r.Unfinished.IsZero() {
		hint := fmt.Sprintf("hand it to the agent with `taskr resume %s`, or put it right with `taskr exec %[1]s -- %s`", r.Name, r.Unfinished.WayOut)
		return problem.Refusal("task "+r.Name+" was left with "+r.Unfinished.Left, hint)
	}
	if paths := r.ConflictPaths(); len(paths) > 0 {
		const hint = "hand them to the agent with `taskr resume %s`, or edit the files; " +
			"to keep one without markers as it is, `taskr sync --resolved %[1]s`"
		return problem.Refusal(r.Name+" has unresolved conflicts in "+gitsafe.JoinPaths(paths), fmt.Sprintf(hint, r.Name))
	}
	return nil
}

// requireFinishedSource refuses to build on a commit that is the unfinished snapshot of another task.
func (tx *Tx) requireFinishedSource(commit gitsafe.Hash) error {
	t := tx.task
	branches, err := t.origin.Refs(statedir.Branch(""))
	if err != nil {
		return fmt.Errorf("list the branches of tasks: %w", err)
	}
	for branch, tip := range branches {
		name, _ := statedir.TaskOfBranch(branch)
		if tip != commit || name == t.name {
			continue
		}
		other, err := t.store.Read(name)
		if err != nil || other.Head != commit {
			continue
		}
		madeIt := other.Origins != nil && slices.Contains(other.Origins.Own, commit)
		if err := RequireFinished(other); err != nil && madeIt {
			return err
		}
	}
	return nil
}

// inspectSandboxGit finds out whether git in the sandbox is in the middle of
// something. Where its HEAD is, [snapshot.agentHead] finds out.
func (s *snapshot) inspectSandboxGit(ctx context.Context) error {
	t := s.tx.task
	operation := record.UnfinishedOperation(gitsafe.PrivateBusy(t.sandboxGitDir()))
	if !s.followsRun() {
		s.unfinished = cmp.Or(operation, s.tx.Record.Unfinished)
		return nil
	}
	var err error
	s.sandboxIndex, err = t.store.Git.Index(ctx, t.objects, t.sandboxGitDir())
	if err != nil {
		return err
	}
	s.unfinished = operation
	if paths := unmergedPaths(s.sandboxIndex); len(paths) > 0 {
		s.unfinished = cmp.Or(operation, record.UnmergedPaths(paths))
	}
	if !s.unfinished.IsZero() {
		return nil
	}
	return s.inspectCopyOfTarget(ctx)
}

func (s *snapshot) inspectCopyOfTarget(ctx context.Context) error {
	t := s.tx.task
	r := s.tx.Record
	targetTip, err := t.origin.Ref(r.Target)
	if err != nil {
		return err
	}
	given := cmp.Or(r.SandboxTarget, targetTip)
	if given.IsZero() || gitsafe.PrivateHas(t.sandboxGitDir(), r.Target, given) {
		return nil
	}
	found, err := t.store.Git.HasCommitsOnlyOn(ctx, t.objects, t.sandboxGitDir(), r.Target, given, targetTip)
	if found {
		s.unfinished = record.CommitsOnTarget(history.ShortName(r.Target), history.ShortName(r.Branch()))
	}
	return err
}

func unmergedPaths(index []gitsafe.IndexEntry) []string {
	var paths []string
	for _, entry := range index {
		if entry.Stage != 0 {
			paths = append(paths, entry.Name)
		}
	}
	return slices.Compact(paths)
}
