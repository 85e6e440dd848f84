// Package ui decides how taskr's results and progress look.
package ui

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"
	"golang.org/x/term"
)

// Printer writes results to one stream and progress to the other. It is safe for concurrent use.
type Printer struct {
	Out, Err *Stream
	// Actions is set under GitHub Actions.
	Actions bool

	mu    sync.Mutex
	board board
}

// Stream is stdout or stderr.
type Stream struct {
	printer  *Printer
	file     *os.File
	Terminal bool
	// renderer is nil where lines are plain.
	renderer *lipgloss.Renderer
}

// New looks at the streams, and never queries a terminal.
func New(out, errs *os.File, env func(string) string) *Printer {
	p := &Printer{Actions: env("GITHUB_ACTIONS") == "true"}
	open := func(file *os.File) *Stream {
		s := &Stream{printer: p, file: file, Terminal: IsTerminal(file)}
		if s.Terminal && env("NO_COLOR") == "" && env("TERM") != "dumb" {
			s.renderer = lipgloss.NewRenderer(file)
			s.renderer.SetColorProfile(termenv.ANSI)
		}
		return s
	}
	p.Out, p.Err = open(out), open(errs)
	return p
}

// IsTerminal reports whether a file is one.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Tone is a colour of the ANSI palette.
type Tone string

// The tones.
const (
	Bad   Tone = "1"
	Good  Tone = "2"
	Warn  Tone = "3"
	Busy  Tone = "6"
	Faint Tone = "8"
)

// ToneOf colours a gate's status or a task's state.
func ToneOf[S ~string](status S) Tone {
	switch status {
	case "passed", "merged":
		return Good
	case "failed", "timeout", "conflicted":
		return Bad
	case "interrupted", "unchanged", "unchecked", "blocked", "paused":
		return Warn
	case "queued", "waiting":
		return Faint
	}
	return Busy
}

// Paint colours one line, if the stream takes colour.
func (s *Stream) Paint(tone Tone, text string) string {
	if s.renderer == nil || text == "" {
		return text
	}
	return s.renderer.NewStyle().Foreground(lipgloss.Color(tone)).TabWidth(lipgloss.NoTabConversion).Render(text)
}

// Line writes text that is already plain, and a newline.
func (s *Stream) Line(text string) {
	if s.printer.Actions {
		// The runner obeys "::" at the start of a line, and "##[" anywhere.
		lines := strings.Split(strings.ReplaceAll(text, "##[", "## ["), "\n")
		for i, line := range lines {
			if strings.HasPrefix(strings.TrimSpace(line), "::") {
				lines[i] = strings.Replace(line, "::", ": :", 1)
			}
		}
		text = strings.Join(lines, "\n")
	}
	s.write(text + "\n")
}

// Linef is Line with a format.
func (s *Stream) Linef(format string, args ...any) { s.Line(fmt.Sprintf(format, args...)) }

func (s *Stream) write(text string) {
	p := s.printer
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.Terminal {
		p.erase()
	}
	_, _ = io.WriteString(s.file, text)
}

// Captured returns a writer for a command's output.
func (s *Stream) Captured(indent string) io.WriteCloser {
	return Lines(func(line string) { s.Line(indent + Captured(line)) })
}

// Table aligns rows whose cells are plain or painted.
func Table(indent string, rows [][]string) string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		line := indent
		for i, cell := range row {
			line += cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2)
		}
		lines[n] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n")
}

// Header paints a table's first row.
func (s *Stream) Header(cells ...string) []string {
	for i, cell := range cells {
		cells[i] = s.Paint(Faint, cell)
	}
	return cells
}

// JSON writes one document to stdout.
func JSON[T any](p *Printer, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	var b strings.Builder
	for _, r := range strings.ReplaceAll(string(data), "##[", `#\u0023[`) {
		if r >= utf8.RuneSelf-1 && drives(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	p.Out.write(b.String() + "\n")
	return err
}

// Error writes a cause and the next step.
func (p *Printer) Error(cause, hint string) {
	for i, line := range strings.Split(strings.TrimSpace(cause), "\n") {
		if i == 0 {
			p.Err.Line(p.Err.Paint(Bad, "taskr:") + " " + Plain(line))
		} else {
			p.Err.Line("  " + Captured(line))
		}
	}
	for i, line := range strings.Split(hint, "\n") {
		if i == 0 && line != "" {
			p.Err.Line(p.Err.Paint(Faint, "hint:") + " " + Plain(line))
		} else if line != "" {
			p.Err.Line("      " + Plain(line))
		}
	}
}
