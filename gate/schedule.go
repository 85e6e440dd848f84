package gate

import (
	"context"
	"fmt"
)

// A scheduler runs jobs in parallel, as far as their needs and a limit allow.
//
// The jobs share one checkout, so one that rewrites a tracked file changes what
// the others see. The scheduler looks for that whenever a job ends. It puts the
// files back, and if several jobs were running it runs each of them again, alone.
// A retry runs alone too, since the checkout has to be put back for it.
type scheduler struct {
	// jobs are in order: each comes after those that it needs.
	jobs     []*job
	limit    int
	checkout Checkout
	// run gives a job one try, and fills in its result. It alone is called from several goroutines.
	run func(context.Context, *job) error
	// record is called once for each job that ran, when its result is final.
	record func(*job, outputFate) error
	// report receives each final result.
	report func(Result)

	// running holds the jobs whose goroutines have not yet been heard from.
	running map[*job]bool
	// overlapped holds the jobs that ever ran beside another.
	overlapped map[*job]bool
	// done holds the jobs whose result is final.
	done  map[*job]bool
	ended chan endedRun
	// retries holds the jobs that wait for another try. No other job starts before those.
	retries []*job
	// strays is the count of the checkout's stray files after the latest job that was recorded.
	strays int
}

// An endedRun is what a job's goroutine sends back. A job that merely failed has no error.
type endedRun struct {
	job *job
	err error
}

// outputFate says whether the files that a job made will still be in the checkout for the next check.
type outputFate int

const (
	outputKept outputFate = iota
	outputMayBeLost
)

// drift is how the checkout differs from the tree under test.
type drift struct {
	trackedChanged bool
	// strays counts the files that are neither tracked nor ignored. The next sync removes them.
	strays int
}

// runAll gives every job its result. After an error it stops the jobs that are
// running. Either way, nothing runs any more when it returns.
func (s *scheduler) runAll(ctx context.Context) error {
	s.running = map[*job]bool{}
	s.overlapped = map[*job]bool{}
	s.done = map[*job]bool{}
	s.ended = make(chan endedRun)

	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		s.waitForAll()
	}()
	for {
		if len(s.retries) == 0 {
			s.startReadyJobs(ctx)
		}
		var err error
		switch {
		case len(s.running) > 0:
			err = s.finishNext(ctx)
		case len(s.retries) > 0:
			next := s.retries[0]
			s.retries = s.retries[1:]
			err = s.runAlone(ctx, next)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// startReadyJobs also ends the jobs that will not run. One pass is enough,
// because of the order of the jobs.
func (s *scheduler) startReadyJobs(ctx context.Context) {
	for _, j := range s.jobs {
		if s.running[j] || s.done[j] {
			continue
		}
		switch {
		case s.isBlocked(j):
			j.result = Result{Name: j.gate.Name, Status: Blocked}
			s.finishWithoutRun(j)
		case !s.needsAreDone(j):
			// Even a stored pass waits, since a need that fails blocks it.
		case !j.mustRun:
			s.finishWithoutRun(j)
		case s.hasRoomFor(j):
			s.start(ctx, j)
		}
	}
}

func (s *scheduler) hasRoomFor(j *job) bool {
	for other := range s.running {
		if excludes(j, other) || excludes(other, j) {
			return false
		}
	}
	return len(s.running) < s.limit
}

// excludes reports whether a job must not run beside another. A staged gate
// changes what git shows to all. The files that a failed try leaves are removed,
// so they must not be mistaken for output that is needed.
func excludes(j, other *job) bool {
	return j.gate.Staged || (j.gate.Retries > 0 && other.isNeeded)
}

func (s *scheduler) isBlocked(j *job) bool {
	for _, need := range j.needs {
		if s.done[need] && need.result.Status != Passed {
			return true
		}
	}
	return false
}

func (s *scheduler) needsAreDone(j *job) bool {
	for _, need := range j.needs {
		if !s.done[need] {
			return false
		}
	}
	return true
}

func (s *scheduler) finishWithoutRun(j *job) {
	s.done[j] = true
	// Setup is shown only if it runs.
	if !j.isSetup() {
		s.report(j.result)
	}
}

func (s *scheduler) start(ctx context.Context, j *job) {
	for other := range s.running {
		s.overlapped[other] = true
		s.overlapped[j] = true
	}
	s.running[j] = true
	go func() {
		s.ended <- endedRun{job: j, err: s.run(ctx, j)}
	}()
}

func (s *scheduler) waitForOne() endedRun {
	ended := <-s.ended
	delete(s.running, ended.job)
	return ended
}

func (s *scheduler) waitForAll() []endedRun {
	var all []endedRun
	for len(s.running) > 0 {
		all = append(all, s.waitForOne())
	}
	return all
}

// finishNext waits for a job to end, and finishes it.
func (s *scheduler) finishNext(ctx context.Context) error {
	first := s.waitForOne()
	if first.err != nil {
		return first.err
	}
	found := s.findDrift()
	if !found.trackedChanged || !s.overlapped[first.job] {
		return s.finish(first.job, found)
	}
	// There is no telling which job changed the files, or which saw them changed.
	affected := append([]endedRun{first}, s.waitForAll()...)
	for _, ended := range affected {
		if ended.err != nil {
			return ended.err
		}
		ended.job.requireRun("tracked files changed while it ran beside others")
		if err := s.runAlone(ctx, ended.job); err != nil {
			return err
		}
	}
	return nil
}

// runAlone runs a job again, from the tree under test. No other may be running.
func (s *scheduler) runAlone(ctx context.Context, j *job) error {
	if err := s.rewind(); err != nil {
		return err
	}
	if err := s.run(ctx, j); err != nil {
		return err
	}
	return s.finish(j, s.findDrift())
}

// finish makes the result of a job that ran final, or queues its retry. Any
// change to tracked files is that job's own.
func (s *scheduler) finish(j *job, found drift) error {
	if j.mayRetry() {
		s.retries = append(s.retries, j)
		return nil
	}
	j.result.Rewrote = found.trackedChanged
	if found.trackedChanged || j.gate.Staged {
		if err := s.restoreTrackedFiles(); err != nil {
			return err
		}
	}
	output := s.fateOfOutput(j, found)
	s.strays = found.strays
	s.done[j] = true
	if err := s.record(j, output); err != nil {
		return err
	}
	s.report(j.result)
	return nil
}

// fateOfOutput asks whether any stray file could be the job's. If the job ran
// alone, only a new one could. If it ran beside others, any could.
func (s *scheduler) fateOfOutput(j *job, found drift) outputFate {
	ofOthers := s.strays
	if s.overlapped[j] {
		ofOthers = 0
	}
	if found.strays > ofOthers {
		return outputMayBeLost
	}
	return outputKept
}

// findDrift takes a checkout that cannot be read for a changed one. A gate can
// leave it so, and restoring it either mends that or reports it.
func (s *scheduler) findDrift() drift {
	trackedChanged, strays, err := s.checkout.Drift()
	return drift{trackedChanged: trackedChanged || err != nil, strays: strays}
}

func (s *scheduler) restoreTrackedFiles() error {
	if err := s.checkout.Restore(); err != nil {
		return fmt.Errorf("restore the files that a gate changed: %w", err)
	}
	return nil
}

// rewind undoes what earlier runs did to the tree, but for the output that is needed.
func (s *scheduler) rewind() error {
	bench, ok := s.checkout.(Workbench)
	if !ok {
		return s.restoreTrackedFiles()
	}
	if err := bench.Rewind(); err != nil {
		return fmt.Errorf("undo what a gate changed: %w", err)
	}
	// Which of the remaining strays are whose is no longer known.
	s.strays = 0
	return nil
}
