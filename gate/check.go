package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// Files lists the tree.
	Files func() ([]File, error)
	// Changed, if set, lists the paths that differ from an earlier tree.
	Changed func(since string) []string
	// Context holds further digests for every key. Their names say in
	// [Result.Reason] what has changed. The names are hashed too, so stored passes
	// stop counting if one is reworded. With a space in it, no name can be a gate's.
	Context map[string]string

	// Dir is for this checkout's logs and warm passes, Store for clean passes,
	// and Slots for the locks that processes share. No sandbox may see them.
	Dir, Store, Slots string
	// Jobs bounds the gates that run at once in this check, and Capacity those of all processes.
	Jobs, Capacity int

	// Clean accepts only clean passes of this very tree. NoCache accepts none.
	// Both start from a fresh checkout if anything has to run.
	Clean, NoCache bool

	// LogLimit is in bytes.
	LogLimit int64
	// Rename's first string becomes its second in the logs.
	Rename [2]string
	// Report, if set, learns of each change of a gate's status, one call at a time.
	Report func(Result)
}

// Check runs what has no stored pass. A failing gate is not an error.
func Check(ctx context.Context, r Request) (Verdict, error) {
	c := newCheck(r)
	err := c.runGates(ctx)
	// What was learnt before an error is saved too.
	saveErr := c.state.saveIfChanged()
	if err := errors.Join(err, saveErr); err != nil {
		return c.emptyVerdict(), err
	}
	return c.verdict(), nil
}

// Prepare syncs the checkout and runs setup if it is due, for a command that is
// no gate. If setup fails, its result is returned instead of a sandbox.
func Prepare(ctx context.Context, r Request) (*confine.Sandbox, *Result, error) {
	r.Plan = &Plan{setup: r.Plan.setup}
	c := newCheck(r)
	err := c.runSetup(ctx)
	saveErr := c.state.saveIfChanged()
	if err := errors.Join(err, saveErr); err != nil {
		return nil, nil, err
	}
	if c.setup != nil && c.setup.result.Status != Passed {
		return nil, &c.setup.result, nil
	}
	return c.sandbox, nil, nil
}

// A job is a gate, or setup, within one check.
type job struct {
	gate Gate
	// needs are the jobs that must pass first. Every gate needs setup.
	needs []*job
	parts keyParts
	key   string
	// mustRun is unset if result is already known, as from a stored pass.
	mustRun bool
	result  Result
}

func (j *job) isSetup() bool {
	return j.gate.Name == SetupName
}

// requireRun drops any result that the job had, and notes why it has to run.
func (j *job) requireRun(reason string) {
	j.mustRun = true
	j.result = Result{Name: j.gate.Name, Reason: reason}
}

// A check is one call of Check or Prepare.
type check struct {
	request Request
	// files lists the tree. It does the work once at most.
	files func() ([]File, error)
	state *checkoutState

	// jobs are in the plan's order, after setup if there is one.
	jobs  []*job
	setup *job

	// sandbox and fresh are set by prepareCheckout. A fresh checkout was made
	// from nothing for this check, so the passes that it gives are clean.
	sandbox *confine.Sandbox
	fresh   bool

	reportLock sync.Mutex
}

func newCheck(r Request) *check {
	return &check{request: r, files: sync.OnceValues(r.Files), state: loadState(r.Dir)}
}

func (c *check) runGates(ctx context.Context) error {
	if err := c.planJobs(); err != nil {
		return err
	}
	// If every gate has a stored pass, the checkout is not even looked at.
	if slices.ContainsFunc(c.jobs, func(j *job) bool { return j.mustRun }) {
		if err := c.prepareCheckout(); err != nil {
			return err
		}
		c.requireMissingOutputs()
	}
	return c.runJobs(ctx)
}

func (c *check) runSetup(ctx context.Context) error {
	if err := c.planJobs(); err != nil {
		return err
	}
	if err := c.prepareCheckout(); err != nil {
		return err
	}
	if c.setup != nil && !c.state.hasOutputOf(c.setup) {
		c.setup.requireRun(c.reasonToRun(c.setup))
	}
	return c.runJobs(ctx)
}

// planJobs makes a job of each gate, and requires a run of those without a stored pass.
func (c *check) planJobs() error {
	plan := c.request.Plan
	if plan.hasSetup() {
		// Setup has no stored passes. It counts as passed until something needs its output.
		c.setup = &job{gate: plan.setup, result: Result{Name: SetupName, Status: Passed}}
		if err := c.computeKey(c.setup); err != nil {
			return err
		}
		c.jobs = append(c.jobs, c.setup)
	}
	byName := map[string]*job{}
	for _, g := range plan.gates {
		j := &job{gate: g}
		if c.setup != nil {
			j.needs = append(j.needs, c.setup)
		}
		for _, name := range g.Needs {
			j.needs = append(j.needs, byName[name])
		}
		if err := c.computeKey(j); err != nil {
			return err
		}
		if result, found := c.findPass(j); found {
			j.result = result
		} else {
			j.requireRun(c.reasonToRun(j))
		}
		byName[g.Name] = j
		c.jobs = append(c.jobs, j)
	}
	return nil
}

// prepareCheckout makes the checkout hold the tree. Where the request allows,
// it keeps the ignored files and the caches that earlier runs left.
func (c *check) prepareCheckout() error {
	wantsFresh := c.request.Clean || c.request.NoCache
	if wantsFresh || !c.state.knowsCheckout() {
		return c.rebuildCheckout()
	}
	sandbox, err := c.request.Checkout.Sync()
	if err != nil {
		// What a gate left may be more than a sync can undo. An error with any
		// other cause will come again.
		return c.rebuildCheckout()
	}
	c.sandbox = sandbox
	return nil
}

func (c *check) rebuildCheckout() error {
	// The state goes first, so that a reset that is cut short is done again.
	if err := c.state.forgetCheckout(); err != nil {
		return err
	}
	if err := c.request.Checkout.Reset(); err != nil {
		return fmt.Errorf("empty the gate checkout: %w", err)
	}
	sandbox, err := c.request.Checkout.Sync()
	if err != nil {
		return fmt.Errorf("prepare the gate checkout: %w", err)
	}
	c.state.noteFreshCheckout()
	c.sandbox = sandbox
	c.fresh = true
	return nil
}

// requireMissingOutputs handles a gate that must run and needs one with a stored
// pass. If the latter's output is not in this checkout, it must run too.
func (c *check) requireMissingOutputs() {
	// Backwards, so that the needs of a job that is added are still to come.
	for _, j := range slices.Backward(c.jobs) {
		if !j.mustRun {
			continue
		}
		for _, need := range j.needs {
			if need.mustRun || c.state.hasOutputOf(need) {
				continue
			}
			if need.isSetup() {
				need.requireRun(c.reasonToRun(need))
			} else {
				need.requireRun(j.gate.Name + " needs its output here")
			}
		}
	}
}

// runJobs gives every job its result.
func (c *check) runJobs(ctx context.Context) error {
	// A run that is killed leaves half an output, so the state on disk must not
	// vouch for any output that is about to be overwritten.
	for _, j := range c.jobs {
		if j.mustRun {
			c.state.forgetOutputOf(j)
		}
	}
	if err := c.state.saveIfChanged(); err != nil {
		return err
	}
	s := scheduler{
		jobs:     c.jobs,
		limit:    cmp.Or(c.request.Jobs, c.request.Capacity, 1),
		checkout: c.request.Checkout,
		run:      c.runJob,
		record:   c.recordRun,
		report:   c.report,
	}
	return s.runAll(ctx)
}

// recordRun keeps what later checks need to know of a job that has run.
func (c *check) recordRun(j *job, output outputFate) error {
	c.state.noteRun(j, c.request.Tree)
	passed := j.result.Status == Passed
	if passed && output == outputKept {
		c.state.noteOutputOf(j)
	}
	switch {
	case j.isSetup():
		return nil
	case passed:
		return c.storePass(j)
	default:
		return c.withdrawPasses(j)
	}
}

func (c *check) report(result Result) {
	if c.request.Report == nil {
		return
	}
	c.reportLock.Lock()
	defer c.reportLock.Unlock()
	c.request.Report(result)
}

func (c *check) emptyVerdict() Verdict {
	return Verdict{Tree: c.request.Tree, Isolation: c.request.Policy.Isolation(), Gates: []Result{}}
}

func (c *check) verdict() Verdict {
	verdict := c.emptyVerdict()
	for _, j := range c.jobs {
		if !j.isSetup() {
			verdict.Gates = append(verdict.Gates, j.result)
		}
	}
	if c.setup != nil && c.setup.mustRun {
		verdict.Setup = &c.setup.result
	}
	allPassed := !slices.ContainsFunc(verdict.Gates, func(r Result) bool { return r.Status != Passed })
	verdict.Passed = allPassed && len(verdict.Gates) > 0
	return verdict
}
