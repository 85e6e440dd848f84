package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

// Progress shows the engine's events: in place on a terminal, and as lines elsewhere.
type Progress struct {
	*Printer
	// Fleet shows a row for each task instead of one for each gate.
	Fleet bool
	// Verbose adds every gate's log.
	Verbose bool

	mu    sync.Mutex
	tasks []*row
}

type row struct {
	name, phase  string
	attempt      int
	began, ended time.Time
	gates        []gateRow
}

type gateRow struct {
	gate.Result
	since time.Time
}

// Event takes one event.
func (p *Progress) Event(e task.Event) {
	prefix := ""
	if e.Task != "" {
		prefix = Plain(e.Task) + ": "
	}
	if e.Notice != "" {
		p.Err.Line(p.Err.Paint(Warn, "note:") + " " + prefix + Plain(e.Notice))
		return
	}
	if !p.record(e) {
		return
	}
	switch {
	case e.Gate != nil:
		p.gate(prefix, *e.Gate)
	case p.Fleet && p.Live(), e.Phase == "queued", !p.Fleet && ToneOf(e.Phase) != Busy:
	case e.Phase == "agent":
		p.Err.Line(p.Err.Paint(Faint, fmt.Sprint(prefix, "agent, attempt ", e.Attempt)))
	case e.Phase == "base":
		p.Err.Line(p.Err.Paint(Faint, prefix+"checking whether the base fails too"))
	default:
		p.Err.Line(p.Err.Paint(Faint, prefix+e.Phase))
	}
}

func (p *Progress) gate(prefix string, r gate.Result) {
	ended := r.Status != gate.Running && r.Status != gate.Waiting
	switch {
	case p.Live(), r.Cached:
	case r.Status == gate.Running:
		p.Err.Linef("%s%s running %s", prefix, r.Name, whyItRan(r))
	case r.Status == gate.Waiting:
		p.Err.Linef("%s%s waiting for a free slot", prefix, r.Name)
	default:
		p.Err.Linef("%s%s %s", prefix, r.Name, r.Status)
	}
	if ended && r.Log != "" && (p.Verbose || p.Actions) {
		p.WholeLog(prefix, r)
	}
}

// record reports whether the event says anything new.
func (p *Progress) record(e task.Event) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.tasks, func(r *row) bool { return r.name == e.Task })
	if i < 0 {
		i, p.tasks = len(p.tasks), append(p.tasks, &row{name: e.Task})
	}
	r := p.tasks[i]
	if e.Gate != nil {
		r.gates = append(slices.DeleteFunc(r.gates, func(g gateRow) bool { return g.Name == e.Gate.Name }), gateRow{*e.Gate, time.Now()})
		return true
	}
	if r.phase == e.Phase {
		return false
	}
	if r.phase, r.attempt, r.ended = e.Phase, e.Attempt, time.Now(); ToneOf(e.Phase) == Busy {
		if r.ended = (time.Time{}); r.began.IsZero() {
			r.began = time.Now()
		}
		if e.Phase != "base" {
			r.gates = nil
		}
	}
	return true
}

// Forget clears the board for the next round.
func (p *Progress) Forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tasks = nil
}

// Start draws the board until stop is called.
func (p *Progress) Start() (stop func()) { return p.Show(p.render) }

func (p *Progress) render() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Fleet {
		return p.renderFleet()
	}
	var rows [][]string
	for _, r := range p.tasks {
		if !slices.ContainsFunc(r.gates, func(g gateRow) bool { return g.Status == gate.Running || g.Status == gate.Waiting }) && r.phase != "base" {
			continue
		}
		for _, g := range r.gates {
			cells := p.Err.gateCells(g.Result)
			if g.Status == gate.Running {
				cells[1], cells[2] = p.Err.Paint(Busy, spinner()+" running"), Duration(time.Since(g.since))
			}
			rows = append(rows, cells)
		}
	}
	return Table("  ", rows)
}

func (p *Progress) renderFleet() string {
	order := map[Tone]int{Busy: -2, Bad: -1, Faint: 1}
	rows := [][]string{p.Err.Header("TASK", "PHASE", "ATTEMPT", "GATES", "TIME")}
	for _, r := range slices.SortedStableFunc(slices.Values(p.tasks), func(a, b *row) int { return order[ToneOf(a.phase)] - order[ToneOf(b.phase)] }) {
		var gates []string
		for _, g := range r.gates {
			gates = append(gates, p.Err.Paint(ToneOf(g.Status), g.Name))
		}
		cells := []string{Plain(r.name), p.Err.Paint(ToneOf(r.phase), r.phase), "", strings.Join(gates, " "), ""}
		if !r.began.IsZero() {
			cells[2], cells[4] = fmt.Sprint(r.attempt), Duration(cmp.Or(r.ended, time.Now()).Sub(r.began))
		}
		rows = append(rows, cells)
	}
	return Table("", rows)
}
