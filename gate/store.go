package gate

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
)

const formatVersion = 1

// A pass is a stored result. Its log lies beside it.
type pass struct {
	Version    int    `json:"version"`
	Tree       string `json:"tree"`
	DurationMS int64  `json:"duration_ms"`
	Flaky      bool   `json:"flaky"`
}

// state is what is known of one checkout.
type state struct {
	Version int `json:"version"`
	// Ran holds the key with which each gate's output was made.
	Ran  map[string]string  `json:"ran"`
	Last map[string]lastRun `json:"last"`
	// Inputs holds digests of Tree, by those of the patterns.
	Tree   string            `json:"tree"`
	Inputs map[string]string `json:"inputs"`
}

type lastRun struct {
	Tree  string `json:"tree"`
	Parts parts  `json:"parts"`
}

func readJSON[T any](path string) (value T, ok bool) {
	data, err := os.ReadFile(path)
	ok = err == nil && json.Unmarshal(data, &value) == nil
	return value, ok
}

func writeJSON[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "draft-")
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		os.Remove(draft.Name())
	}
	return err
}

func (c *check) loadState() {
	var ok bool
	if c.state, ok = readJSON[state](c.Dir + "/state.json"); !ok || c.state.Version != formatVersion || c.state.Last == nil {
		c.state = state{Version: formatVersion, Last: map[string]lastRun{}}
	}
}

func (c *check) saveState() error {
	c.unsaved = false
	return writeJSON(c.Dir+"/state.json", c.state)
}

// passPaths returns where a pass may lie: clean for this very tree, clean for these inputs, and warm.
func (c *check) passPaths(j *job) (exact, clean, warm string) {
	exact, clean = filepath.Join(c.Store, j.key), filepath.Join(c.Store, j.key)
	if len(j.Inputs) > 0 {
		exact += "-" + c.Tree
	}
	return exact, clean, filepath.Join(c.Dir, "passes", j.key)
}

func (c *check) recall(j *job) (Result, bool) {
	exact, clean, warm := c.passPaths(j)
	paths := []string{exact, clean, warm}
	if c.Clean {
		paths = paths[:1]
	}
	for _, path := range paths {
		if p, ok := readJSON[pass](path + ".json"); ok && p.Version == formatVersion && !c.NoCache && !j.NoCache {
			return Result{Name: j.Name, Status: Passed, Cached: true, DurationMS: p.DurationMS, Log: path + ".log", Clean: path != warm, Flaky: p.Flaky}, true
		}
	}
	return Result{}, false
}

// remember stores a pass. A failure withdraws the passes that it contradicts.
func (c *check) remember(j *job) error {
	exact, clean, warm := c.passPaths(j)
	if j.result.Status != Passed {
		os.Remove(warm + ".json")
		if c.fresh {
			os.Remove(exact + ".json")
			os.Remove(clean + ".json")
		}
		return nil
	}
	paths := map[string]bool{warm: true}
	if j.NoCache {
		return nil
	} else if c.fresh {
		paths = map[string]bool{exact: true, clean: true}
	}
	for path := range paths {
		if err := writeJSON(path+".json", pass{formatVersion, c.Tree, j.result.DurationMS, j.result.Flaky}); err != nil {
			return err
		}
		_ = os.Link(j.result.Log, path+".log")
	}
	return nil
}
