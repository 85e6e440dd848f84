package landing

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// Source is work that could land: a task's, or a plain branch.
type Source struct {
	// Objects has the work, and takes the objects of the merge.
	Objects *gitsafe.Store
	// Label names it in messages and conflict markers.
	Label  string
	Commit gitsafe.Hash
	// Summary is the message of a squash in which no commit has a telling one.
	Summary string

	// The rest is known only of a task.
	Task    string
	Start   gitsafe.Hash
	Origins *history.Origins
	// OwnTarget is the tip of the task's own target, if that exists.
	OwnTarget gitsafe.Hash
	// Landings are its earlier ones, newest first.
	Landings []history.Landing
	// Below is the last commit that it took from its parent, if it has one.
	Below gitsafe.Hash
}

// taskSource is a task's work as of the snapshot in its record.
func taskSource(repo *gitsafe.Repo, objects *gitsafe.Store, r record.Record) (Source, error) {
	ownTarget, err := repo.Ref(r.Target)
	if err != nil {
		return Source{}, err
	}
	origins, err := workspace.OriginsOf(repo, objects, r)
	if err != nil {
		return Source{}, fmt.Errorf("find where the commits of %s came from: %w", r.Name, err)
	}
	return Source{
		Objects:   objects,
		Label:     history.ShortName(r.Branch()),
		Commit:    r.Head,
		Summary:   r.CommitMessage(),
		Task:      r.Name,
		Start:     r.Start,
		Origins:   origins,
		OwnTarget: ownTarget,
		Landings:  r.AllLandings(),
		Below:     r.After.Base,
	}, nil
}

// droppedAmong asks about the target that the task began on, also with --into.
func (s Source) droppedAmong(commits []gitsafe.Hash) ([]gitsafe.Hash, error) {
	return s.Origins.Dropped(s.Objects, commits, s.Commit, s.OwnTarget)
}

// ownUnlanded returns the task's own commits that are in none of its landings and proposals, nor in some other commits.
func (s Source) ownUnlanded(others ...gitsafe.Hash) ([]gitsafe.Hash, error) {
	if s.Origins == nil {
		return nil, nil
	}
	known := slices.Clone(others)
	for _, landing := range s.Landings {
		known = append(known, landing.Head)
	}
	commits, err := history.Only(s.Objects, s.Commit, known...)
	return history.Among(commits, s.Origins.Own), err
}

// forkPoint returns the commit from which the work's own side is shown. The target has the work of some commits.
func (s Source) forkPoint(had ...gitsafe.Hash) (gitsafe.Hash, error) {
	fork, err := history.ForkPoint(s.Objects, s.Commit, had...)
	if unrelated := fork == s.Commit; unrelated {
		return cmp.Or(s.Start, fork), err
	}
	return fork, err
}

// marked returns the commits that must not land, since they have conflicts that are not resolved yet.
func (s Source) marked() []gitsafe.Hash {
	if s.Origins == nil {
		return nil
	}
	return s.Origins.Marked
}
