package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/message"
	"github.com/taskr-dev/taskr/task/internal/record"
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
	if err := tx.task.store.checkHistory(tx.Record); err != nil {
		return err
	}
	if err := tx.followPrunedHistory(); err != nil {
		return err
	}
	s := newSnapshot(tx)
	if !s.inUse {
		if err := tx.repair(); err != nil {
			return err
		}
	}
	head, err := s.makeCommit(ctx)
	if err != nil {
		return err
	}
	if err := s.publish(head); err != nil {
		return err
	}
	saved := tx.task.record
	historyChanged := head != saved.Head || s.draft != saved.Draft || tx.Record.Start != saved.Start
	foundCopies := len(tx.Record.Copied) > len(saved.Copied)
	sandboxChanged := s.sandboxHead != saved.SandboxHead || s.unfinished != saved.Unfinished
	if historyChanged || foundCopies || sandboxChanged || len(tx.Record.Conflicts) != len(saved.Conflicts) {
		if err := s.record(head); err != nil {
			return err
		}
		if err := tx.save(); err != nil {
			return err
		}
	}
	if s.followsRun() {
		if err := os.Remove(tx.task.dir.SandboxMarker()); err != nil {
			return err
		}
	}
	if s.inUse {
		return nil
	}
	if err := tx.finishRebase(ctx); err != nil {
		return err
	}
	isWorthSaving, err := tx.followTarget(ctx, tx.moveBranch)
	if err != nil || !isWorthSaving {
		return err
	}
	return tx.save()
}

// snapshot is one commit in the making.
type snapshot struct {
	tx *Tx
	// inUse says that confined code is running, and wasInSandbox that it is or has been.
	inUse, wasInSandbox bool
	// onBranch is the branch's commit, or zero if the user has deleted it.
	onBranch gitsafe.Hash
	// tip is the commit to go on from, and last is its content.
	tip  gitsafe.Hash
	last gitsafe.Commit
	// next is the commit to make. Until the files are read, its tree says which are tracked.
	next gitsafe.Commit
	// written is that commit, if it had to be made. Draft is the new tip, if it is one.
	written, draft gitsafe.Hash
	// lacksFiles says that next has files which a sparse checkout has taken off the disk.
	lacksFiles bool

	// sandboxHead is where git in the sandbox has got to, and unfinished what it is in the middle of.
	sandboxHead gitsafe.Hash
	unfinished  record.Unfinished
	// sandboxIndex is read only after a run.
	sandboxIndex []gitsafe.IndexEntry
	// hostIndex is that of the user's git, and detachedHead their HEAD if it is detached and contains tip.
	hostIndex    func() []gitsafe.IndexEntry
	detachedHead gitsafe.Hash
}

func newSnapshot(tx *Tx) *snapshot {
	t := tx.task
	return &snapshot{tx: tx, inUse: t.inUse(), wasInSandbox: t.wasInSandbox(), hostIndex: sync.OnceValue(t.readHostIndex)}
}

// followsRun reports whether this is the first snapshot since confined code has left the worktree.
func (s *snapshot) followsRun() bool { return s.wasInSandbox && !s.inUse }

// makeCommit returns what is to be the branch's tip. It writes only objects.
func (s *snapshot) makeCommit(ctx context.Context) (head gitsafe.Hash, err error) {
	tx := s.tx
	s.onBranch, err = tx.branchTip()
	if err != nil {
		return head, err
	}
	s.tip = cmp.Or(s.onBranch, tx.Record.Head) // a branch that was deleted comes back
	s.sandboxHead = tx.Record.SandboxHead
	if err := s.inspectSandboxGit(ctx); err != nil {
		return head, err
	}
	if err := s.chooseParents(ctx); err != nil {
		return head, err
	}
	s.acceptAdded()
	if err := s.readFiles(); err != nil {
		return head, err
	}
	if err := s.noteAgentsConflicts(); err != nil {
		return head, err
	}
	if err := s.followRewrites(); err != nil {
		return head, err
	}
	head, err = s.write()
	if err != nil {
		return head, fmt.Errorf("commit the files of %s: %w", tx.Record.Name, err)
	}
	isDraft, err := s.isDraft(head)
	if isDraft {
		s.draft = head
	}
	return head, err
}

// publish moves the branch.
func (s *snapshot) publish(head gitsafe.Hash) error {
	if err := s.endSparseCheckout(); err != nil {
		return err
	}
	if head == s.onBranch {
		return nil
	}
	if err := s.tx.moveBranch(s.onBranch, head, "snapshot"); err != nil {
		return err
	}
	return s.showToUsersGit()
}

// record brings the record in line with the snapshot.
func (s *snapshot) record(head gitsafe.Hash) error {
	origins, err := s.tx.origins()
	if err != nil {
		return err
	}
	r := &s.tx.Record
	if !s.written.IsZero() {
		if s.tip == r.Draft { // it has been replaced
			origins.Own = history.Except(origins.Own, []gitsafe.Hash{r.Draft})
		}
		origins.AddOwn(s.written)
	}
	r.Draft = s.draft
	r.Round.HasCommits = s.round().HasCommits
	r.SandboxHead = s.sandboxHead
	r.SetUnfinished(s.unfinished)
	oldHead, oldConflicts := r.Head, r.Conflicts
	if err := s.tx.recordHead(head); err != nil {
		return err
	}
	if hasMarkers(r.Conflicts) {
		origins.Mark(head)
	}
	return s.tx.markHalfResolved(oldHead, oldConflicts)
}

// round is zero unless the changes are those of the agent or of a fix.
func (s *snapshot) round() message.Round {
	r := s.tx.Record
	isUnderWay := r.State == record.Running || r.State == record.Interrupted
	if !s.wasInSandbox || !isUnderWay || r.Round == (message.Round{}) {
		return message.Round{}
	}
	r.Round.HasCommits = r.Round.HasCommits || s.sandboxHead != r.SandboxHead
	return r.Round
}

// message says who has made the changes, and why.
func (s *snapshot) message() string {
	if round := s.round(); round != (message.Round{}) {
		return round.Snapshot(s.tx.Record.Name)
	}
	return message.ByHand(s.tx.Record.Name)
}

// chooseParents makes next follow the tip, or replace it if that is a draft,
// and then takes in the commits that are not on the branch yet.
func (s *snapshot) chooseParents(ctx context.Context) error {
	var err error
	s.last, err = s.tx.task.objects.Commit(s.tip)
	if err != nil {
		return fmt.Errorf("read the tip of %s: %w", history.ShortName(s.tx.Record.Branch()), err)
	}
	s.next = gitsafe.Commit{Tree: s.last.Tree, Parents: []gitsafe.Hash{s.tip}, Message: s.message()}
	if s.tip == s.tx.Record.Draft {
		s.next = s.last
		s.next.Parents = slices.Clone(s.last.Parents)
	}
	if err := s.followAgent(ctx); err != nil {
		return err
	}
	return s.followDetachedHead()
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
	// It is of no use once the user has rewritten and pruned the commit that it was written from.
	var sandboxTree gitsafe.Hash
	var err error
	if s.followsRun() && tx.task.objects.Has(tx.Record.SandboxHead) {
		sandboxTree, err = tx.treeOf(tx.Record.SandboxHead)
		if err != nil {
			return err
		}
	}
	tracked, err := s.withoutBareGitlinks(s.next.Tree)
	if err != nil {
		return err
	}
	tracked, err = s.withoutUntracked(tracked, sandboxTree)
	if err != nil {
		return err
	}
	s.next.Tree, err = tx.worktree().SnapshotWithIndexes(tracked, s.last.Tree, sandboxTree)
	if err != nil {
		return err
	}
	tx.noteNewCopies()
	if err := s.keepSparseFiles(tracked); err != nil {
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
	var err error
	s.written, err = s.tx.task.objects.RewriteCommit(s.next, nil)
	return s.written, err
}

// isDraft reports whether head is a snapshot of a state that is not worth keeping in the history.
func (s *snapshot) isDraft(head gitsafe.Hash) (bool, error) {
	if slices.Contains(s.next.Parents, head) {
		return false, nil
	}
	conflicts, err := s.tx.unresolved(s.next.Tree)
	return s.inUse || len(conflicts) > 0 || !s.unfinished.IsZero(), err
}

// recordHead brings the record in line with a new tip of the branch.
func (tx *Tx) recordHead(head gitsafe.Hash) error {
	tree, err := tx.treeOf(head)
	if err != nil {
		return err
	}
	conflicts, err := tx.unresolved(tree)
	if err != nil {
		return err
	}
	if head != tx.Record.Head {
		if err := tx.followParent(head); err != nil {
			return err
		}
		if err := tx.noteOrigins(head); err != nil {
			return err
		}
	}
	tx.Record.MoveHead(head, tree, conflicts)
	return tx.followRebase(head)
}
