package dashboard

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

// How much a pane holds, in bytes.
const (
	maxOutput = 32 << 10
	maxDiff   = 2 << 20
)

// A loader reads one version of a source.
type loader struct {
	project *task.Project
	status  task.Status
	source  source
	width   int
}

// load returns the lines. For a screen it calls show with each new one first, until ctx or the agent ends.
func (l loader) load(ctx context.Context, show func([]string)) []string {
	switch {
	case l.source.isScreen:
		return l.followScreen(ctx, show)
	case l.source.view == diffView:
		return l.diff(ctx)
	case l.source.view == gatesView:
		return l.gates()
	}
	log := l.status.Log
	if l.status.Phase == task.PhaseSetup {
		log = l.status.LastLog
	}
	lines := cleanLines(gate.Tail(log, maxOutput))
	if len(lines) == 0 {
		return []string{paint(faint, "no output")}
	}
	var wrapped []string
	for _, line := range lines {
		line = strings.ReplaceAll(line, "\t", "    ")
		wrapped = append(wrapped, strings.Split(ansi.Wrap(line, l.width, ""), "\n")...)
	}
	return wrap(wrapped, l.width)
}

// cleanLines makes a command's output safe to show.
func cleanLines(output string) []string {
	var lines []string
	for line := range strings.Lines(strings.TrimRight(output, "\r\n")) {
		lines = append(lines, ui.CleanOutput(strings.TrimSuffix(line, "\n")))
	}
	return lines
}

func (l loader) followScreen(ctx context.Context, show func([]string)) (lines []string) {
	terminal, err := l.project.Attach(ctx, l.status.Name)
	if err != nil {
		return nil // the agent has ended, and the pane is about to learn of that
	}
	defer terminal.Close()
	defer context.AfterFunc(ctx, func() { terminal.Close() })()
	for {
		screen, err := terminal.Next()
		if err != nil {
			return lines
		}
		lines = screen.Lines
		for len(lines) > 0 && lines[len(lines)-1] == "" {
			lines = lines[:len(lines)-1]
		}
		show(lines)
	}
}

func (l loader) diff(ctx context.Context) []string {
	// The user may only be passing this task on the way to another.
	const patience = 50 * time.Millisecond
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(patience):
	}
	patch := &boundedBuffer{}
	status, err := l.project.DiffWith(ctx, l.status.Name, patch, task.DiffOptions{SinceLast: l.source.sinceLast})
	if err != nil && !patch.isFull {
		return wrap(cleanLines(err.Error()), l.width)
	}
	var lines []string
	add := func(t tone, text string) {
		for _, part := range wrap([]string{text}, l.width) {
			lines = append(lines, paint(t, part))
		}
	}
	for _, path := range status.Protected {
		add(warn, "protected: "+ui.Escape(path))
	}
	if status.IsBlocked() {
		add(bad, "it cannot land before a sync; this is its own side")
	}
	if patch.isFull {
		add(warn, "this is only the first 2 MiB; `taskr diff` has all")
	}
	var shown ui.DiffLines
	for line := range strings.Lines(patch.text.String()) {
		if text, colour, isShown := shown.Next(line); isShown {
			add(tone(colour), text)
		}
	}
	if len(lines) == 0 {
		add(faint, "no changes")
	}
	return lines
}

// A boundedBuffer fails once it has maxDiff bytes.
type boundedBuffer struct {
	text   bytes.Buffer
	isFull bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxDiff {
		b.isFull = true
		return 0, io.ErrShortWrite
	}
	return b.text.Write(p)
}

func (l loader) gates() []string {
	const excerptLines = 200
	if len(l.status.RunningGates) > 0 {
		title := paint(busy, "running: "+ui.Escape(strings.Join(l.status.RunningGates, ", ")))
		return wrap(append([]string{title}, cleanLines(gate.Tail(l.status.LastLog, 2<<10))...), l.width)
	}
	lines := gateRows(l.status)
	if len(lines) == 0 {
		lines = []string{paint(faint, "no gate has seen these files; g runs them")}
	}
	for _, denial := range l.status.Denials {
		lines = append(lines, paint(warn, "denied: ")+ui.Escape(fmt.Sprintf("%s %s; if it should be allowed: %s", denial.Kind, denial.Target, denial.Fix)))
	}
	for _, failure := range verdictOf(l.status).Failures() {
		lines = append(lines, "", paint(bad, fmt.Sprintf("── %s %s", ui.Escape(failure.Name), failure.Status)))
		lines = append(lines, cleanLines(gate.Excerpt(failure.Log, excerptLines, maxOutput))...)
	}
	return wrap(lines, l.width)
}

func gateRows(status task.Status) []string {
	var rows []string
	for _, result := range verdictOf(status).Results() {
		row := paintWord(pad(string(result.Status), len("timeout")+1)) + ui.Escape(result.Name)
		if result.OnBase == gate.Failed {
			row += paint(faint, "  fails on the base too")
		}
		rows = append(rows, row)
	}
	return rows
}
