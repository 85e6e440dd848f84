package attempt

import (
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/eventlog"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/transcript"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// How long an agent may print nothing before it counts as idle. One at a
// terminal keeps drawing while it works, and a headless one is silent during a long tool call.
const (
	quietInteractive = 5 * time.Second
	quietHeadless    = 2 * time.Minute
)

// A monitor keeps a run's activity where `taskr list` finds it, and notices a silent agent. It is safe for concurrent use.
type monitor struct {
	tasks *workspace.Store
	name  string
	dir   statedir.Task

	// hasOutput is set by each write, and cleared at each look.
	hasOutput atomic.Bool
	// excuses counts the reasons for which the agent has to wait for taskr.
	excuses  atomic.Int32
	timedOut atomic.Bool

	mu       sync.Mutex
	activity record.Activity
	// gates are those of the phase that have yet to end.
	gates []gate.Result
}

func newMonitor(tasks *workspace.Store, name string) *monitor {
	m := &monitor{tasks: tasks, name: name, dir: tasks.Dir.Task(name)}
	m.close() // a killed run leaves its activity behind
	return m
}

func (m *monitor) close() { os.Remove(m.dir.Activity()) }

// update needs the lock.
func (m *monitor) update(next record.Activity) {
	if !reflect.DeepEqual(next, m.activity) {
		m.activity = next
		_ = next.Write(m.dir) // on a full disk, the run goes on unseen
	}
}

// queued says that the run waits for its turn.
func (m *monitor) queued() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.update(record.Activity{Phase: record.IsQueued})
}

// event follows the run's progress.
func (m *monitor) event(e event.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if phase := workspace.PhaseOf(e); phase != "" {
		m.gates = nil
		m.update(record.Activity{Phase: phase, Attempt: e.Attempt})
	}
	if e.Gate != nil {
		m.noteGate(*e.Gate)
	}
}

func (m *monitor) noteGate(result gate.Result) {
	m.gates = slices.DeleteFunc(m.gates, func(other gate.Result) bool { return other.Name == result.Name })
	if result.Status == gate.Running || result.Status == gate.Waiting {
		m.gates = append(m.gates, result)
	}
	next := record.Activity{Phase: record.InGate, Attempt: m.activity.Attempt}
	for _, g := range m.gates {
		if g.Status == gate.Running {
			next.Gates = append(next.Gates, g.Name)
			next.Logs = append(next.Logs, g.Log)
		}
	}
	if len(m.gates) > 0 && len(next.Gates) == 0 {
		next.Phase = record.IsQueued
	}
	m.update(next)
}

// Write takes note that the agent has printed something.
func (m *monitor) Write(output []byte) (int, error) {
	m.hasOutput.Store(true)
	return len(output), nil
}

// excuseSilence holds until end is called.
func (m *monitor) excuseSilence() (end func()) {
	m.excuses.Add(1)
	return func() { m.excuses.Add(-1) }
}

// wentSilent reports whether the idle timeout has ended the agent.
func (m *monitor) wentSilent() bool { return m.timedOut.Load() }

// watchSilence follows one turn until end is called, and calls stop if that is silent
// for the timeout, unless that is zero. Only an interactive agent has a screen.
func (m *monitor) watchSilence(timeout time.Duration, stop func(), screen func() transcript.LastWords) (end func()) {
	const tick = 100 * time.Millisecond
	quietAfter := quietHeadless
	if screen != nil {
		quietAfter = quietInteractive
	}
	ended := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		// Counting ticks leaves out the time for which this process is suspended.
		var silence time.Duration
		var words transcript.LastWords
		for {
			select {
			case <-ended:
				return
			case <-ticker.C:
			}
			silence += tick
			if m.hasOutput.Swap(false) || m.excuses.Load() > 0 {
				silence = 0
			}
			if screen != nil && silence <= tick {
				words = screen()
			}
			m.noteAgent(silence >= quietAfter, words)
			if timeout > 0 && silence >= timeout {
				m.timedOut.Store(true)
				stop()
				return
			}
		}
	})
	return func() {
		close(ended)
		watching.Wait()
	}
}

func (m *monitor) noteAgent(isQuiet bool, screen transcript.LastWords) {
	m.mu.Lock()
	defer m.mu.Unlock()
	next := m.activity
	next.IsQuiet = isQuiet
	next.Screen = screen
	if isQuiet && !m.activity.IsQuiet {
		defer m.tasks.Log(m.name, eventlog.Entry{Kind: eventlog.Attention, Attention: string(next.Attention()), Text: screen.Line})
	}
	m.update(next)
}
