package landing

import (
	"slices"

	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// LandedTry names the try of a group that has landed, or been proposed, since the oldest of some records of that group was made, if one has.
func (q Queue) LandedTry(group string, records []record.Record) (string, error) {
	log, err := q.Tasks.Landings()
	if err != nil {
		return "", err
	}
	objects, err := q.Repo.OpenStore("")
	if err != nil {
		return "", err
	}
	defer objects.Close()
	for _, entry := range log {
		// An earlier group may have had the same name.
		isRival := func(r record.Record) bool { return r.Group == group && r.Created.Before(entry.Time) }
		if entry.Group != group || !slices.ContainsFunc(records, isRival) {
			continue
		}
		if stands, err := history.BranchContains(q.Repo, objects, entry.Landing.Ref, entry.Landing.Commit); err != nil || stands {
			return entry.Name, err
		}
	}
	return "", nil
}
