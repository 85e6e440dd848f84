package ui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/taskr-dev/taskr/task"
)

// Plans writes what a dry run of a merge found.
func (p *Printer) Plans(landings []task.Landing) {
	for _, landing := range landings {
		p.Out.Line(p.planHeading(landing))
		plan := landing.Plan
		if plan == nil {
			continue
		}
		p.Out.commits(faint, "commit:", plan.Commits)
		for _, path := range plan.Changed {
			p.Out.labelled(faint, "file:", Escape(path))
		}
		p.Out.Protected(plan.Protected)
		p.Out.cautions(plan.Cautions, landing.Into)
	}
}

func (p *Printer) planHeading(landing task.Landing) string {
	name := Escape(landing.Name)
	into := Escape(landing.Into)
	switch {
	case landing.Err != nil:
		return name + " " + p.Out.paint(bad, "would be set aside")
	case landing.Plan.Action == "nothing":
		return name + " is already in " + into
	}
	return fmt.Sprintf("%s %s %s as a %s, if its gates pass", name, p.Out.paint(good, "would land on"), into, landing.Plan.Action)
}

// DiffNotes writes what a task's patch does not tell by itself.
func (s *Stream) DiffNotes(status task.Status) {
	s.Protected(status.Protected)
	s.cautions(status.Cautions, status.Target)
	if status.IsBlocked() {
		s.Linef("%s cannot land, as %s; this is its own side", Escape(status.Name), Escape(obstacle(status)))
		s.Next("taskr sync " + ShellQuote(status.Name))
	}
}

// obstacle says in a few words why a task has to be synced, if it does.
func obstacle(status task.Status) string {
	switch {
	case status.Dropped.Count > 0:
		return "it has " + Plural(status.Dropped.Count, "commit") + " that " + status.Target + " has dropped"
	case len(status.WouldConflict) > 0:
		return "it conflicts with " + cmp.Or(status.After, status.Target)
	}
	return ""
}

func (s *Stream) cautions(cautions task.Cautions, target string) {
	s.commits(warn, "also lands:", cautions.Foreign)
	s.commits(bad, "dropped from "+Escape(target)+":", cautions.Dropped)
	for _, path := range cautions.WouldConflict {
		s.labelled(bad, "would conflict:", Escape(path))
	}
	for _, path := range slices.Sorted(maps.Keys(cautions.SkippedDrivers)) {
		s.labelled(warn, "merge driver not run:", Escape(cautions.SkippedDrivers[path]+", for "+path))
	}
}

func (s *Stream) commits(t tone, label string, commits task.Commits) {
	for _, line := range commitLines(commits) {
		s.labelled(t, label, line)
	}
}
