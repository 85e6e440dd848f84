package workspace

import (
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// keepAmendedBase makes the task's base a parent of the next commit again, if git has amended or squashed it into the work.
// A merge would otherwise start from below the base, and bring back whatever the work has taken out of that.
func (s *snapshot) keepAmendedBase() error {
	t := s.tx.task
	r := s.tx.Record
	if s.next.Parents[0] == r.Head && len(s.next.Parents) == 1 {
		return nil // git has done nothing
	}
	if !s.unfinished.IsZero() || !t.objects.Has(r.Start) || r.Origins == nil || slices.Contains(r.Origins.Own, r.Start) {
		return nil
	}
	lost, err := history.Only(t.objects, r.Start, s.next.Parents...)
	if err != nil || len(lost) == 0 {
		return err
	}
	// Any other base would land with the task, and is the task's to rewrite.
	targetTip, err := t.origin.Ref(r.Target)
	if err != nil {
		return err
	}
	landsAnyway, err := history.Contains(t.objects, targetTip, r.Start)
	if err != nil || (!landsAnyway && r.Start != r.After.Base) {
		return err
	}
	wasAmended, err := s.hasAmended(r.Start, targetTip)
	if err != nil || !wasAmended {
		return err
	}
	t.report.Notice(fmt.Sprintf("git has rewritten %.12s, which the task builds on; that commit stays, and the task changes it", r.Start))
	wasOnlyReset, err := history.Contains(t.objects, r.Start, s.next.Parents[0])
	if wasOnlyReset {
		s.next.Parents[0] = r.Start
	} else {
		s.next.Parents = append(s.next.Parents, r.Start)
	}
	return err
}

// hasAmended tells work that has swallowed a base from work that was moved to another.
func (s *snapshot) hasAmended(base, targetTip gitsafe.Hash) (bool, error) {
	objects := s.tx.task.objects
	work := s.next.Parents[0]
	commits, err := history.Only(objects, work, base)
	if err != nil {
		return false, err
	}
	notOnTarget, err := history.Only(objects, work, base, targetTip)
	if wasMoved := len(notOnTarget) < len(commits); err != nil || wasMoved {
		return false, err
	}
	original, err := history.Read(objects, base)
	if err != nil {
		return false, err
	}
	entries, err := history.OldestFirst(objects, work, commits)
	if err != nil {
		return false, err
	}
	if len(entries) > 0 && entries[0].IsCopyOf(original) && slices.Equal(entries[0].Parents, original.Parents) {
		return true, nil
	}
	fork, err := history.ForkPoint(objects, base, work)
	if err != nil {
		return false, err
	}
	changes, err := history.Changes(objects, fork, base)
	if err != nil {
		return false, err
	}
	return history.HasMostOf(objects, s.next.Tree, changes)
}
