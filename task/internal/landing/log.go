package landing

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// maxLogged is how many landings `taskr undo` knows of.
const maxLogged = 200

// A landingLog has the latest landings of a repository, oldest first. Each is added before its
// branch moves, so it counts only if that has it. It changes under the merge lock. The JSON names are stored state.
type landingLog struct {
	Version  int      `json:"version"`
	Landings []logged `json:"landings"`
}

type logged struct {
	Name    string          `json:"name"`
	IsTask  bool            `json:"task,omitempty"`
	Group   string          `json:"group,omitempty"`
	Time    time.Time       `json:"time"`
	Landing history.Landing `json:"landing"`
	// Roots let an undo bring the task back.
	workspace.Roots
}

// trace returns what a log knows of an entry's task, up to that entry.
func (entry logged) trace(log []logged) workspace.Trace {
	trace := workspace.Trace{Name: entry.Name, Group: entry.Group, Roots: entry.Roots, Last: entry.Landing}
	for _, other := range log {
		if other == entry {
			break
		}
		if other.Name == entry.Name && !other.Created.IsZero() && other.Created.Equal(entry.Created) {
			trace.Earlier = append(trace.Earlier, other.Landing)
		}
	}
	return trace
}

func (q Queue) readLog() ([]logged, error) {
	path := q.Dir.Landings()
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the list of landings: %w", err)
	}
	var log landingLog
	if err := json.Unmarshal(data, &log); err != nil {
		q.Events.Notice(path + " is damaged, so `taskr undo` has lost its list of landings")
		return nil, nil
	}
	if log.Version > 1 {
		return nil, problem.Usage(fmt.Sprintf("%s has format %d, and this taskr reads up to 1", path, log.Version), "upgrade taskr")
	}
	return log.Landings, nil
}

// followedLog has the names that the branches have now.
func (q Queue) followedLog() ([]logged, error) {
	log, err := q.readLog()
	if err != nil {
		return nil, err
	}
	renames := history.Renames{Repo: q.Repo}
	for i := range log {
		entry := &log[i]
		for _, ref := range []*string{&entry.Landing.Ref, &entry.Target} {
			*ref, err = renames.Follow(*ref, entry.Time)
			if err != nil {
				return nil, err
			}
		}
	}
	return log, nil
}

func (q Queue) writeLog(landings []logged) error {
	data, err := json.Marshal(landingLog{Version: 1, Landings: landings[max(0, len(landings)-maxLogged):]})
	if err != nil {
		return fmt.Errorf("encode the list of landings: %w", err)
	}
	return statedir.WriteFile(q.Dir.Landings(), data, 0o600)
}

func (q Queue) addToLog(entries ...logged) error {
	landings, err := q.readLog()
	if err != nil {
		return err
	}
	return q.writeLog(append(landings, entries...))
}

// LandedTry names the try of a group that has landed, or been proposed, since the oldest of some records of that group was made, if one has.
func (q Queue) LandedTry(group string, records []record.Record) (string, error) {
	log, err := q.followedLog()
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
