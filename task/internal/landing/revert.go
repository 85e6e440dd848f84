package landing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// This file finds the git command for a landing that cannot be undone.

// refuseLandedElsewhere gives the revert for a task whose last landing taskr did not make.
func (q Queue) refuseLandedElsewhere(objects *gitsafe.Store, r record.Record) error {
	start, err := guessStart(objects, r)
	if err != nil {
		return err
	}
	const format = "%s got onto %s with %.12s, and taskr does not know what else came with it"
	text := fmt.Sprintf(format, r.Name, history.ShortName(r.Landed.Ref), r.Landed.Commit)
	return q.refuseUndo(text, gitsafe.RefUpdate{Name: r.Landed.Ref, From: r.Landed.Commit, To: start, Store: objects})
}

// guessStart goes by their messages to find the commit below those that have the work of a task's last landing.
func guessStart(objects *gitsafe.Store, r record.Record) (gitsafe.Hash, error) {
	if r.Origins == nil || len(r.Landings) == 0 || !objects.Has(r.Landed.Head) {
		return gitsafe.Hash{}, nil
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
	start, err := objects.FirstParent(r.Landed.Commit)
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
	commits, revert, err := withoutReverted(update.Store, commits, later)
	if err != nil {
		return err
	}
	if len(commits) == 0 {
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

// withoutReverted drops the commits that later ones have reverted for good, and returns one of those reverts.
func withoutReverted(objects *gitsafe.Store, commits, later []gitsafe.Hash) (standing []gitsafe.Hash, aRevert gitsafe.Hash, err error) {
	var index history.Index
	for _, commit := range commits {
		revert, err := index.FindRevert(objects, later, []gitsafe.Hash{commit})
		if err != nil {
			return nil, aRevert, err
		}
		reapplied, err := index.FindRevert(objects, later, []gitsafe.Hash{revert})
		if err != nil {
			return nil, aRevert, err
		}
		if revert.IsZero() || !reapplied.IsZero() {
			standing = append(standing, commit)
		} else {
			aRevert = revert
		}
	}
	return standing, aRevert, nil
}
