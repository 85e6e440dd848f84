package landing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/gatedir"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
)

// landTogether is the queue for [Options.Together]. It goes in rounds. Each puts the entries that
// wait on top of each other, lands as many of them as pass, and sets aside the one after those.
func (q Queue) landTogether(ctx context.Context, entries []*entry, o Options) ([]Result, error) {
	var all, waiting []*merge
	for _, e := range entries {
		m := &merge{queue: q, options: o, result: Result{Name: e.name}}
		all = append(all, m)
		if err := m.open(ctx, e); err != nil {
			m.fail(ctx, err)
			continue
		}
		defer m.close()
		waiting = append(waiting, m)
	}

	var err error
	for moves := 0; len(waiting) > 0 && err == nil; {
		err = (&round{ctx: ctx}).play(waiting)
		if hasMoved(err) {
			moves++
			err = waiting[0].mayTryAgain(moves)
		}
		waiting = slices.DeleteFunc(waiting, func(m *merge) bool { return m.result.Landed || m.result.Err != nil })
	}
	for _, m := range waiting {
		m.result.Verdict = nil // it may be about the others' work
		m.fail(ctx, err)
	}
	var results []Result
	for _, m := range all {
		results = append(results, m.result)
	}
	if problem.Is[*confine.SetupError](err) || ctx.Err() != nil {
		return results, err
	}
	return results, nil
}

// A round is one try at landing several entries by one move of their target.
type round struct {
	ctx context.Context
	// links lie on top of each other, the first on the target's tip.
	links []link
}

// A link is an entry, and the update that would land it on the one before.
type link struct {
	merge  *merge
	update gitsafe.RefUpdate
}

// play ends the turn of at least one entry, unless it returns an error, which concerns them all.
func (r *round) play(waiting []*merge) error {
	for _, m := range waiting {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		// What is wrong with a later one may be due to an earlier one that does not land.
		err := r.add(m)
		if err != nil && (len(r.links) == 0 || m.context(r.ctx).Err() != nil) {
			m.fail(r.ctx, err)
		}
	}
	if len(r.links) == 0 {
		return nil
	}

	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	for _, l := range r.links {
		defer context.AfterFunc(l.merge.context(r.ctx), cancel)()
	}
	err := r.landWhatPasses(ctx)
	if wasOneStopped := ctx.Err() != nil && r.ctx.Err() == nil; wasOneStopped {
		return nil // the next round leaves that one out
	}
	return err
}

// add makes an entry the next link, if nothing stands in its way.
func (r *round) add(m *merge) error {
	ctx := m.context(r.ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	m.result.Verdict = nil
	m.imagined = r.names()
	if len(r.links) == 0 {
		m.candidate.source.Objects = m.candidate.gates.Objects() // in an earlier round it may have had another's
		update, err := m.prepare(ctx)
		if err != nil || m.result.Landed {
			return err
		}
		return r.addUnlessInTheWay(m, update, update.From)
	}

	first := r.links[0]
	if m.ref != first.merge.ref || m.candidate.config != first.merge.candidate.config {
		return nil // it has another target or other gates
	}
	m.candidate.source.Objects = first.update.Store
	if err := m.makePlan(ctx, m.ref, r.links[len(r.links)-1].update.To); err != nil {
		return err
	}
	if m.result.Action == Nothing || m.result.Action == Blocked || m.needsApproval() {
		return nil
	}
	update, err := m.prepareUpdate(ctx)
	if err != nil {
		return err
	}
	return r.addUnlessInTheWay(m, update, first.update.From)
}

func (r *round) addUnlessInTheWay(m *merge, update gitsafe.RefUpdate, tip gitsafe.Hash) error {
	whole := update
	whole.From = tip
	if err := m.checkBeforeGates(whole); err != nil {
		return err
	}
	r.links = append(r.links, link{merge: m, update: update})
	return nil
}

func (r *round) names() []string {
	var names []string
	for _, l := range r.links {
		names = append(names, l.merge.result.Name)
	}
	return names
}

// landWhatPasses bisects, so that the links up to some count pass, and with the next one fail.
func (r *round) landWhatPasses(ctx context.Context) error {
	good := 0
	bad := len(r.links) + 1
	for count := len(r.links); bad-good > 1; count = (good + bad) / 2 {
		verdict, err := r.check(ctx, count)
		if err != nil {
			return err
		}
		r.links[count-1].merge.result.Verdict = &verdict
		if verdict.Passed {
			good = count
		} else {
			bad = count
		}
	}
	if good > 0 {
		if err := r.land(ctx, good); err != nil {
			return err
		}
	}
	if bad <= len(r.links) {
		culprit := r.links[bad-1].merge
		culprit.fail(r.ctx, culprit.setAsideForGates(ctx, *culprit.result.Verdict))
	}
	return nil
}

// check has the gates judge the first links.
func (r *round) check(ctx context.Context, count int) (gate.Verdict, error) {
	first := r.links[0]
	last := r.links[count-1]
	q := first.merge.queue
	if len(r.links) > 1 {
		q.Events.Notice("gating " + history.ShortName(first.update.Name) + " with " + strings.Join(r.names()[:count], ", "))
	}
	last.merge.report().Phase(event.Merge, 0)
	if count == 1 {
		return first.merge.runGates(ctx, first.update.To)
	}
	c := last.merge.candidate
	subject := gatedir.Subject{Commit: last.update.To, Tree: last.merge.result.Plan.After, Base: first.update.From, Task: last.merge.result.Name, Target: c.target}
	dir := q.Gates.ForTrial(last.update.To, first.update.Store)
	defer dir.Close()
	return dir.Check(ctx, c.config, subject, gatedir.Options{Occasion: gate.OnMerge, Clean: true, NoBase: true})
}

func (r *round) land(ctx context.Context, count int) error {
	links := r.links[:count]
	for _, l := range links {
		l.merge.announcePlan()
	}
	err := moveTarget(ctx, links)
	last := links[count-1].merge
	if !last.result.Landed {
		return err
	}
	last.result.fail(err)
	for _, l := range links[:count-1] {
		if l.merge.result.Verdict == nil {
			l.merge.result.GatedWith = last.result.Name
		}
	}
	if count > 1 {
		const notice = "the gates have passed the tip of %s; the commits below it were not gated alone"
		last.queue.Events.Notice(fmt.Sprintf(notice, last.result.Into))
	}
	return nil
}

// hasMoved reports whether an error says that somebody else has moved a branch.
func hasMoved(err error) bool {
	conflict, isConflict := errors.AsType[*gitsafe.ConflictError](err)
	return isConflict && conflict.Moved
}
