// Package ui decides how taskr's results and progress look.
//
// Results go to stdout, and progress and errors to stderr. Much of what is
// printed was written by confined code: logs, file names, diffs. All such text
// is escaped first, so that it can control neither the user's terminal nor a
// GitHub Actions runner.
package ui

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"unicode"

	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
	"golang.org/x/term"
)

// Printer writes to stdout and stderr. It is safe for concurrent use.
type Printer struct {
	Out *Stream
	Err *Stream

	githubActions bool

	// mu orders all writes, and guards live.
	mu   sync.Mutex
	live liveArea
}

// NewPrinter returns a printer that uses colour where a file is a terminal and
// the environment allows it. It never sends a query to the terminal.
func NewPrinter(stdout, stderr *os.File, getenv func(string) string) *Printer {
	p := &Printer{githubActions: getenv("GITHUB_ACTIONS") == "true"}
	wantsColour := getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"
	newStream := func(file *os.File) *Stream {
		s := &Stream{printer: p, file: file, terminal: IsTerminal(file)}
		if s.terminal && wantsColour {
			s.renderer = lipgloss.NewRenderer(file)
			s.renderer.SetColorProfile(termenv.ANSI)
		}
		return s
	}
	p.Out = newStream(stdout)
	p.Err = newStream(stderr)
	return p
}

// IsTerminal reports whether a file is a terminal.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// WriteJSON writes one document to stdout.
func WriteJSON[T any](p *Printer, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("encode the result as JSON: %w", err)
	}
	p.Out.write(escapeJSON(string(data)) + "\n")
	return nil
}

// WriteJSONLine writes a document as one line of stdout. It fails once the reader has gone.
func WriteJSONLine[T any](p *Printer, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode the result as JSON: %w", err)
	}
	return p.Out.send([]byte(escapeJSON(string(data)) + "\n"))
}

// escapeJSON writes as \uXXXX what encoding/json leaves in a document and a
// terminal or a GitHub Actions runner would obey. The decoded value is the same.
func escapeJSON(document string) string {
	document = strings.ReplaceAll(document, "##[", `#\u0023[`)
	var escaped strings.Builder
	for _, r := range document {
		// Lower control characters are already escaped, or are the document's own line ends.
		if r >= unicode.MaxASCII && controlsTerminal(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// Error writes the cause of a failure and, unless hint is empty, the next step.
// The cause's lines after the first are taken to be a command's output.
func (p *Printer) Error(cause, hint string) {
	causeLines := strings.Split(strings.TrimSpace(cause), "\n")
	p.Err.labelled(bad, "taskr:", Escape(causeLines[0]))
	for _, line := range causeLines[1:] {
		p.Err.Line("  " + CleanOutput(line))
	}

	hintLines := strings.Split(hint, "\n")
	if hintLines[0] != "" {
		p.Err.labelled(faint, "hint:", Escape(hintLines[0]))
	}
	for _, line := range hintLines[1:] {
		if line != "" {
			p.Err.Line("      " + Escape(line))
		}
	}
}
