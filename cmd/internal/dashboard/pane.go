package dashboard

import (
	"context"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

type view int

const (
	outputView view = iota
	diffView
	gatesView
	viewCount
)

// A pane shows something of the selected task.
type pane struct {
	// chosen is the view that the user has asked for. Until then, one that fits the task shows.
	chosen    view
	hasChosen bool
	sinceLast bool
	isZoomed  bool

	// source is what lines hold, or will once they are loaded, and version the state of it.
	source  source
	version version
	// stopLoading ends the load with the number load.
	stopLoading func()
	load        int
	isLoading   bool

	lines []string
	// top is the first line on the screen, unless the pane follows the end.
	top        int
	followsEnd bool
}

type source struct {
	task      string
	view      view
	sinceLast bool
	// isScreen says that the output is an interactive agent's terminal.
	isScreen bool
}

// A version changes whenever a source has to be loaded again.
type version struct {
	width  int
	state  task.State
	output time.Time
	detail string
}

// contentMsg has a pane's lines. A screen sends many, of which none is the last.
type contentMsg struct {
	load   int
	lines  []string
	isLast bool
}

func (p *pane) choose(v view) {
	p.chosen = v
	p.hasChosen = true
}

func (p *pane) take(content contentMsg) {
	if content.load == p.load {
		p.lines = content.lines
		p.isLoading = !content.isLast
	}
}

// scroll reports whether the key is one for that.
func (p *pane) scroll(key string, height int) bool {
	step := scrollStep(key, max(height-1, 2))
	if step == 0 {
		return false
	}
	last := max(len(p.lines)-height, 0)
	p.top = min(max(p.first(height)+step, 0), last)
	p.followsEnd = p.top == last && p.source.view == outputView
	return true
}

// first returns the first line that shows.
func (p *pane) first(height int) int {
	last := max(len(p.lines)-height, 0)
	if p.followsEnd {
		return last
	}
	return min(p.top, last)
}

// refreshPane starts a load if the pane no longer shows what it should. It lets one for the same source finish first.
func (m *model) refreshPane() {
	p := &m.pane
	status, _ := m.selection()
	wanted := p.sourceFor(status)
	current := wanted.versionOf(status, m.contentWidth())
	if wanted == p.source && (current == p.version || p.isLoading) {
		return
	}
	if p.stopLoading != nil {
		p.stopLoading()
	}
	if wanted != p.source {
		p.lines = nil
		p.top = 0
		p.followsEnd = wanted.view == outputView
	}
	p.source = wanted
	p.version = current
	p.load++
	p.isLoading = wanted.task != ""
	if !p.isLoading {
		return
	}
	ctx, cancel := context.WithCancel(m.ctx)
	p.stopLoading = cancel
	l := loader{project: m.options.Project, status: status, source: wanted, width: current.width}
	go func(load int) {
		lines := l.load(ctx, func(lines []string) { m.send(contentMsg{load: load, lines: lines}) })
		m.send(contentMsg{load: load, lines: lines, isLast: true})
	}(p.load)
}

func (p *pane) sourceFor(status task.Status) source {
	s := source{task: status.Name, view: p.chosen}
	if !p.hasChosen && status.State == task.Failed && status.Attention != task.AttendQuestion && len(verdictOf(status).Failures()) > 0 {
		s.view = gatesView
	}
	s.sinceLast = s.view == diffView && p.sinceLast
	s.isScreen = s.view == outputView && status.Interactive && status.Phase == task.PhaseAgent
	return s
}

func (s source) versionOf(status task.Status, width int) version {
	// Each diff of a running task takes a snapshot.
	const diffLasts = 5 * time.Second
	v := version{width: width, state: status.State, output: status.LastOutput}
	switch {
	case s.view == diffView && status.State == task.Running:
		v.output = v.output.Truncate(diffLasts)
	case s.view == diffView:
		v.detail = status.Head.String() + strings.Repeat("+", status.Behind)
	case s.view == gatesView:
		v.detail = strings.Join(status.RunningGates, " ") + strings.Join(gateRows(status), "\n")
	}
	return v
}

func verdictOf(status task.Status) gate.Verdict {
	return gate.Verdict{Gates: status.Gates, Setup: status.Setup, Setups: status.Setups}
}

// wrap breaks long lines, so that nothing of them is hidden.
func wrap(lines []string, width int) []string {
	var wrapped []string
	for _, line := range lines {
		line = strings.ReplaceAll(line, "\t", "    ")
		wrapped = append(wrapped, strings.Split(ansi.Hardwrap(line, max(width, 2), true), "\n")...)
	}
	return wrapped
}
