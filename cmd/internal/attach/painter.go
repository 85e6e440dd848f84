package attach

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/taskr-dev/taskr/task"
)

// A painter keeps the user's terminal like an agent's screen. The terminal may go
// away at any time, and nothing can be done about it, so errors are dropped.
type painter struct {
	terminal *os.File
	// out reduces colours to those that the terminal has.
	out           io.Writer
	columns, rows int

	screen task.Screen
	// hint lies over the top right corner.
	hint string

	// What the terminal has been told so far. Painted is empty if it has to be told everything.
	painted []string
	modes   []int
	bells   int
}

func newPainter(terminal *os.File, environ []string) *painter {
	p := &painter{
		terminal: terminal,
		out:      &colorprofile.Writer{Forward: terminal, Profile: max(colorprofile.Env(environ), colorprofile.ASCII)},
		hint:     hint,
		bells:    -1,
	}
	p.resize()
	_, _ = io.WriteString(p.out, ansi.SetModeAltScreenSaveCursor+ansi.ResetModeAutoWrap)
	return p
}

func (p *painter) close() {
	_, _ = io.WriteString(p.out, p.switchModes(nil)+ansi.ResetStyle+ansi.SetModeAutoWrap+ansi.ResetModeAltScreenSaveCursor+ansi.ShowCursor)
}

func (p *painter) resize() {
	p.painted = nil
	columns, rows, err := term.GetSize(int(p.terminal.Fd()))
	if err != nil || columns == 0 || rows == 0 {
		columns, rows = 80, 24
	}
	p.columns = columns
	p.rows = rows
}

// paint writes the lines that differ, in one piece.
func (p *painter) paint() {
	if p.screen.Lines == nil {
		return
	}
	// Of a screen that is too high, the part with the cursor shows.
	top := max(p.screen.CursorY+1-p.rows, 0)
	lines := make([]string, p.rows)
	copy(lines, p.screen.Lines[min(top, len(p.screen.Lines)):])

	var text strings.Builder
	text.WriteString(ansi.HideCursor)
	for y := range lines {
		lines[y] = ansi.Truncate(lines[y], p.columns, "")
		if y == 0 && p.hint != "" {
			lines[y] += ansi.CursorHorizontalAbsolute(max(p.columns-len(p.hint)+1, 1)) + ansi.NewStyle().Reverse(true).Styled(p.hint)
		}
		if p.painted == nil || lines[y] != p.painted[y] {
			text.WriteString(ansi.CursorPosition(1, y+1) + ansi.EraseEntireLine + lines[y] + ansi.ResetStyle)
		}
	}
	p.painted = lines
	text.WriteString(p.switchModes(p.screen.InputModes))
	text.WriteString(ansi.CursorPosition(p.screen.CursorX+1, p.screen.CursorY-top+1))
	if p.screen.ShowsCursor {
		text.WriteString(ansi.ShowCursor)
	}
	if p.bells >= 0 && p.screen.Bells > p.bells {
		text.WriteString("\a")
	}
	p.bells = p.screen.Bells
	_, _ = io.WriteString(p.out, text.String())
}

// switchModes returns what gives the terminal these input modes, and no others.
func (p *painter) switchModes(wanted []int) string {
	if slices.Equal(wanted, p.modes) {
		return ""
	}
	var text strings.Builder
	// All go off first, since in many terminals the end of one mouse mode ends the others too.
	for _, mode := range p.modes {
		text.WriteString(ansi.ResetMode(ansi.DECMode(mode)))
	}
	for _, mode := range wanted {
		text.WriteString(ansi.SetMode(ansi.DECMode(mode)))
	}
	p.modes = wanted
	return text.String()
}
