package landing

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// moveTarget lands some links, of which the last has passed, by one move of their branch. Each record
// says beforehand that it may have moved, so that the task is found Merged also if taskr is killed right after.
func moveTarget(ctx context.Context, links []link) error {
	first := links[0].merge
	whole := links[0].update
	whole.To = whole.From
	var landings []history.Landing
	var entries []workspace.Logged
	var names []string
	signed := map[gitsafe.Hash][]gitsafe.Hash{}
	for _, l := range links {
		m := l.merge
		landing := m.newLanding(gitsafe.RefUpdate{Name: whole.Name, From: whole.To, To: l.update.To})
		// Only now, so that nothing is signed that has not passed, and no gate sees a signature.
		if m.signer != nil {
			var err error
			landing.Commit, err = m.builder().sign(landing.Commit, m.signer, signed)
			if err != nil {
				return err
			}
			m.result.Signed = landing.Commit != l.update.To
		}
		if err := m.candidate.updateRecord(ctx, func(r *record.Record) { r.BeginLanding(landing) }); err != nil {
			return err
		}
		whole.To = landing.Commit
		whole.Known = append(whole.Known, landing.Head)
		landings = append(landings, landing)
		entries = append(entries, m.logEntry(landing))
		names = append(names, m.result.Name)
	}
	whole.Reason = history.LandingReason + strings.Join(names, " ")
	if err := first.queue.Tasks.AddLandings(entries...); err != nil {
		return err
	}

	failures := []error{first.queue.moveBranch(ctx, whole, first.report())}
	// Writing the checkout's files can fail after the branch has moved.
	if tip, err := first.queue.Repo.Ref(whole.Name); failures[0] != nil && (err != nil || tip != whole.To) {
		return failures[0]
	}
	for i, l := range links {
		l.merge.result.Commit = landings[i].Commit
		l.merge.result.From = cmp.Or(landings[i].From, l.merge.result.From)
		failures = append(failures, l.merge.landed(ctx, landings[i]))
	}
	return errors.Join(failures...)
}

func (m *merge) newLanding(update gitsafe.RefUpdate) history.Landing {
	source := m.candidate.source
	plan := m.result.Plan
	landing := history.Landing{Head: source.Commit, Commit: update.To, Ref: update.Name, From: update.From, IsProposal: m.options.NewBranch != ""}
	if !landing.IsProposal || source.Below.IsZero() {
		return landing
	}
	landing.Below = source.Below
	landing.Base = cmp.Or(plan.landed.Base, m.target.Tip)
	if plan.isRestack {
		landing.Base = m.target.Upstream
	}
	return landing
}

func (m *merge) logEntry(landing history.Landing) workspace.Logged {
	entry := workspace.Logged{Name: m.result.Name, Time: time.Now().UTC(), Landing: landing}
	if r := m.candidate.record; r != nil {
		entry.IsTask = true
		entry.Group = r.Group
		entry.Roots = workspace.RootsOf(*r)
	}
	return entry
}

// landed records success.
func (m *merge) landed(ctx context.Context, landing history.Landing) error {
	m.result.Landed = true
	if landing.IsProposal {
		return m.proposed(ctx, landing)
	}
	return m.candidate.updateRecord(ctx, func(r *record.Record) { r.Land(landing, m.result.Verdict) })
}
