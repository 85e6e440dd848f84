// Package landing merges tasks and branches into their targets.
//
// A [Queue] takes them one at a time, and each goes through three steps:
//
//  1. Plan (plan.go) works out what would land, and changes nothing.
//  2. Verify (land.go, refuse.go) refuses what conflicts or needs approval, makes the commits
//     (strategy.go), and has the gates check that very tree in a fresh checkout.
//  3. Move (move.go, branch.go) signs them, and moves the target together with the checkout that has it.
//
// A task need not have passed before: the gates of step 2 are the ones that count.
// If the target has moved by then, it begins again from the plan. A dry run
// (dryrun.go) ends before the gates, and [Review] gives the same plan to diff, show and list.
// With [Options.Together], several entries share the last two steps (together.go).
package landing

import (
	"cmp"
	"context"
	"errors"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/gatedir"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// Options are those of task.MergeOptions.
type Options struct {
	Into      string
	NewBranch string
	Squash    bool
	Message   string
	Approve   bool
	DryRun    bool
	Strategy  string
	NoSign    bool
	Remove    bool
	Together  bool
}

// Result is what became of one task or branch, as task.Landing describes it.
type Result struct {
	Name    string
	Landed  bool
	Into    string
	From    gitsafe.Hash
	Commit  gitsafe.Hash
	Verdict *gate.Verdict
	Reason  string
	Err     error
	// Signed says that the commits get signatures. Unsigned says why they do not, if the user's git would sign them.
	Signed   bool
	Unsigned string
	// GatedWith names the later entry on whose verdict this one has landed.
	GatedWith string
	// Upstream is set if Options.NewBranch existed, and is the tip of the branch that it is for.
	Upstream gitsafe.Hash
	// Plan and Action are set once the entry has got as far as a plan.
	Plan   Plan
	Action Action
}

// fail says why the entry is set aside, or what went wrong after it had landed. A nil err changes nothing.
func (r *Result) fail(err error) {
	if err != nil {
		r.Err = err
		r.Reason = err.Error()
	}
}

// Queue lands tasks and branches in one repository.
type Queue struct {
	// Repo is the view from the checkout that taskr was run in.
	Repo     *gitsafe.Repo
	Dir      statedir.Repo
	Settings *config.Loader
	Tasks    *workspace.Store
	Gates    *gatedir.Pool
	Git      *sandboxgit.Git
	Events   event.Sink
}

// Merge lands each of the names in order, but parents first, on top of those before it. One that
// cannot land is set aside and the rest go on. The error is for what stops them all.
func (q Queue) Merge(ctx context.Context, names []string, o Options) ([]Result, error) {
	if err := o.checkStrategy(); err != nil {
		return nil, err
	}
	entries := make([]*entry, len(names))
	for i, name := range names {
		entries[i] = &entry{name: q.taskOrBranch(name)}
		if err := q.checkEntry(entries[i].name); err != nil {
			return nil, err
		}
	}
	entries = record.ParentsFirst(entries, func(e *entry) (own, parent string) {
		r, _ := q.Tasks.Read(e.name) // a plain branch has no parent
		return e.name, r.After.Name
	})
	newBranchExists, err := q.checkNewBranch(ctx, o.NewBranch, entries)
	if err != nil {
		return nil, err
	}
	if o.DryRun {
		return q.rehearse(ctx, entries, o, newBranchExists)
	}
	for _, e := range entries {
		e.reserve(ctx, q.Tasks)
		defer e.release()
	}
	held, err := q.Dir.MergeLock().Wait(ctx, q.Events.Notice)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	if o.Together {
		return q.landTogether(ctx, entries, o)
	}

	results := []Result{}
	for _, e := range entries {
		result := q.land(ctx, e, o, newBranchExists)
		results = append(results, result)
		if result.Landed && o.NewBranch != "" {
			newBranchExists = true
		}
		if problem.Is[*confine.SetupError](result.Err) {
			return results, result.Err
		}
		othersWait := len(results) < len(entries)
		if ctx.Err() != nil && (othersWait || result.Err != nil) {
			return results, cmp.Or(result.Err, ctx.Err())
		}
	}
	return results, nil
}

// taskOrBranch takes taskr/NAME for the task NAME, so that its branch does not land behind its back.
func (q Queue) taskOrBranch(name string) string {
	task, isTaskBranch := statedir.TaskOfBranch(history.BranchRef(name))
	if isTaskBranch && !q.Tasks.Has(name) && q.Tasks.Has(task) {
		return task
	}
	return name
}

// checkEntry fails for a name that means nothing. It also loads the settings
// that count for it, so that no landing can change the gates of a later one.
func (q Queue) checkEntry(name string) error {
	checkout := q.Repo
	r, readErr := q.Tasks.Read(name)
	switch {
	case readErr == nil:
		checkout = q.Tasks.Origin(r)
	case errors.Is(readErr, record.ErrDamaged):
		return nil // it is set aside in its turn
	default:
		tip, err := q.Repo.Ref(history.BranchRef(name))
		if err != nil {
			return err
		}
		if tip.IsZero() {
			return readErr
		}
	}
	c, err := q.Settings.Load(checkout)
	if err != nil {
		return err
	}
	return q.Gates.RequireGates(c, "")
}

// land takes one entry through its turn.
func (q Queue) land(ctx context.Context, e *entry, o Options, newBranchExists bool) Result {
	m := &merge{queue: q, options: o, newBranchExists: newBranchExists, result: Result{Name: e.name}}
	m.fail(ctx, m.run(ctx, e))
	return m.result
}

// entry is a name in the queue. A task is claimed from the start, so that
// `taskr stop` can take it out, and `taskr wait` waits for its turn.
type entry struct {
	name        string
	reservation *workspace.Reservation
	// While the entry waits, `taskr stop` releases the reservation at once. cancelRelease
	// ends that arrangement, and returns false if the task has been stopped already.
	cancelRelease func() bool
}

// reserve does nothing for a branch, or for a task that is in use: that may be free by its turn.
func (e *entry) reserve(ctx context.Context, tasks *workspace.Store) {
	reservation, err := tasks.Reserve(ctx, e.name)
	if err != nil {
		return
	}
	e.reservation = reservation
	e.cancelRelease = context.AfterFunc(reservation.Context(), reservation.Release)
}

func (e *entry) release() {
	if e.reservation != nil {
		e.reservation.Release()
	}
}

// claim opens the entry's task when its turn has come.
func (e *entry) claim(ctx context.Context, tasks *workspace.Store) (*workspace.Owned, error) {
	if e.reservation == nil {
		return tasks.Claim(ctx, e.name)
	}
	if !e.cancelRelease() {
		return nil, context.Canceled
	}
	return e.reservation.Open()
}
