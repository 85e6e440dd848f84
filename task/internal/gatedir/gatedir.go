// Package gatedir runs gates in gate checkouts. A gate checkout is a directory
// of taskr's own with a private home and caches, so that gates see exactly the
// tree under test and nothing that lies around in a worktree.
//
// A [Dir] is the place, which is kept between checks for its build output. A
// [Subject] is what is checked there. A new gate checkout begins from a shared
// layer where it can, and this package also builds those.
package gatedir

import (
	"context"
	"fmt"
	"sync"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// Pool opens the gate checkouts of one repository, for one operation. It is safe for concurrent use.
type Pool struct {
	// Repo is the view from the checkout that taskr was run in.
	Repo   *gitsafe.Repo
	Dir    statedir.Repo
	User   *config.User
	Events event.Sink

	announceDetection sync.Once
	onBase            baseResults
}

// Dir is an open gate checkout.
type Dir struct {
	pool    *Pool
	path    statedir.GateDir
	objects *gitsafe.Store
	// original replaces the gate checkout's path in the logs, so that an editor opens the user's file.
	original string
	// isUsers marks the gate checkout for the user's own files.
	isUsers bool
	// revision is the commit that the gate checkout belongs to, if it belongs to one.
	revision gitsafe.Hash
	// inUse keeps gc from the objects. It is nil if those are a task's, and only borrowed.
	inUse *lock.Held
}

// ForCheckout opens the gate checkout for the user's own files and commits.
func (p *Pool) ForCheckout(ctx context.Context) (*Dir, error) {
	dir, err := p.open(ctx, p.Repo, p.Dir.CheckoutGates(p.Repo.Root))
	if err != nil {
		return nil, err
	}
	dir.isUsers = true
	return dir, nil
}

// ForRevision opens a commit's own gate checkout, away from the user's snapshots and build output.
func (p *Pool) ForRevision(ctx context.Context, checkout *gitsafe.Repo, commit gitsafe.Hash) (*Dir, error) {
	dir, err := p.open(ctx, checkout, p.Dir.RevisionGates(commit))
	if err != nil {
		return nil, err
	}
	dir.revision = commit
	return dir, nil
}

// ForTask returns the gate checkout of an open task, whose objects it borrows.
func (p *Pool) ForTask(task statedir.Task, objects *gitsafe.Store) *Dir {
	return &Dir{pool: p, path: task.Gates(), objects: objects, original: task.Work()}
}

func (p *Pool) open(ctx context.Context, checkout *gitsafe.Repo, path statedir.GateDir) (*Dir, error) {
	inUse, err := p.Dir.SnapshotsLock().Share(ctx, p.Events.Notice)
	if err != nil {
		return nil, err
	}
	objects, err := checkout.OpenStore(path.Objects())
	if err != nil {
		inUse.Release()
		return nil, fmt.Errorf("open the objects of a gate checkout: %w", err)
	}
	return &Dir{pool: p, path: path, objects: objects, original: checkout.Root, inUse: inUse}, nil
}

// Objects is where the trees that are to be checked here must be stored.
func (d *Dir) Objects() *gitsafe.Store { return d.objects }

// Close releases what the Dir has opened itself.
func (d *Dir) Close() {
	if d.inUse != nil {
		d.objects.Close()
		d.inUse.Release()
	}
}

// Original is the directory whose files the gate checkout stands in for.
func (d *Dir) Original() string { return d.original }
