package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
)

func (t *Task) sandboxGitDir() string { return t.dir.Sandbox().GitDir() }

// followAgent builds the next commit on those that were made inside the sandbox.
func (s *snapshot) followAgent(ctx context.Context) error {
	t := s.tx.task
	r := s.tx.Record
	if !s.wasInSandbox || r.SandboxHead.IsZero() || gitsafe.PrivateAt(t.sandboxGitDir(), r.Branch(), r.SandboxHead) {
		return nil
	}
	head, err := s.agentHead(ctx)
	if err != nil || head.IsZero() || head == r.SandboxHead {
		return err
	}
	s.sandboxHead = head
	if err := s.buildOn(head); err != nil {
		return err
	}
	s.next.Tree, err = s.tx.treeOf(head)
	return err
}

// buildOn makes a commit of the agent's a parent of the next one.
func (s *snapshot) buildOn(commit gitsafe.Hash) error {
	r := s.tx.Record
	hasTip, err := history.Contains(s.tx.task.objects, commit, s.tip)
	if err != nil {
		return err
	}
	switch {
	// If nobody else has committed meanwhile, the agent may also have rewritten its history.
	case hasTip, s.tip == r.SandboxHead:
		s.next = gitsafe.Commit{Parents: []gitsafe.Hash{commit}, Message: s.message()}
	// The tip is only a draft on top of what the agent had before.
	case s.next.Parents[0] == r.SandboxHead:
		s.next.Parents[0] = commit
		s.next.Message = s.message()
	default:
		return s.addParent(commit)
	}
	return nil
}

// agentHead returns the sandbox's HEAD, also if the agent has gone on from the
// task's branch on another one, or detached. If HEAD lacks commits of the branch,
// the work is unfinished, and it returns the branch's tip. So it does in the
// middle of the agent's work, when HEAD may be anywhere.
func (s *snapshot) agentHead(ctx context.Context) (gitsafe.Hash, error) {
	t := s.tx.task
	branch := s.tx.Record.Branch()
	if gitsafe.PrivateOn(t.sandboxGitDir(), branch) {
		return s.importCommits(ctx, "HEAD")
	}
	branchTip, err := s.importCommits(ctx, branch)
	if err != nil || s.inUse || !s.unfinished.IsZero() {
		return branchTip, err
	}
	head, err := s.importCommits(ctx, "HEAD")
	if err != nil || head.IsZero() {
		return branchTip, err
	}
	if !t.objects.Has(branchTip) { // the user has rewritten the branch, and git has pruned that
		return head, nil
	}
	lacking, err := history.Only(t.objects, branchTip, head)
	if err != nil || len(lacking) == 0 {
		return head, err
	}
	s.unfinished = record.AwayFromBranch(history.ShortName(branch), head)
	return branchTip, nil
}

// importCommits brings a ref of the sandbox's git directory into the task's store.
// If the agent has broken that directory, the hash is zero: the files are still there to be taken.
func (s *snapshot) importCommits(ctx context.Context, ref string) (gitsafe.Hash, error) {
	t := s.tx.task
	r := s.tx.Record
	commit, err := t.store.Git.Import(ctx, t.objects, t.sandboxGitDir(), ref, r.SandboxHead, r.Start)
	if err == nil && commit != r.SandboxHead {
		err = s.checkCommits(commit)
	}
	// These are not the agent's doing, and the next snapshot may well get the commits.
	passing := ctx.Err() != nil || problem.Is[*confine.SetupError](err) || errors.Is(err, unix.ENOSPC)
	if err == nil || passing {
		return commit, err
	}
	t.report.Notice("the agent's commits are left out, and its files are taken as they are: " + err.Error())
	return gitsafe.Hash{}, nil
}

// checkCommits refuses commits of files that git in the sandbox stored without
// their filter, and of those that are to stay out of the history.
func (s *snapshot) checkCommits(head gitsafe.Hash) error {
	r := s.tx.Record
	commits, err := history.Only(s.tx.task.objects, head, r.SandboxHead, r.Start, r.SandboxTarget)
	if err != nil {
		return err
	}
	if err := s.tx.worktree().CheckFilters(commits); err != nil {
		return err
	}
	return s.tx.worktree().CheckWithheld(commits)
}

// withoutUntracked takes the files out of a tree that the agent has removed from its index,
// which was written from base. As with `git add -A`, those that are not ignored come back.
func (s *snapshot) withoutUntracked(tree, base gitsafe.Hash) (gitsafe.Hash, error) {
	objects := s.tx.task.objects
	isSparse := func(entry gitsafe.IndexEntry) bool { return entry.Sparse }
	if base.IsZero() || len(s.sandboxIndex) == 0 || slices.ContainsFunc(s.sandboxIndex, isSparse) {
		return tree, nil
	}
	files, err := objects.Files(base)
	if err != nil {
		return tree, fmt.Errorf("look for files that the agent has untracked: %w", err)
	}
	byName := func(entry gitsafe.IndexEntry, name string) int { return strings.Compare(entry.Name, name) }
	var removed []gitsafe.Entry
	for _, file := range files {
		if _, inIndex := slices.BinarySearchFunc(s.sandboxIndex, file.Name, byName); inIndex || !file.Mode.IsFile() {
			continue
		}
		entry, err := objects.Lookup(tree, file.Name)
		if err != nil {
			return tree, err
		}
		if entry.Mode.IsFile() {
			removed = append(removed, gitsafe.Entry{Name: file.Name})
		}
	}
	if len(removed) == 0 {
		return tree, nil
	}
	return history.EditTree(objects, tree, removed)
}

// syncSandboxGit shows the branch's tip to git in the sandbox, unless that is in the middle of something.
func (tx *Tx) syncSandboxGit() error {
	t := tx.task
	r := &tx.Record
	if !r.Unfinished.IsZero() {
		return tx.warnOfUnseenCommits()
	}
	// The last snapshot failed, so that directory may have commits that are nowhere else.
	if t.wasInSandbox() {
		return nil
	}
	current, err := tx.sandboxGitIsCurrent()
	if err != nil || current {
		return err
	}
	refs, err := history.SandboxRefs(t.origin, r.Target)
	if err != nil {
		return err
	}
	if err := tx.worktree().WriteSandboxGit(gitsafe.Private{Head: r.Head, Branch: r.Branch(), Refs: refs}); err != nil {
		return fmt.Errorf("write the sandbox's git directory: %w", err)
	}
	r.SandboxHead = r.Head
	r.SandboxTarget = refs[r.Target]
	return tx.save()
}

func (tx *Tx) sandboxGitIsCurrent() (bool, error) {
	r := tx.Record
	gitDir := tx.task.sandboxGitDir()
	if r.SandboxHead != r.Head || !gitsafe.PrivateAt(gitDir, r.Branch(), r.Head) {
		return false, nil
	}
	target, err := tx.task.origin.Ref(r.Target)
	if err != nil {
		return false, err
	}
	return target.IsZero() || gitsafe.PrivateHas(gitDir, r.Target, target), nil
}

func (tx *Tx) warnOfUnseenCommits() error {
	r := tx.Record
	unseen, err := history.Only(tx.task.objects, r.Head, r.SandboxHead)
	if err != nil {
		return err
	}
	for _, commit := range unseen {
		if commit != r.Draft {
			const warning = "git in the sandbox was left with %s, and does not know your commits up to %.12s; an abort undoes their changes"
			tx.task.report.Notice(fmt.Sprintf(warning, r.Unfinished.Left, r.Head))
			break
		}
	}
	return nil
}

// hasSideWork reports whether git in the sandbox may have commits that are not on the task's branch.
func (tx *Tx) hasSideWork(ctx context.Context) bool {
	t := tx.task
	r := tx.Record
	if r.SandboxHead.IsZero() {
		return false
	}
	targetTip, err := t.origin.Ref(r.Target)
	if err != nil || !r.Unfinished.IsZero() {
		return true
	}
	found, err := t.store.Git.HasOtherWork(ctx, t.objects, t.sandboxGitDir(), r.Branch(), r.Head, r.SandboxTarget, targetTip)
	return found || err != nil // in doubt, it is kept
}
