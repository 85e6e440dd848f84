package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/taskr-dev/taskr/confine"
)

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

// A job is a gate, or a setup, within one check.
type job struct {
	gate Gate
	// needs are the jobs that must pass first. All need the plan's own setup.
	needs []*job
	// isNeeded is set if some gate may use the job's output, in this check or a later one.
	isNeeded bool
	// hasArgs is set if the gate was given arguments for this one run.
	hasArgs bool

	parts keyParts
	key   string
	// firstReleaseKey is the key under which the first release stored the job's pass.
	firstReleaseKey string
	// readsCommits is set if the commits since the base are in the key, or in a need's.
	readsCommits bool

	// mustRun is unset if result is already known, as from a stored pass.
	mustRun bool
	result  Result
	// tries counts the runs that led to result, and started is when the first began.
	tries   int
	started time.Time
	// reruns counts the runs that follow a kill for the total limit on memory, and are no tries.
	reruns      int
	awaitsRerun bool
	// log stays open from one try to the next.
	log *Log
}

// mayRetry is false for a gate whose service did not come up.
func (j *job) mayRetry() bool {
	failed := j.result.Status != Passed && j.result.Service == ""
	hasTriesLeft := j.gate.Retries > 0 && j.tries <= j.gate.Retries
	return j.awaitsRerun || (failed && hasTriesLeft)
}

func (j *job) isSetup() bool {
	return j.gate.Role == AsSetup
}

// requireRun drops any result that the job had, and notes why it has to run.
func (j *job) requireRun(reason string) {
	j.mustRun = true
	j.tries = 0
	j.reruns = 0
	j.awaitsRerun = false
	j.result = Result{Name: j.gate.Name, Reason: reason}
}

// A check is one call of Check or PrepareFor.
type check struct {
	request Request
	// files and links list the tree. Each does the work once at most.
	files func() ([]File, error)
	links func() (map[string]Link, error)
	state *checkoutState

	// jobs are in the plan's order, after setup if there is one.
	jobs []*job

	// sandbox and fresh are set by prepareCheckout. A fresh checkout was made for this
	// check, from nothing but the output of shared setups, so the passes that it gives are clean.
	sandbox *confine.Sandbox
	fresh   bool

	reportLock sync.Mutex
}

func newCheck(r Request) *check {
	if r.Links == nil {
		r.Links = func() (map[string]Link, error) { return nil, nil }
	}
	return &check{request: r, files: sync.OnceValues(r.Files), links: sync.OnceValues(r.Links), state: loadState(r.Dir)}
}

func (c *check) runGates(ctx context.Context) error {
	if err := c.planJobs(); err != nil {
		return err
	}
	// If every gate has a stored pass, the checkout is not even looked at.
	if slices.ContainsFunc(c.jobs, func(j *job) bool { return j.mustRun }) {
		if err := c.prepareCheckout(ctx); err != nil {
			return err
		}
		c.requireMissingOutputs()
	}
	return c.runJobs(ctx)
}

// planJobs makes a job of each gate, and requires a run of those without a stored pass.
func (c *check) planJobs() error {
	if err := c.makeJobs(); err != nil {
		return err
	}
	for _, j := range c.jobs {
		if j.isSetup() {
			// A setup has no stored passes. It counts as passed until something needs its output.
			j.result = Result{Name: j.gate.Name, Status: Passed}
		} else if result, found := c.findPass(j); found {
			j.result = result
		} else {
			j.requireRun(c.reasonToRun(j))
		}
	}
	return nil
}

// makeJobs makes the jobs, with their keys.
func (c *check) makeJobs() error {
	plan := c.request.Plan
	definitions := plan.gates
	if plan.hasSetup() {
		definitions = slices.Concat([]Gate{plan.setup}, plan.gates)
	}
	byName := map[string]*job{}
	for _, g := range definitions {
		j := &job{gate: g, isNeeded: g.Role == AsSetup || plan.needed[g.Name], hasArgs: g.Name == plan.withArgs}
		if setup := byName[SetupName]; setup != nil {
			j.needs = append(j.needs, setup)
		}
		for _, name := range g.Needs {
			j.needs = append(j.needs, byName[name])
		}
		if err := c.computeKey(j); err != nil {
			return err
		}
		byName[g.Name] = j
		c.jobs = append(c.jobs, j)
	}
	return nil
}

// prepareCheckout makes the checkout hold the tree. Where the request allows,
// it keeps the ignored files and the caches that earlier runs left.
func (c *check) prepareCheckout(ctx context.Context) error {
	wantsFresh := c.request.Clean || c.request.NoCache
	if wantsFresh || !c.state.knowsCheckout() {
		return c.rebuildCheckout(ctx)
	}
	sandbox, err := c.request.Checkout.Sync()
	if err != nil {
		// What a gate left may be more than a sync can undo. An error with any
		// other cause will come again.
		return c.rebuildCheckout(ctx)
	}
	c.sandbox = sandbox
	return nil
}

func (c *check) rebuildCheckout(ctx context.Context) error {
	// The state goes first, so that a reset that is cut short is done again.
	if err := c.state.forgetCheckout(); err != nil {
		return err
	}
	if err := c.request.Checkout.Reset(); err != nil {
		return fmt.Errorf("empty the gate checkout: %w", err)
	}
	origin, err := c.fillCheckout(ctx)
	if err != nil {
		return err
	}
	sandbox, err := c.request.Checkout.Sync()
	if err != nil {
		return fmt.Errorf("prepare the gate checkout: %w", err)
	}
	c.state.noteNewCheckout(origin)
	c.sandbox = sandbox
	c.fresh = !origin.Warm
	return nil
}

// requireMissingOutputs handles a gate that must run and needs, directly or not,
// one with a stored pass. If the latter's output is not in this checkout, it must run too.
func (c *check) requireMissingOutputs() {
	neededBy := map[*job]*job{}
	// Backwards, so that all that need a job come before it.
	for _, j := range slices.Backward(c.jobs) {
		user := neededBy[j]
		if user != nil && !j.mustRun {
			c.requireOutputOf(j, user.gate.Name)
		}
		if j.mustRun {
			user = j
		}
		if user == nil {
			continue
		}
		for _, need := range j.needs {
			neededBy[need] = user
		}
	}
}

// requireOutputOf requires a run of a job, unless all of its output is in the checkout.
func (c *check) requireOutputOf(j *job, user string) {
	ranHere := c.state.hasOutputOf(j)
	bench, isWorkbench := c.request.Checkout.(Workbench)
	switch {
	case !ranHere && j.isSetup():
		j.requireRun(c.reasonToRun(j))
	case !ranHere:
		j.requireRun(user + " needs its output here")
	case isWorkbench && !bench.HasOutput(j.gate.Name):
		j.requireRun(user + " needs its output, some of which has gone")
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
	err := s.runAll(ctx)
	// A log is still open if an error came between two tries.
	for _, j := range c.jobs {
		err = errors.Join(err, j.closeLog())
	}
	return err
}

// recordRun keeps what later checks need to know of a job that has run.
func (c *check) recordRun(j *job, output outputFate) error {
	if j.hasArgs {
		return nil // it says nothing about the gate as it is defined
	}
	c.state.noteRun(j, c.request.Tree)
	passed := j.result.Status == Passed
	if bench, ok := c.request.Checkout.(Workbench); ok && passed && j.isNeeded {
		if err := bench.NoteOutput(j.gate.Name, j.started); err != nil {
			return fmt.Errorf("note the output of %s: %w", j.gate.Name, err)
		}
	}
	if passed && output == outputKept {
		c.state.noteOutputOf(j)
	}
	switch {
	case j.isSetup(), j.result.Limit.WasCrowded():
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
		j.result.Notes = j.gate.notes()
		j.result.Fixable = j.result.Status == Failed && j.result.Obstacle() == "" && len(j.gate.Fix) > 0
		switch {
		case !j.isSetup():
			verdict.Gates = append(verdict.Gates, j.result)
		case !j.mustRun: // a setup is shown only if it was due
		case j.gate.Name == SetupName:
			verdict.Setup = &j.result
		default:
			verdict.Setups = append(verdict.Setups, j.result)
		}
	}
	allPassed := !slices.ContainsFunc(verdict.Gates, func(r Result) bool { return r.Status != Passed })
	verdict.Passed = allPassed && len(verdict.Gates) > 0
	return verdict
}
