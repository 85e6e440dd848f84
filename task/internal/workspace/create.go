package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/message"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// CreateOptions describe a new task.
type CreateOptions struct {
	// Target is the branch to land on, or empty for the one that is checked out.
	Target string
	// From is the revision to begin from, or empty for the target.
	From string
	// Dirty begins from the checkout as it stands.
	Dirty bool
	// After names the parent. The task begins at that one's target, until [Owned.BeginOnParent].
	After  string
	Group  string
	Prompt string
	// Run, if set, is the run that begins at once.
	Run *record.Run
}

// Create makes a task's record, branch and worktree. If it fails, it leaves nothing behind.
func (s *Store) Create(ctx context.Context, name string, o CreateOptions) (*Owned, error) {
	r := record.New(name, s.Repo, s.Settings.User.Isolation(), time.Now())
	r.Prompt = o.Prompt
	r.Group = o.Group
	if o.After != "" {
		parent, err := s.findParent(ctx, o.After, name)
		if err != nil {
			return nil, err
		}
		r.After = record.After{Name: parent.Name, Created: parent.Created, IsWaiting: true}
		r.After.Expect(parent)
		r.Target = parent.Target
		o.Target = parent.Target
	}
	if o.Target != "" {
		r.Target = history.BranchRef(o.Target)
		if err := s.CheckTarget(r.Target); err != nil {
			return nil, err
		}
		if !o.Dirty {
			o.From = cmp.Or(o.From, r.Target)
		}
	}
	if o.Run != nil {
		r.BeginRun(*o.Run)
	}
	owned, err := s.claimNew(ctx, r)
	if err != nil {
		return nil, err
	}
	if err := owned.begin(ctx, o); err != nil {
		discardErr := owned.Discard()
		owned.Close()
		return nil, errors.Join(err, discardErr)
	}
	return owned, nil
}

// CheckTarget fails for a branch that no task could land on.
func (s *Store) CheckTarget(branch string) error {
	name := history.ShortName(branch)
	if err := gitsafe.CheckBranchName(name); err != nil {
		return err
	}
	if task, ok := statedir.TaskOfBranch(branch); ok && s.Has(task) {
		return problem.Usage(name+" is a task's branch, on which nothing can land", "build on it with --base "+name)
	}
	tip, err := s.Repo.Ref(branch)
	if err == nil && tip.IsZero() {
		return problem.Usage("there is no local branch "+name, "name one that exists, or make it with `git branch`")
	}
	return err
}

// claimNew claims a name that is free, and makes the task's directory.
func (s *Store) claimNew(ctx context.Context, r record.Record) (*Owned, error) {
	hint := fmt.Sprintf("go on with `taskr resume %s`, remove it with `taskr rm %[1]s`, or choose another name", r.Name)
	taken := problem.Refusal("task "+r.Name+" exists", hint)
	runLock, err := s.Dir.RunLock(r.Name).Try()
	if errors.Is(err, lock.ErrHeld) {
		return nil, taken
	}
	if err != nil {
		return nil, err
	}
	if s.Has(r.Name) {
		runLock.Release()
		return nil, taken
	}
	t, err := s.openNew(ctx, r)
	if err != nil {
		runLock.Release()
		return nil, err
	}
	reservation, err := s.newReservation(ctx, r.Name, runLock)
	if err != nil {
		t.Close()
		return nil, err
	}
	return &Owned{Task: t, reservation: reservation}, nil
}

func (s *Store) openNew(ctx context.Context, r record.Record) (*Task, error) {
	if s.hasLostState(r.Name) {
		hint := fmt.Sprintf("bring it back with `taskr restore %s`, remove it with `taskr rm %[1]s`, or choose another name", r.Name)
		return nil, problem.Refusal("task "+r.Name+" exists, though its directory has been deleted", hint)
	}
	if err := s.Repo.CheckFree(r.Branch()); err != nil {
		return nil, err
	}
	openLock, err := s.Dir.OpenLock(r.Name).Share(ctx, s.Events.For(r.Name).Notice)
	if err != nil {
		return nil, err
	}
	return s.newTask(r, openLock)
}

// begin writes the record before the branch, so that a branch never exists without one.
func (t *Task) begin(ctx context.Context, o CreateOptions) error {
	held, err := t.store.Dir.RecordLock(t.name).Wait(ctx, t.report.Notice)
	if err != nil {
		return err
	}
	defer held.Release()
	tx := &Tx{Record: t.record, task: t}
	r := &tx.Record

	r.Start, r.Tree, err = history.Resolve(t.objects, cmp.Or(o.From, "HEAD"))
	if err != nil {
		return err
	}
	r.Head = r.Start
	if o.After != "" {
		r.After.Base = r.Start
	}
	brought, err := tx.bring(r.Start)
	if err != nil {
		return err
	}
	if o.Dirty {
		if err := tx.commitCheckout(); err != nil {
			return err
		}
	}
	r.StartTree = r.Tree
	r.Pending = r.Head
	if err := tx.save(); err != nil {
		return err
	}
	if err := tx.moveBranch(gitsafe.Hash{}, r.Head, "start"); err != nil {
		t.record.Pending = gitsafe.Hash{} // the branch, if there is one, is somebody else's
		return err
	}
	tx.announceBrought(brought)
	if o.After != "" {
		return tx.checkOut()
	}
	t.warnIfBehind(o.From)
	if !o.Dirty {
		start := r.Start
		tree := r.Tree
		var looking sync.WaitGroup
		looking.Go(func() { t.warnOfUncommitted(start, tree) })
		defer looking.Wait()
	}
	return tx.checkOut()
}

// commitCheckout makes the user's uncommitted changes the task's first commit.
func (tx *Tx) commitCheckout() error {
	t := tx.task
	if t.origin.Root == "" {
		return problem.Usage("a bare repository has no files to begin from", "leave out --dirty")
	}
	index, err := t.objects.ReadIndex(t.origin.IndexPath(false))
	if err != nil {
		return err
	}
	if paths := unmergedPaths(index); len(paths) > 0 {
		return problem.Refusal("git has left "+gitsafe.JoinPaths(paths)+" unmerged in your checkout", "resolve the conflicts and `git add` the files, or leave out --dirty")
	}
	// The gates' stat cache would name blobs that are not in this task's store.
	checkout := tx.worktreeConfig()
	checkout.Repo = t.origin
	checkout.Path = t.origin.Root
	checkout.Meta = t.dir.CheckoutStatCache()
	defer os.RemoveAll(checkout.Meta)
	checkout.Exclude, err = t.store.Settings.CopyPaths(t.origin)
	if err != nil {
		return err
	}

	tree, err := worktree.Open(checkout).SnapshotCheckout(tx.Record.Tree)
	if err != nil || tree == tx.Record.Tree {
		return err
	}
	head, err := t.objects.WriteCommit(gitsafe.Commit{
		Tree:    tree,
		Parents: []gitsafe.Hash{tx.Record.Start},
		Message: message.Uncommitted(t.name),
	})
	if err != nil {
		return fmt.Errorf("commit the checkout's changes: %w", err)
	}
	tx.Record.Origins.AddOwn(head)
	tx.Record.Head = head
	tx.Record.Tree = tree
	return nil
}

// Discard undoes a start in which nothing ran. The task still has to be closed.
func (o *Owned) Discard() error {
	if err := o.discardBranch(); err != nil {
		return fmt.Errorf("undo the start of %s: %w", o.name, err)
	}
	// The worktree first: without a record it would count as a damaged task.
	for _, path := range []string{o.dir.Work(), o.dir.Record(), string(o.dir)} {
		if err := worktree.RemoveAll(path); err != nil {
			return fmt.Errorf("undo the start of %s: %w", o.name, err)
		}
	}
	return nil
}

func (o *Owned) discardBranch() error {
	created := statedir.Exists(o.dir.Work()) || !o.record.Pending.IsZero()
	if !created {
		return nil
	}
	tip, err := o.origin.Ref(o.record.Branch())
	if err != nil || tip != o.record.Head {
		return err
	}
	if err := o.linked.Unlink(); err != nil {
		return err
	}
	return o.origin.UpdateRef(gitsafe.RefUpdate{Name: o.record.Branch(), From: tip})
}
