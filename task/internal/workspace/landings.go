package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// maxLogged is how many landings the list keeps.
const maxLogged = 200

// A landingLog has the latest landings of a repository, oldest first. Each is added before its
// branch moves, so it counts only if that has it. It changes under the merge lock. The JSON names are stored state.
type landingLog struct {
	Version  int      `json:"version"`
	Landings []Logged `json:"landings"`
}

// Logged is an entry of the list of landings.
type Logged struct {
	Name    string          `json:"name"`
	IsTask  bool            `json:"task,omitempty"`
	Group   string          `json:"group,omitempty"`
	Time    time.Time       `json:"time"`
	Landing history.Landing `json:"landing"`
	// Roots let an undo bring the task back.
	Roots
}

// Trace returns what a log knows of an entry's task, up to that entry.
func (entry Logged) Trace(log []Logged) Trace {
	trace := Trace{Name: entry.Name, Group: entry.Group, Roots: entry.Roots, Last: entry.Landing}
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

func (s *Store) readLandings() ([]Logged, error) {
	path := s.Dir.Landings()
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the list of landings: %w", err)
	}
	var log landingLog
	if err := json.Unmarshal(data, &log); err != nil {
		s.Events.Notice(path + " is damaged, so `taskr undo` has lost its list of landings")
		return nil, nil
	}
	if log.Version > 1 {
		return nil, problem.Usage(fmt.Sprintf("%s has format %d, and this taskr reads up to 1", path, log.Version), "upgrade taskr")
	}
	return log.Landings, nil
}

// Landings returns the latest ones, oldest first, with the names that their branches have now.
func (s *Store) Landings() ([]Logged, error) {
	log, err := s.readLandings()
	if err != nil {
		return nil, err
	}
	renames := history.Renames{Repo: s.Repo}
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

// WriteLandings replaces the list. The caller holds the merge lock.
func (s *Store) WriteLandings(landings []Logged) error {
	data, err := json.Marshal(landingLog{Version: 1, Landings: landings[max(0, len(landings)-maxLogged):]})
	if err != nil {
		return fmt.Errorf("encode the list of landings: %w", err)
	}
	return statedir.WriteFile(s.Dir.Landings(), data, 0o600)
}

// AddLandings appends to the list. The caller holds the merge lock.
func (s *Store) AddLandings(entries ...Logged) error {
	landings, err := s.readLandings()
	if err != nil {
		return err
	}
	return s.WriteLandings(append(landings, entries...))
}
