package landing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
)

// This file finds the git command for a landing that cannot be undone.

// guessStart goes by their messages to find the commit below those that have a task's work, for a landing that taskr did not make.
func (q Queue) guessStart(objects *gitsafe.Store, entry logged) (gitsafe.Hash, error) {
	r, err := q.Tasks.Read(entry.Name)
	if err != nil || r.Origins == nil || len(r.Landings) == 0 || !objects.Has(r.Landed.Head) {
		return gitsafe.Hash{}, err
	}
	before := r.Landings[len(r.Landings)-1]
	commits, err := history.Only(objects, r.Landed.Head, before.Start, before.Landed.Head)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	own, err := history.OldestFirst(objects, r.Landed.Head, history.Among(commits, r.Origins.Own))
	if err != nil {
		return gitsafe.Hash{}, err
	}
	messages := history.Messages(own)
	start, err := objects.FirstParent(entry.Landing.Commit)
	for steps := 1; err == nil && steps < len(messages) && !start.IsZero(); steps++ {
		commit, readErr := history.Read(objects, start)
		if readErr != nil || !slices.Contains(messages, commit.Message) {
			return start, readErr
		}
		start, err = objects.FirstParent(start)
	}
	return start, err
}

// refuseUndo gives the git command that reverts what an update was to take back.
func (q Queue) refuseUndo(text string, update gitsafe.RefUpdate) error {
	commits := []gitsafe.Hash{update.From}
	if !update.To.IsZero() {
		var err error
		commits, err = history.Line(update.Store, update.From, update.To)
		if err != nil {
			return err
		}
	}
	tip, err := q.Repo.Ref(update.Name)
	if err != nil {
		return err
	}
	later, err := history.Only(update.Store, tip, update.From)
	if err != nil {
		return err
	}
	var index history.Index
	revert, err := index.FindRevert(update.Store, later, commits)
	if err != nil {
		return err
	}
	reapplied, err := index.FindRevert(update.Store, later, []gitsafe.Hash{revert})
	if err != nil {
		return err
	}
	if !revert.IsZero() && reapplied.IsZero() {
		return problem.Refusal(text, fmt.Sprintf("%.12s has reverted it already", revert))
	}
	var names []string
	command := "git revert"
	for _, hash := range slices.Backward(commits) {
		commit, err := history.Read(update.Store, hash)
		if err != nil {
			return err
		}
		if len(commit.Parents) > 1 {
			command = "git revert -m 1"
		}
		names = append(names, fmt.Sprintf("%.12s", hash))
	}
	return problem.Refusal(text, fmt.Sprintf("on %s, run `%s %s`", history.ShortName(update.Name), command, strings.Join(names, " ")))
}
