package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

// The phases of a [task.Event] that are shown in a way of their own.
const (
	phaseQueued = "queued"
	phaseAgent  = "agent"
	phaseBase   = "base"
)

// Progress shows a project's events on stderr: as a table that is redrawn on a
// terminal, and as lines elsewhere.
type Progress struct {
	// Fleet shows a row for each task instead of one for each gate.
	Fleet bool
	// Verbose prints each gate's whole log when the gate ends.
	Verbose bool
	// Lines prints a line for each step also on a terminal, where no table is shown.
	Lines bool
	// Silent shows nothing.
	Silent bool

	printer *Printer

	mu    sync.Mutex
	tasks []*taskProgress
}

// NewProgress returns a Progress that has seen no event.
func NewProgress(printer *Printer) *Progress { return &Progress{printer: printer} }

// Start shows the table until stop is called.
func (p *Progress) Start() (stop func()) { return p.printer.ShowLive(p.render) }

// Reset forgets all events, which empties the table.
func (p *Progress) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tasks = nil
}

// Event takes note of an event, and prints a line for it if the table does not show it.
func (p *Progress) Event(event task.Event) {
	prefix := ""
	if event.Task != "" {
		prefix = Escape(event.Task) + ": "
	}
	switch {
	case p.Silent:
	case event.Notice != "":
		p.printer.Err.labelled(warn, "note:", prefix+Escape(event.Notice))
	case event.Gate != nil:
		p.recordGate(event)
		p.printGate(prefix, *event.Gate)
	default:
		changed := p.recordPhase(event)
		if changed && p.printsPhase(event.Phase) {
			p.printer.Err.Faint(prefix + describePhase(event))
		}
	}
}

func (p *Progress) printsPhase(phase string) bool {
	switch {
	case phase == phaseQueued:
		return false
	case p.Fleet:
		return !p.printer.CanRedraw() // the fleet's table has a column for the phase
	default:
		return isWorking(phase) // how a single task ended is the command's result
	}
}

func describePhase(event task.Event) string {
	switch event.Phase {
	case phaseAgent:
		return fmt.Sprintf("agent, attempt %d", event.Attempt)
	case phaseBase:
		return "checking whether the base fails too"
	default:
		return event.Phase
	}
}

func (p *Progress) printGate(prefix string, result gate.Result) {
	isInTable := p.printer.CanRedraw() && !p.Lines
	if !isInTable && !result.Cached {
		p.printer.Err.Linef("%s%s %s", prefix, result.Name, describeGate(result))
	}
	wantsLogs := p.Verbose || p.printer.githubActions
	if wantsLogs && hasEnded(result) && result.Log != "" {
		p.printer.wholeLog(prefix, result)
	}
}

func describeGate(result gate.Result) string {
	switch result.Status {
	case gate.Running:
		return "running " + whyItRan(result)
	case gate.Waiting:
		return "waiting for a free slot"
	default:
		return string(result.Status)
	}
}

func (p *Progress) recordGate(event task.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taskNamed(event.Task).setGate(*event.Gate)
}

// recordPhase reports whether the task was in another phase before.
func (p *Progress) recordPhase(event task.Event) (changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.taskNamed(event.Task)
	if t.phase == event.Phase {
		return false
	}
	t.enterPhase(event.Phase, event.Attempt)
	return true
}

// taskNamed adds the task if this is its first event. The caller holds p.mu.
func (p *Progress) taskNamed(name string) *taskProgress {
	for _, t := range p.tasks {
		if t.name == name {
			return t
		}
	}
	t := &taskProgress{name: name}
	p.tasks = append(p.tasks, t)
	return t
}

func (p *Progress) render() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Fleet {
		return fleetTable(p.printer.Err, p.tasks)
	}
	return runningGatesTable(p.printer.Err, p.tasks)
}

// runningGatesTable has a row for each gate of the checks that are under way.
func runningGatesTable(s *Stream, tasks []*taskProgress) string {
	var rows [][]string
	for _, t := range tasks {
		if !t.isChecking() {
			continue
		}
		for _, g := range t.gates {
			row := newGateRow(s, g.result)
			if g.result.Status == gate.Running {
				row.status = s.paint(busy, spinner()+" running")
				row.time = formatDuration(time.Since(g.since))
			}
			rows = append(rows, row.cells())
		}
	}
	return table("  ", rows)
}

// fleetTable has a row for each task. A long table is cut off at the bottom,
// so tasks at work come first, then failures, and queued tasks last.
func fleetTable(s *Stream, tasks []*taskProgress) string {
	rank := map[tone]int{busy: 0, bad: 1, good: 2, warn: 2, faint: 3}
	tasks = slices.Clone(tasks)
	slices.SortStableFunc(tasks, func(a, b *taskProgress) int {
		return cmp.Compare(rank[toneOf(a.phase)], rank[toneOf(b.phase)])
	})

	rows := [][]string{s.header("TASK", "PHASE", "ATTEMPT", "GATES", "TIME")}
	for _, t := range tasks {
		var gates []string
		for _, g := range t.gates {
			label := g.result.Name
			if g.result.Status == gate.Waiting {
				label += " (waiting for a slot)"
			}
			gates = append(gates, s.paint(toneOf(string(g.result.Status)), label))
		}
		var attempt, elapsed string
		if !t.began.IsZero() {
			attempt = strconv.Itoa(t.attempt)
			elapsed = formatDuration(t.elapsed())
		}
		rows = append(rows, []string{Escape(t.name), s.paintStatus(t.phase), attempt, strings.Join(gates, " "), elapsed})
	}
	return table("", rows)
}

// taskProgress is what the events have told of one task. Gates that run on the
// user's checkout belong to a task with no name.
type taskProgress struct {
	name    string
	phase   string
	attempt int
	began   time.Time // zero until its work begins
	ended   time.Time // zero while it is at work
	gates   []gateProgress
}

type gateProgress struct {
	result gate.Result
	since  time.Time // when it got this status
}

func (t *taskProgress) enterPhase(phase string, attempt int) {
	t.phase = phase
	t.attempt = attempt
	if !isWorking(phase) {
		t.ended = time.Now()
		return
	}
	t.ended = time.Time{}
	if t.began.IsZero() {
		t.began = time.Now()
	}
	// The failed gates stay in view while they are tried on the base.
	if phase != phaseBase {
		t.gates = nil
	}
}

// setGate replaces what was known of a gate, and moves it to the end of the list.
func (t *taskProgress) setGate(result gate.Result) {
	t.gates = slices.DeleteFunc(t.gates, func(g gateProgress) bool { return g.result.Name == result.Name })
	t.gates = append(t.gates, gateProgress{result: result, since: time.Now()})
}

func (t *taskProgress) isChecking() bool {
	unfinished := func(g gateProgress) bool { return !hasEnded(g.result) }
	return t.phase == phaseBase || slices.ContainsFunc(t.gates, unfinished)
}

func (t *taskProgress) elapsed() time.Duration {
	if t.ended.IsZero() {
		return time.Since(t.began)
	}
	return t.ended.Sub(t.began)
}

// isWorking reports whether something runs in a phase. The other phases are
// waits, and the states in which a run ends.
func isWorking(phase string) bool {
	return slices.Contains([]string{"setup", phaseAgent, "gates", phaseBase, "merge"}, phase)
}

func hasEnded(result gate.Result) bool {
	return result.Status != gate.Running && result.Status != gate.Waiting
}
