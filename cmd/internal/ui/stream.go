package ui

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/lipgloss"
)

// Stream is stdout or stderr.
type Stream struct {
	printer *Printer
	file    *os.File
	// pager, if set, takes the text in place of the file.
	pager    io.Writer
	terminal bool
	// renderer is nil if the stream gets no colour.
	renderer *lipgloss.Renderer
}

// IsTerminal reports whether the stream is a terminal.
func (s *Stream) IsTerminal() bool { return s.terminal }

// IsInForeground reports whether the stream's terminal is this process's to use, and not the shell's.
func (s *Stream) IsInForeground() bool { return inForeground(s.file) }

// Through returns a stream that looks like this one, and writes to a pager.
func (s *Stream) Through(pager io.Writer) *Stream {
	through := *s
	through.pager = pager
	return &through
}

// NeedsEscaping reports whether the stream's reader obeys commands in the text,
// as a terminal and a GitHub Actions runner do. A file or a pipe does not.
func (s *Stream) NeedsEscaping() bool { return s.terminal || s.printer.githubActions }

// Line writes text and a newline. The caller has passed whatever taskr did not
// write itself through [Escape].
func (s *Stream) Line(text string) { _ = s.writeLines([]byte(text + "\n")) } // see write

// Linef is Line with a format.
func (s *Stream) Linef(format string, args ...any) { s.Line(fmt.Sprintf(format, args...)) }

// Faint writes a line that should draw little attention.
func (s *Stream) Faint(text string) { s.Line(s.paint(faint, text)) }

// Ask writes a question, and leaves the cursor behind it for the answer.
func (s *Stream) Ask(question string) { s.write(question) }

// Next suggests the command to type next.
func (s *Stream) Next(command string) { s.labelled(faint, "next:", command) }

// labelled writes a line that begins with a coloured word, such as "hint:".
func (s *Stream) labelled(t tone, label, text string) { s.Line(s.paint(t, label) + " " + text) }

// OutputWriter returns a writer for a command's output, which it cleans and
// indents line by line. Close writes an unfinished last line.
func (s *Stream) OutputWriter(indent string) io.WriteCloser {
	cleaner := newCleaner(indent)
	var cleaned []byte
	return newLineWriter(func(lines []byte) error {
		cleaned = cleaner.appendLines(cleaned[:0], lines)
		return s.writeLines(cleaned)
	})
}

// writeLines sends whole lines that have been escaped.
func (s *Stream) writeLines(lines []byte) error {
	if s.printer.githubActions {
		lines = []byte(breakWorkflowCommands(string(lines)))
	}
	return s.send(lines)
}

// write sends text as it is. A failed write is dropped: a reader that has gone
// away, as with `| head`, must not stop a task.
func (s *Stream) write(text string) { _ = s.send([]byte(text)) }

func (s *Stream) send(text []byte) error {
	if s.pager != nil {
		_, err := s.pager.Write(text)
		return err
	}
	p := s.printer
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.terminal {
		p.eraseLive()
	}
	_, err := s.file.Write(text)
	return err
}

// breakWorkflowCommands puts a space into whatever a GitHub Actions runner would
// take for a command: "::" at the start of a line, and "##[" anywhere.
func breakWorkflowCommands(text string) string {
	text = strings.ReplaceAll(text, "##[", "## [")
	if !strings.Contains(text, "::") {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "::") {
			lines[i] = strings.Replace(line, "::", ": :", 1)
		}
	}
	return strings.Join(lines, "\n")
}

// A tone is a colour of the ANSI palette, named for what it tells.
type tone string

const (
	bad   tone = "1"
	good  tone = "2"
	warn  tone = "3"
	busy  tone = "6"
	faint tone = "8"
)

// toneOf returns the colour of a gate's status, or of a task's state or phase.
func toneOf(status string) tone {
	switch status {
	case "passed", "merged", "review":
		return good
	case "failed", "timeout", "conflicted", "conflict", "denied":
		return bad
	case "interrupted", "unchanged", "unchecked", "blocked", "paused", "question", "approve", "idle":
		return warn
	case "queued", "waiting":
		return faint
	default:
		return busy
	}
}

// Colour returns the number in the ANSI palette for a status, a state, a phase or a need.
func Colour(word string) string { return string(toneOf(word)) }

// paint colours one line of text, if the stream takes colour.
func (s *Stream) paint(t tone, text string) string {
	if s.renderer == nil || text == "" || t == "" {
		return text
	}
	style := s.renderer.NewStyle().Foreground(lipgloss.Color(t)).TabWidth(lipgloss.NoTabConversion)
	return style.Render(text)
}

// paintStatus returns a status, state or phase in its own colour.
func (s *Stream) paintStatus(status string) string { return s.paint(toneOf(status), status) }

// header returns a table's first row.
func (s *Stream) header(titles ...string) []string {
	var cells []string
	for _, title := range titles {
		cells = append(cells, s.paint(faint, title))
	}
	return cells
}
