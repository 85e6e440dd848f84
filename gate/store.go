package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// formatVersion is in every stored pass and state. A file of another version is ignored.
const formatVersion = 1

// A pass is the stored result of a gate that passed.
type pass struct {
	Version    int    `json:"version"`
	Tree       string `json:"tree"`
	DurationMS int64  `json:"duration_ms"`
	Flaky      bool   `json:"flaky"`
}

// A passPlace is where a pass may be stored, with its log beside it.
type passPlace struct {
	dir, name string
	clean     bool
}

func (p passPlace) passPath() string { return filepath.Join(p.dir, p.name+".json") }
func (p passPlace) logPath() string  { return filepath.Join(p.dir, p.name+".log") }

// warmPlace is for a pass that counts only in the checkout that made it.
func (c *check) warmPlace(j *job) passPlace {
	return passPlace{dir: filepath.Join(c.request.Dir, "passes"), name: j.key}
}

// cleanPlaces are for a pass that counts anywhere. The first is for this very
// tree. A gate with Inputs has a second, for any tree with the same inputs.
func (c *check) cleanPlaces(j *job) []passPlace {
	byKey := passPlace{dir: c.request.Store, name: j.key, clean: true}
	if len(j.gate.Inputs) == 0 {
		// The key already covers the whole tree.
		return []passPlace{byKey}
	}
	byKeyAndTree := passPlace{dir: c.request.Store, name: j.key + "-" + c.request.Tree, clean: true}
	return []passPlace{byKeyAndTree, byKey}
}

// acceptedPlaces are those from which the request accepts a pass, the best first.
func (c *check) acceptedPlaces(j *job) []passPlace {
	switch {
	case c.request.NoCache || j.gate.NoCache:
		return nil
	case c.request.Clean:
		return c.cleanPlaces(j)[:1]
	default:
		return append(c.cleanPlaces(j), c.warmPlace(j))
	}
}

// findPass returns the result that a stored pass gives. One that cannot be read does not count.
func (c *check) findPass(j *job) (result Result, found bool) {
	for _, place := range c.acceptedPlaces(j) {
		stored, err := readJSON[pass](place.passPath())
		if err != nil || stored.Version != formatVersion {
			continue
		}
		return Result{
			Name:       j.gate.Name,
			Status:     Passed,
			Cached:     true,
			DurationMS: stored.DurationMS,
			Log:        place.logPath(),
			Clean:      place.clean,
			Flaky:      stored.Flaky,
		}, true
	}
	return Result{}, false
}

func (c *check) storePass(j *job) error {
	if j.gate.NoCache {
		return nil
	}
	places := []passPlace{c.warmPlace(j)}
	if c.fresh {
		places = c.cleanPlaces(j)
	}
	stored := pass{Version: formatVersion, Tree: c.request.Tree, DurationMS: j.result.DurationMS, Flaky: j.result.Flaky}
	for _, place := range places {
		if err := writeJSON(place.passPath(), stored); err != nil {
			return fmt.Errorf("store the pass of %s: %w", j.gate.Name, err)
		}
		// A pass counts without its log, and the log of an earlier pass may be there already.
		_ = os.Link(j.result.Log, place.logPath())
	}
	return nil
}

// withdrawPasses removes the passes that a failure contradicts. A failure in a
// used checkout may be that checkout's fault, so it leaves the clean ones.
func (c *check) withdrawPasses(j *job) error {
	places := []passPlace{c.warmPlace(j)}
	if c.fresh {
		places = append(places, c.cleanPlaces(j)...)
	}
	for _, place := range places {
		if err := removeIfPresent(place.passPath()); err != nil {
			return fmt.Errorf("withdraw the pass of %s: %w", j.gate.Name, err)
		}
	}
	return nil
}

func readJSON[T pass | checkoutState](path string) (T, error) {
	var value T
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(data, &value)
	return value, err
}

// writeJSON replaces a file in one step, since other processes may be reading it.
func writeJSON[T pass | checkoutState](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if _, err := draft.Write(data); err != nil {
		draft.Close()
		return err
	}
	if err := draft.Close(); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func removeIfPresent(path string) error {
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
