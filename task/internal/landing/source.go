package landing

import (
	"cmp"
	"fmt"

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
	Label         string
	Commit        gitsafe.Hash
	SquashMessage string

	// The rest is known only of a task.
	Start   gitsafe.Hash
	Origins *history.Origins
	// OwnTarget is the tip of the task's own target, if that exists.
	OwnTarget gitsafe.Hash
	// Landed is its previous landing, if it has had one.
	Landed history.Landing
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
		Objects:       objects,
		Label:         history.ShortName(r.Branch()),
		Commit:        r.Head,
		SquashMessage: r.CommitMessage(),
		Start:         r.Start,
		Origins:       origins,
		OwnTarget:     ownTarget,
		Landed:        r.Landed,
	}, nil
}

// landingOn returns the previous landing if a target still has it, and else the zero one.
func (s Source) landingOn(tip gitsafe.Hash) (history.Landing, error) {
	onTarget, err := history.Contains(s.Objects, tip, s.Landed.Commit)
	if err != nil || !onTarget {
		return history.Landing{}, err
	}
	return s.Landed, nil
}

// droppedAmong picks the commits that the task got from its target, and that have since
// been amended or reset out of it. With --into, that is still the target that the task began on.
func (s Source) droppedAmong(commits []gitsafe.Hash) ([]gitsafe.Hash, error) {
	if len(commits) == 0 || s.OwnTarget.IsZero() {
		return nil, nil
	}
	notOnOwnTarget, err := history.Only(s.Objects, s.Commit, s.OwnTarget)
	if err != nil {
		return nil, err
	}
	onOwnTarget := history.Except(commits, notOnOwnTarget)
	return s.Origins.Dropped(s.Objects, history.Except(commits, onOwnTarget))
}

// forkPoint returns the commit from which the work's own side is shown.
func (s Source) forkPoint(targetTip gitsafe.Hash) (gitsafe.Hash, error) {
	if buildsOnLanding := !s.Start.IsZero() && s.Start == s.Landed.Head; buildsOnLanding {
		return s.Start, nil
	}
	fork, err := history.ForkPoint(s.Objects, s.Commit, targetTip)
	if unrelated := fork == s.Commit; unrelated {
		return cmp.Or(s.Start, fork), err
	}
	return fork, err
}
