package gate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// An act says what a job does in a simulation.
type act struct {
	name, needs string
	seconds     int
	// stored jobs have a pass already.
	stored, fails bool
	// staged, needed and retries are as in a gate's definition.
	staged, needed bool
	retries        int
	// rewrites and strays are done to the checkout as the job starts.
	rewrites bool
	strays   int
	err      error
}

// A simulation runs the scheduler on a fake clock. It stands in for the
// checkout and for the commands, and notes what happens when.
type simulation struct {
	Checkout // The scheduler may call only Drift and Restore.

	driftErr, restoreErr, recordErr error

	lock           sync.Mutex
	start          time.Time
	acts           map[string]act
	trackedChanged bool
	strays         int
	running, peak  int
	runs           []span
	reports        []string
	outputs        map[string]outputFate
}

// A span is one run of a job, in seconds from the start.
type span struct {
	name     string
	from, to int
}

func (s *simulation) schedule(t *testing.T, limit int, acts []act) (err error) {
	s.acts = map[string]act{}
	s.outputs = map[string]outputFate{}
	byName := map[string]*job{}
	var jobs []*job
	for _, a := range acts {
		j := &job{gate: Gate{Name: a.name, Staged: a.staged, Retries: a.retries}, isNeeded: a.needed, result: Result{Name: a.name, Status: Passed}}
		if a.name == SetupName {
			j.gate.Role = AsSetup
		}
		if !a.stored {
			j.requireRun("")
		}
		for name := range strings.FieldsSeq(a.needs) {
			j.needs = append(j.needs, byName[name])
		}
		s.acts[a.name] = a
		byName[a.name] = j
		jobs = append(jobs, j)
	}
	synctest.Test(t, func(t *testing.T) {
		s.start = time.Now()
		under := scheduler{jobs: jobs, limit: limit, checkout: s, run: s.run, record: s.record, report: s.report}
		err = under.runAll(t.Context())
	})
	return err
}

func (s *simulation) now() int {
	return int(time.Since(s.start) / time.Second)
}

func (s *simulation) run(ctx context.Context, j *job) error {
	a := s.acts[j.gate.Name]
	from := s.now()
	j.tries++
	s.lock.Lock()
	s.running++
	s.peak = max(s.peak, s.running)
	s.trackedChanged = s.trackedChanged || a.rewrites
	s.strays += a.strays
	s.lock.Unlock()

	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(a.seconds) * time.Second):
	}

	s.lock.Lock()
	defer s.lock.Unlock()
	s.running--
	s.runs = append(s.runs, span{name: a.name, from: from, to: s.now()})
	j.result.Status = Passed
	if a.fails {
		j.result.Status = Failed
	}
	return errors.Join(a.err, ctx.Err())
}

func (s *simulation) Drift() (bool, int, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.trackedChanged, s.strays, s.driftErr
}

func (s *simulation) Restore() error {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.running > 0 {
		return errors.New("restored under a running job")
	}
	s.trackedChanged = false
	return s.restoreErr
}

func (s *simulation) record(j *job, output outputFate) error {
	s.outputs[j.gate.Name] = output
	return s.recordErr
}

func (s *simulation) report(r Result) {
	text := r.Name + " " + string(r.Status)
	if r.Rewrote {
		text += " rewrote"
	}
	s.reports = append(s.reports, text)
}

// timeline lists the runs in the order in which they ended.
func (s *simulation) timeline() string {
	var runs []string
	for _, run := range s.runs {
		runs = append(runs, fmt.Sprintf("%s %d-%d", run.name, run.from, run.to))
	}
	return strings.Join(runs, ", ")
}

func TestSchedule(t *testing.T) {
	tests := []struct {
		name              string
		limit             int
		acts              []act
		timeline, reports string
	}{
		{
			name: "a freed place is taken at once", limit: 2,
			acts:     []act{{name: "a", seconds: 1}, {name: "b", seconds: 5}, {name: "c", seconds: 2}},
			timeline: "a 0-1, c 1-3, b 0-5",
			reports:  "a passed, c passed, b passed",
		},
		{
			name: "a job waits for all its needs and for nothing else", limit: 9,
			acts:     []act{{name: "a", seconds: 1}, {name: "b", seconds: 2}, {name: "c", needs: "a b", seconds: 1}, {name: "d", seconds: 4}},
			timeline: "a 0-1, b 0-2, c 2-3, d 0-4",
			reports:  "a passed, b passed, c passed, d passed",
		},
		{
			name: "a failure blocks only what needs it, stored passes too", limit: 1,
			acts:     []act{{name: "a", seconds: 1, fails: true}, {name: "b", needs: "a", stored: true}, {name: "c", needs: "b"}, {name: "d", seconds: 1}},
			timeline: "a 0-1, d 1-2",
			reports:  "a failed, b blocked, c blocked, d passed",
		},
		{
			name: "a stored pass takes no place, and setup that did not run is not shown", limit: 1,
			acts:     []act{{name: SetupName, stored: true}, {name: "a", needs: SetupName, seconds: 1}, {name: "b", needs: SetupName, stored: true}},
			timeline: "a 0-1",
			reports:  "b passed, a passed",
		},
		{
			name: "a rewrite by a lone job is undone before the next", limit: 1,
			acts:     []act{{name: "a", seconds: 1, rewrites: true}, {name: "b", seconds: 1}},
			timeline: "a 0-1, b 1-2",
			reports:  "a passed rewrote, b passed",
		},
		{
			name: "after a rewrite among several, each runs again alone", limit: 2,
			acts:     []act{{name: "a", seconds: 1}, {name: "b", seconds: 2, rewrites: true}, {name: "c", seconds: 1}},
			timeline: "a 0-1, b 0-2, a 2-3, b 3-5, c 5-6",
			reports:  "a passed, b passed rewrote, c passed",
		},
		{
			name: "a staged job runs alone", limit: 9,
			acts:     []act{{name: "a", seconds: 1}, {name: "b", seconds: 1, staged: true}, {name: "c", needs: "a", seconds: 1}},
			timeline: "a 0-1, b 1-2, c 2-3",
			reports:  "a passed, b passed, c passed",
		},
		{
			name: "a retry waits for the others, and comes before the rest", limit: 2,
			acts:     []act{{name: "a", seconds: 1, fails: true, retries: 1}, {name: "b", seconds: 3}, {name: "c", seconds: 1}},
			timeline: "a 0-1, b 0-3, a 3-4, c 4-5",
			reports:  "b passed, a failed, c passed",
		},
		{
			name: "a job with retries does not run beside one whose output is needed", limit: 2,
			acts:     []act{{name: "a", seconds: 1, needed: true}, {name: "b", seconds: 1, retries: 1}},
			timeline: "a 0-1, b 1-2",
			reports:  "a passed, b passed",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var s simulation
			must(t, s.schedule(t, test.limit, test.acts))
			wantText(t, s.timeline(), test.timeline)
			wantText(t, strings.Join(s.reports, ", "), test.reports)
		})
	}
}

func TestOutputCountsOnlyIfNoStrayCanBeTheJobs(t *testing.T) {
	acts := []act{{name: "before", seconds: 1}, {name: "messy", seconds: 2, strays: 1}, {name: "after", seconds: 3}}
	for limit, want := range map[int]map[string]outputFate{
		1: {"before": outputKept, "messy": outputMayBeLost, "after": outputKept},
		3: {"before": outputMayBeLost, "messy": outputMayBeLost, "after": outputMayBeLost},
	} {
		var s simulation
		must(t, s.schedule(t, limit, acts))
		if !maps.Equal(s.outputs, want) {
			t.Errorf("%d at once: got %v, want %v", limit, s.outputs, want)
		}
	}
}

func TestAnErrorStopsEveryJobAndReportsNoResult(t *testing.T) {
	broken := errors.New("broken")
	slow := act{name: "slow", seconds: 60}
	later := act{name: "later", seconds: 1}
	tests := []struct {
		name       string
		simulation *simulation
		acts       []act
		timeline   string
	}{
		{"in a run", &simulation{}, []act{{name: "a", seconds: 1, err: broken}, slow, later}, "a 0-1, slow 0-1"},
		{"in recording", &simulation{recordErr: broken}, []act{{name: "a", seconds: 1}, slow, later}, "a 0-1, slow 0-1"},
		{"in restoring", &simulation{restoreErr: broken}, []act{{name: "a", seconds: 1, rewrites: true}}, "a 0-1"},
		{"in reading the checkout", &simulation{driftErr: errors.New("unreadable"), restoreErr: broken}, []act{later}, "later 0-1"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := test.simulation
			if err := s.schedule(t, 2, test.acts); !errors.Is(err, broken) {
				t.Errorf("got the error %v", err)
			}
			wantText(t, s.timeline(), test.timeline)
			wantText(t, strings.Join(s.reports, ", "), "")
		})
	}
}

func randomActs(random *rand.Rand) []act {
	var acts []act
	for number := range 8 {
		a := act{name: fmt.Sprint("job", number), seconds: 1 + random.IntN(4), stored: random.IntN(5) == 0}
		a.fails = !a.stored && random.IntN(6) == 0
		a.rewrites = !a.stored && random.IntN(6) == 0
		for _, earlier := range acts {
			if random.IntN(4) == 0 {
				a.needs += " " + earlier.name
			}
		}
		acts = append(acts, a)
	}
	return acts
}

// wantedReports works out, without any scheduling, how each job must end.
func wantedReports(acts []act) []string {
	passed := map[string]bool{}
	var reports []string
	for _, a := range acts {
		status := Passed
		if a.fails {
			status = Failed
		}
		if slices.ContainsFunc(strings.Fields(a.needs), func(need string) bool { return !passed[need] }) {
			status = Blocked
		}
		passed[a.name] = status == Passed
		report := a.name + " " + string(status)
		if a.rewrites && status != Blocked {
			report += " rewrote"
		}
		reports = append(reports, report)
	}
	return reports
}

func TestRandomSchedules(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		acts := randomActs(random)
		limit := 1 + random.IntN(4)
		var s simulation
		must(t, s.schedule(t, limit, acts))

		slices.Sort(s.reports)
		if want := wantedReports(acts); !slices.Equal(s.reports, want) {
			t.Errorf("seed %d: got %q, want %q", seed, s.reports, want)
		}
		if s.peak > limit {
			t.Errorf("seed %d: %d ran at once, with a limit of %d", seed, s.peak, limit)
		}
		for _, run := range s.runs {
			needs := strings.Fields(s.acts[run.name].needs)
			for _, other := range s.runs {
				if slices.Contains(needs, other.name) && other.to > run.from {
					t.Errorf("seed %d: %s began before %s ended: %s", seed, run.name, other.name, s.timeline())
				}
			}
		}
	}
}
