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
	Rewrote    bool   `json:"rewrote,omitempty"`
	// Owner is empty in the first release's passes.
	Owner owner `json:"owner,omitempty"`
}

// An owner says whose code was in the tree that a pass was made on. See [Lineage].
type owner string

const (
	ownTree     owner = "own"
	foreignTree owner = "foreign"
)

// A passPlace is where a pass may be stored, with its log beside it.
type passPlace struct {
	dir, name string
	clean     bool
}

func (p passPlace) passPath() string { return filepath.Join(p.dir, p.name+".json") }
func (p passPlace) logPath() string  { return filepath.Join(p.dir, p.name+".log") }

// warmPlace is for a pass that counts only in the checkout that made it.
func (c *check) warmPlace(key string) passPlace {
	return passPlace{dir: filepath.Join(c.request.Dir, "passes"), name: key}
}

// treePlace is for a clean pass that was made on one tree.
func (c *check) treePlace(g Gate, key, tree string) passPlace {
	if len(g.Inputs) == 0 {
		// The key already covers the whole tree.
		return c.sharedPlace(key)
	}
	return passPlace{dir: c.request.Store, name: key + "-" + tree, clean: true}
}

// sharedPlace is for a clean pass that counts for any tree with the same inputs.
func (c *check) sharedPlace(key string) passPlace {
	return passPlace{dir: c.request.Store, name: key, clean: true}
}

// A passSource is a place to look for a pass, and the condition on which one that is there counts.
type passSource struct {
	place passPlace
	// counts is nil if any does.
	counts func(pass) bool
}

// passSources are all that can hold a job's pass, the best first.
func (c *check) passSources(j *job) []passSource {
	tree := c.request.Tree
	lineage := c.request.Lineage
	sources := []passSource{{place: c.treePlace(j.gate, j.key, tree)}}
	if len(j.gate.Inputs) > 0 {
		isShared := func(p pass) bool {
			madeHere := p.Tree == c.state.LastRuns[j.gate.Name].Tree
			return p.Owner == ownTree || madeHere || lineage.accepts(p.Tree)
		}
		sources = append(sources, passSource{place: c.sharedPlace(j.key), counts: isShared})
	}
	if len(j.gate.Inputs) > 0 && lineage.BaseTree != "" {
		isAccepted := func(p pass) bool { return lineage.accepts(p.Tree) }
		sources = append(sources, passSource{place: c.treePlace(j.gate, j.key, lineage.BaseTree), counts: isAccepted})
	}
	sources = append(sources, passSource{place: c.warmPlace(j.key)})

	if j.firstReleaseKey != j.key {
		// Such a pass names neither the files behind links nor the commits. The
		// same tree has the same files, and a single commit has no earlier states to hide.
		stillHolds := func(p pass) bool {
			return p.Owner == "" && p.Tree == tree && (!j.readsCommits || lineage.isSingleCommit())
		}
		sources = append(sources,
			passSource{place: c.treePlace(j.gate, j.firstReleaseKey, tree), counts: stillHolds},
			passSource{place: c.warmPlace(j.firstReleaseKey), counts: stillHolds})
	}
	return sources
}

// read returns the pass that counts there, if any. One that cannot be read does not.
func (s passSource) read() (stored pass, found bool) {
	stored, err := readJSON[pass](s.place.passPath())
	if err != nil || stored.Version != formatVersion {
		return pass{}, false
	}
	return stored, s.counts == nil || s.counts(stored)
}

// findPass returns the result that a stored pass gives.
func (c *check) findPass(j *job) (result Result, found bool) {
	if c.request.NoCache || j.gate.NoCache {
		return Result{}, false
	}
	for _, source := range c.passSources(j) {
		stored, found := source.read()
		if !found {
			continue
		}
		isCleanPassOfTree := source.place.clean && stored.Tree == c.request.Tree
		if c.request.Clean && !isCleanPassOfTree {
			continue
		}
		return Result{
			Name:       j.gate.Name,
			Status:     Passed,
			Cached:     true,
			DurationMS: stored.DurationMS,
			Log:        source.place.logPath(),
			Clean:      source.place.clean,
			Flaky:      stored.Flaky,
			Rewrote:    stored.Rewrote,
		}, true
	}
	return Result{}, false
}

// placesToStore returns where the pass of a job that has just run belongs.
func (c *check) placesToStore(j *job) []passPlace {
	forTree := c.treePlace(j.gate, j.key, c.request.Tree)
	switch {
	case j.gate.NoCache, c.request.Advisory:
		return nil
	case !c.fresh:
		return []passPlace{c.warmPlace(j.key)}
	case len(j.gate.Inputs) == 0:
		return []passPlace{forTree}
	case c.request.Lineage.Foreign:
		return []passPlace{forTree, c.warmPlace(j.key)}
	default:
		return []passPlace{forTree, c.sharedPlace(j.key)}
	}
}

func (c *check) storePass(j *job) error {
	stored := pass{
		Version:    formatVersion,
		Tree:       c.request.Tree,
		DurationMS: j.result.DurationMS,
		Flaky:      j.result.Flaky,
		Rewrote:    j.result.Rewrote,
		Owner:      ownTree,
	}
	if c.request.Lineage.Foreign {
		stored.Owner = foreignTree
	}
	for _, place := range c.placesToStore(j) {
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
	for _, source := range c.passSources(j) {
		if source.place.clean && !c.fresh {
			continue
		}
		if _, found := source.read(); !found {
			continue
		}
		if err := removeIfPresent(source.place.passPath()); err != nil {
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
