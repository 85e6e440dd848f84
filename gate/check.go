package gate

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/taskr-dev/taskr/confine"
)

// Checkout is the directory in which gates run.
type Checkout interface {
	// Reset removes the directory with its private home and caches.
	Reset() error
	// Sync makes it hold the tree under test, and returns the sandbox around it.
	Sync() (*confine.Sandbox, error)
	// Drift reports whether a tracked file was touched since the last Sync or
	// Restore, and counts the further files that the next Sync will remove.
	Drift() (tracked bool, strays int, err error)
	// Restore puts the tracked files back.
	Restore() error
}

// File is a path of the tree, and an id that changes with its mode or content.
type File struct{ Path, ID string }

// Request asks for a verdict. Only one check at a time may use a Checkout and its Dir.
type Request struct {
	Plan     *Plan
	Policy   *confine.Policy
	Checkout Checkout
	// Tree names what is checked, and Base the commit that it is compared with.
	Tree, Base string
	// Files lists the tree. Changed, which is optional, lists the paths that differ from an earlier one.
	Files   func() ([]File, error)
	Changed func(since string) []string
	// Context holds further digests for every key, by the words that name them to people.
	Context map[string]string

	// Dir is for this checkout's logs and warm passes, Store for clean passes,
	// and Slots for the locks that processes share. No sandbox may see them.
	Dir, Store, Slots string
	// Jobs bounds the gates that run at once in this check, and Capacity those of all processes.
	Jobs, Capacity int

	// Clean accepts only clean passes of this very tree. NoCache accepts none.
	// Both start from a fresh checkout if anything has to run.
	Clean, NoCache bool

	// LogLimit is in bytes. In the logs, Rename's first string becomes its second.
	LogLimit int64
	Rename   [2]string
	// Report, if set, learns of each change of a gate's status, one call at a time.
	Report func(Result)
}

type job struct {
	Gate
	needs  []*job
	parts  parts
	key    string
	result Result

	mustRun, started, overlapped, done bool
	err                                error
}

type check struct {
	Request
	files     func() ([]File, error)
	state     state
	unsaved   bool
	setup     *job
	jobs      []*job
	box       *confine.Sandbox
	fresh     bool
	strays    int
	reporting sync.Mutex
}

// Check runs what has no stored pass. A failing gate is not an error.
func Check(ctx context.Context, r Request) (Verdict, error) {
	c := &check{Request: r, files: sync.OnceValues(r.Files)}
	v := Verdict{Tree: r.Tree, Isolation: r.Policy.Isolation(), Gates: []Result{}}
	c.loadState()
	err := c.plan()
	if err == nil && slices.ContainsFunc(c.jobs, func(j *job) bool { return j.mustRun }) {
		err = c.prepare()
	}
	if err == nil {
		err = c.schedule(ctx)
	}
	if c.unsaved {
		err = errors.Join(err, c.saveState())
	}
	if err != nil {
		return v, err
	}
	for _, j := range c.jobs {
		if j != c.setup {
			v.Gates = append(v.Gates, j.result)
		} else if j.mustRun {
			v.Setup = &j.result
		}
	}
	v.Passed = len(v.Gates) > 0 && !slices.ContainsFunc(v.Gates, func(r Result) bool { return r.Status != Passed })
	return v, nil
}

// Prepare syncs the checkout and runs setup if it is due, for a command that is
// no gate. If setup fails, its result is returned instead of a sandbox.
func Prepare(ctx context.Context, r Request) (*confine.Sandbox, *Result, error) {
	r.Plan = &Plan{setup: r.Plan.setup}
	c := &check{Request: r, files: sync.OnceValues(r.Files)}
	c.loadState()
	if err := c.plan(); err != nil {
		return nil, nil, err
	}
	command := &job{mustRun: true, done: true, needs: slices.Clone(c.jobs)}
	c.jobs = append(c.jobs, command)
	if err := c.prepare(); err != nil {
		return nil, nil, err
	}
	if err := errors.Join(c.schedule(ctx), c.saveState()); err != nil || c.setup == nil || c.setup.result.Status == Passed {
		return c.box, nil, err
	}
	return nil, &c.setup.result, nil
}

// plan computes the keys and finds the stored passes.
func (c *check) plan() error {
	byName := map[string]*job{}
	if len(c.Plan.setup.Run) > 0 {
		c.setup = &job{Gate: c.Plan.setup, result: Result{Name: SetupName, Status: Passed}}
		c.jobs = append(c.jobs, c.setup)
		if err := c.keyOf(c.setup); err != nil {
			return err
		}
	}
	for _, g := range c.Plan.gates {
		j := &job{Gate: g}
		if c.setup != nil {
			j.needs = append(j.needs, c.setup)
		}
		for _, name := range g.Needs {
			j.needs = append(j.needs, byName[name])
		}
		if err := c.keyOf(j); err != nil {
			return err
		}
		var stored bool
		if j.result, stored = c.recall(j); !stored {
			j.mustRun, j.result = true, Result{Name: g.Name, Reason: c.why(j)}
		}
		byName[g.Name], c.jobs = j, append(c.jobs, j)
	}
	return nil
}

// prepare readies the checkout, and adds the gates whose output is not in it.
func (c *check) prepare() (err error) {
	c.fresh = c.Clean || c.NoCache || c.state.Ran == nil
	if !c.fresh {
		// What a gate left may be more than a sync can undo.
		c.box, err = c.Checkout.Sync()
		c.fresh = err != nil
	}
	if c.fresh {
		c.state.Ran = nil
		os.Remove(c.Dir + "/state.json") // so that a reset that is cut short is done again
		if err := c.Checkout.Reset(); err != nil {
			return err
		}
		if c.box, err = c.Checkout.Sync(); err != nil {
			return err
		}
		c.state.Ran = map[string]string{}
	}
	for _, j := range slices.Backward(c.jobs) {
		for _, need := range j.needs {
			if j.mustRun && !need.mustRun && c.state.Ran[need.Name] != need.key {
				need.mustRun, need.result = true, Result{Name: need.Name, Reason: j.Name + " needs its output here"}
				if need == c.setup {
					need.result.Reason = c.why(need)
				}
			}
		}
		if j.mustRun {
			delete(c.state.Ran, j.Name)
		}
	}
	return c.saveState()
}

func (c *check) report(r Result) {
	c.reporting.Lock()
	defer c.reporting.Unlock()
	if c.Report != nil {
		c.Report(r)
	}
}
