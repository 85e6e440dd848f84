package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/protect"
)

// Snapshot commits the worktree's files to the task's branch, on top of the
// commits that the agent and the user have made.
func (t *Task) Snapshot(ctx context.Context) error {
	return t.transact(ctx, func(tx *Tx) error { return tx.snapshot(ctx) })
}

// Files is a task's worktree at one moment.
type Files struct {
	Tree gitsafe.Hash
	// Dirs are the directories that were read, for a watcher.
	Dirs []string
}

// CurrentFiles takes a snapshot. It returns the files even if they cannot be
// committed, because the user's own git is busy in the task's directory.
func (t *Task) CurrentFiles(ctx context.Context) (files Files, err error) {
	err = t.transact(ctx, func(tx *Tx) error {
		err := tx.snapshot(ctx)
		files = Files{Tree: tx.Record.Tree, Dirs: tx.worktree().Dirs()}
		if busy, ok := errors.AsType[*userBusyError](err); ok {
			files.Tree = busy.tree
			return nil
		}
		return err
	})
	return files, err
}

// Staged returns the tree that the user's git would commit in the task's directory.
func (t *Task) Staged(ctx context.Context) (tree gitsafe.Hash, err error) {
	err = t.transact(ctx, func(tx *Tx) error {
		tree, err = tx.worktree().Staged(tx.Record.Tree)
		return err
	})
	return tree, err
}

// snapshot repairs, commits and saves. If the commit fails, the record stays as it was.
func (tx *Tx) snapshot(ctx context.Context) error {
	t := tx.task
	s := snapshot{tx: tx, inUse: t.inUse(), wasInSandbox: t.wasInSandbox(), sandboxHead: tx.Record.SandboxHead}
	if !s.inUse {
		if err := tx.repair(); err != nil {
			return err
		}
	}
	head, draft, err := s.commitWorktree(ctx)
	if err != nil {
		return err
	}
	r := &tx.Record
	if head != r.Head || draft != r.Draft || s.sandboxHead != r.SandboxHead {
		r.Draft = draft
		r.SandboxHead = s.sandboxHead
		if err := tx.recordHead(head); err != nil {
			return err
		}
		if err := tx.save(); err != nil {
			return err
		}
	}
	if s.wasInSandbox && !s.inUse {
		return os.Remove(t.dir.SandboxMarker())
	}
	return nil
}

// snapshot is one commit in the making.
type snapshot struct {
	tx *Tx
	// inUse says that confined code is running, and wasInSandbox that it is or has been.
	inUse, wasInSandbox bool
	// tip is the branch's commit, and last is its content.
	tip  gitsafe.Hash
	last gitsafe.Commit
	// next is the commit to make. Until the files are read, its tree says which are tracked.
	next gitsafe.Commit
	// sandboxHead is where git in the sandbox has got to.
	sandboxHead gitsafe.Hash
}

// commitWorktree moves the branch, and returns its tip. Draft is that too if it is one, and else zero.
func (s *snapshot) commitWorktree(ctx context.Context) (head, draft gitsafe.Hash, err error) {
	tx := s.tx
	onBranch, err := tx.branchTip()
	if err != nil {
		return head, draft, err
	}
	s.tip = cmp.Or(onBranch, tx.Record.Head) // a branch that was deleted comes back
	if err := s.chooseParents(ctx); err != nil {
		return head, draft, err
	}
	if err := s.readFiles(); err != nil {
		return head, draft, err
	}
	head, err = s.write()
	if err != nil {
		return head, draft, fmt.Errorf("commit the files of %s: %w", tx.Record.Name, err)
	}
	isDraft, err := s.isDraft(head)
	if err != nil {
		return head, draft, err
	}
	if isDraft {
		draft = head
	}
	if head == onBranch {
		return head, draft, nil
	}
	if err := tx.moveBranch(onBranch, head, "snapshot"); err != nil {
		return head, draft, err
	}
	// The index of the user's git belongs to whatever they have checked out there.
	if tx.task.linked.Branch() != tx.Record.Branch() {
		return head, draft, nil
	}
	return head, draft, tx.worktree().WriteIndex()
}

// chooseParents makes next follow the tip, or replace it if that is a draft,
// and then takes in the commits that are not on the branch yet.
func (s *snapshot) chooseParents(ctx context.Context) error {
	t := s.tx.task
	var err error
	s.last, err = t.objects.Commit(s.tip)
	if err != nil {
		return fmt.Errorf("read the tip of %s: %w", history.ShortName(s.tx.Record.Branch()), err)
	}
	s.next = gitsafe.Commit{Tree: s.last.Tree, Parents: []gitsafe.Hash{s.tip}, Message: s.tx.Record.CommitMessage()}
	if s.tip == s.tx.Record.Draft {
		s.next = s.last
		s.next.Parents = slices.Clone(s.last.Parents)
	}
	if err := s.followAgent(ctx); err != nil {
		return err
	}
	if t.linked.Branch() != "" {
		return nil
	}
	// The user has detached HEAD there, and no other ref would keep their commits.
	detached, err := t.linked.Ref("HEAD")
	if err != nil {
		return err
	}
	return s.addParent(detached)
}

// addParent adds a parent to next, unless it has that commit in its history.
func (s *snapshot) addParent(parent gitsafe.Hash) error {
	missing, err := history.Only(s.tx.task.objects, parent, s.next.Parents...)
	if len(missing) > 0 {
		s.next.Parents = append(s.next.Parents, parent)
	}
	return err
}

// readFiles gives next the tree of the worktree.
func (s *snapshot) readFiles() error {
	tx := s.tx
	// The sandbox's index counts only after the run, or a draft would keep a file that was staged for a moment.
	var sandboxTree gitsafe.Hash
	var err error
	if s.wasInSandbox && !s.inUse {
		sandboxTree, err = tx.treeOf(tx.Record.SandboxHead)
		if err != nil {
			return err
		}
	}
	s.next.Tree, err = tx.worktree().SnapshotWithIndexes(s.next.Tree, s.last.Tree, sandboxTree)
	if err != nil {
		return err
	}
	if err := s.checkUsersGit(); err != nil {
		return err
	}
	for _, path := range tx.worktree().ChangedSubmodules() {
		tx.task.report.Notice("the changes inside the submodule " + path + " stay in the worktree; they are neither gated nor merged")
	}
	return nil
}

// write stores next, unless it adds nothing to its only parent or repeats the tip.
func (s *snapshot) write() (gitsafe.Hash, error) {
	if len(s.next.Parents) == 1 {
		parent := s.next.Parents[0]
		parentTree, err := s.tx.treeOf(parent)
		if err != nil || parentTree == s.next.Tree {
			return parent, err
		}
	}
	if s.next.Tree == s.last.Tree && slices.Equal(s.next.Parents, s.last.Parents) {
		return s.tip, nil
	}
	return s.tx.task.objects.WriteCommit(s.next)
}

// isDraft reports whether head is a snapshot of a state that is not worth keeping in the history.
func (s *snapshot) isDraft(head gitsafe.Hash) (bool, error) {
	if slices.Contains(s.next.Parents, head) {
		return false, nil
	}
	conflicts, err := s.tx.unresolved(s.next.Tree)
	return s.inUse || len(conflicts) > 0 || s.tx.task.UnfinishedGit() != "", err
}

// recordHead brings the record in line with a new tip of the branch.
func (tx *Tx) recordHead(head gitsafe.Hash) error {
	t := tx.task
	r := &tx.Record
	tree, err := tx.treeOf(head)
	if err != nil {
		return err
	}
	conflicts, err := tx.unresolved(tree)
	if err != nil {
		return err
	}
	r.MoveHead(head, tree, conflicts)

	startTree, err := tx.treeOf(r.Start)
	if err != nil {
		return err
	}
	r.Files = 0
	r.Protected = nil
	if startTree == tree {
		return nil
	}
	changes, err := t.objects.Diff(startTree, tree)
	if err != nil {
		return fmt.Errorf("list the changes of %s: %w", r.Name, err)
	}
	r.Files = len(changes)
	r.Protected = protect.Paths(t.objects, tree, changes, t.store.Settings.ProtectPatterns(t.origin))
	return nil
}
