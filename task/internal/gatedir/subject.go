package gatedir

import (
	"context"
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/worktree"
)

// Subject is what gates check.
type Subject struct {
	// Tree has the files. Commit is HEAD for git in the sandbox; if it has
	// another tree, HEAD is a commit of Tree on top of it.
	Commit, Tree gitsafe.Hash
	// Base is the commit that the change is measured against, which gates get as TASKR_BASE.
	Base gitsafe.Hash
	// Task is the name to report under, and Target the branch that git in the sandbox gets a copy of.
	Task, Target string
	Attempt      int
}

// TaskSubject is a task's files as of its last snapshot.
func TaskSubject(r record.Record) Subject {
	return Subject{Commit: r.Head, Tree: r.Tree, Base: r.Start, Task: r.Name, Target: r.Target, Attempt: r.Attempts}
}

// RevisionSubject is a commit, measured against where it branched off.
func (d *Dir) RevisionSubject(commit gitsafe.Hash) (Subject, error) {
	base, err := d.revisionBase(commit)
	if err != nil {
		return Subject{}, err
	}
	return d.commitSubject(commit, base)
}

// PushSubject is a commit that is to replace old in a remote, which is known to have some commits.
func (d *Dir) PushSubject(commit, old gitsafe.Hash, onRemote []gitsafe.Hash) (Subject, error) {
	base, err := d.pushBase(commit, old, onRemote)
	if err != nil {
		return Subject{}, err
	}
	return d.commitSubject(commit, base)
}

func (d *Dir) commitSubject(commit, base gitsafe.Hash) (Subject, error) {
	tree, err := history.TreeOf(d.objects, commit)
	return Subject{Commit: commit, Tree: tree, Base: base, Target: d.pool.Repo.Branch()}, err
}

// AmendSubject is [Dir.StagedSubject] for a commit that takes the place of HEAD.
func (d *Dir) AmendSubject() (Subject, error) {
	subject, err := d.StagedSubject()
	if err != nil {
		return Subject{}, err
	}
	parent, err := firstParent(d.objects, subject.Commit)
	subject.Commit = parent
	subject.Base = parent
	return subject, err
}

// StagedSubject is what the user's git would commit now. The Dir must be from [Pool.ForCheckout].
func (d *Dir) StagedSubject() (Subject, error) {
	subject, err := d.headSubject()
	if err != nil {
		return Subject{}, err
	}
	subject.Tree, err = d.usersFiles().Staged(subject.Tree)
	return subject, err
}

// FilesSubject is the user's checkout as it stands. It also returns the
// directories that it read, for a watcher. The Dir must be from [Pool.ForCheckout].
func (d *Dir) FilesSubject(ctx context.Context) (subject Subject, dirs []string, err error) {
	subject, err = d.headSubject()
	if err != nil {
		return Subject{}, nil, err
	}
	if subject.Commit.IsZero() {
		_, err := d.objects.Resolve("HEAD") // for its words on a repository with no commit
		return Subject{}, nil, err
	}
	held, err := d.pool.Dir.CheckoutLock(d.pool.Repo.Root).Wait(ctx, d.pool.Events.Notice)
	if err != nil {
		return Subject{}, nil, err
	}
	defer held.Release()
	files := d.usersFiles()
	subject.Tree, err = files.SnapshotCheckout(subject.Tree)
	return subject, files.Dirs(), err
}

// ForgetFiles makes the next [Dir.FilesSubject] read every file again.
func (d *Dir) ForgetFiles() error {
	if err := worktree.RemoveAll(d.path.CheckoutStatCache()); err != nil {
		return fmt.Errorf("forget what is known of your files: %w", err)
	}
	return nil
}

func (d *Dir) headSubject() (Subject, error) {
	repo := d.pool.Repo
	if repo.Root == "" {
		return Subject{}, problem.Usage("a bare repository has no files to check", "change to one of its worktrees, or give --rev")
	}
	head, err := repo.Ref("HEAD")
	if err != nil {
		return Subject{}, err
	}
	return d.commitSubject(head, head)
}

// usersFiles opens the user's own checkout, which is only read unless `run --apply` asks.
func (d *Dir) usersFiles() *worktree.Dir {
	return worktree.Open(worktree.Config{
		Repo:           d.pool.Repo,
		Store:          d.objects,
		Path:           d.pool.Repo.Root,
		Meta:           d.path.CheckoutStatCache(),
		Limits:         d.pool.User.SnapshotLimits(),
		MissingObjects: d.pool.Dir.MissingObjects(),
		Notice:         d.pool.Events.Notice,
	})
}
