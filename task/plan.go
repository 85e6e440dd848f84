package task

import (
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/landing"
)

// Plan is what a merge would do, as [MergeOptions.DryRun] reports it.
type Plan struct {
	// Action is "fast-forward", "merge", "squash" or "rebase"; "nothing" if the target
	// has the work; or "blocked" by conflicts or dropped commits.
	Action string `json:"action"`
	// Tree is the tree that would land, and Changed the paths in which it differs
	// from the target. A blocked plan has no tree, and the work's own changes.
	Tree      gitsafe.Hash `json:"tree"`
	Changed   []string     `json:"changed"`
	Protected []string     `json:"protected"`
	// Commits were made for the work.
	Commits Commits `json:"commits"`
	Cautions
}

// Cautions are what a landing would do, or run into, beside the changes that were asked for.
type Cautions struct {
	// Foreign commits would land too, though the task did not make them.
	Foreign Commits `json:"foreign,omitzero"`
	// Dropped commits came from the target, which no longer has them. They keep the task from landing.
	Dropped Commits `json:"dropped,omitzero"`
	// WouldConflict lists the paths that git cannot merge with the target.
	WouldConflict []string `json:"would_conflict,omitempty"`
	// SkippedDrivers has, by path, the merge drivers that git would run and taskr does not.
	SkippedDrivers map[string]string `json:"skipped_drivers,omitempty"`
}

// IsBlocked reports whether the work has to be synced before it can land.
func (c Cautions) IsBlocked() bool { return c.Dropped.Count > 0 || len(c.WouldConflict) > 0 }

// Commits counts some commits, and names at most the newest 20.
type Commits struct {
	Count  int      `json:"count"`
	Newest []Commit `json:"newest,omitempty"`
}

// Commit is a commit and the first line of its message.
type Commit struct {
	Hash    gitsafe.Hash `json:"hash"`
	Subject string       `json:"subject"`
}

func exportPlan(plan landing.Plan, action landing.Action) *Plan {
	exported := &Plan{
		Action:    string(action),
		Changed:   append([]string{}, plan.Changed...),
		Protected: append([]string{}, plan.Protected...),
		Commits:   exportCommits(plan.Own),
		Cautions:  exportCautions(plan),
	}
	if !plan.IsBlocked() {
		exported.Tree = plan.After
	}
	return exported
}

func exportCautions(plan landing.Plan) Cautions {
	cautions := Cautions{Foreign: exportCommits(plan.Foreign), Dropped: exportCommits(plan.Dropped)}
	cautions.WouldConflict = append(cautions.WouldConflict, plan.Conflicts...)
	if len(plan.Drivers) > 0 {
		cautions.SkippedDrivers = map[string]string{}
	}
	for _, driver := range plan.Drivers {
		cautions.SkippedDrivers[driver.Path] = driver.Name
	}
	return cautions
}

func exportCommits(listing history.Listing) Commits {
	commits := Commits{Count: listing.Count}
	for _, named := range listing.Newest {
		commits.Newest = append(commits.Newest, Commit(named))
	}
	return commits
}
