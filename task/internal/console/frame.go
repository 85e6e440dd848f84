package console

import (
	"strings"
	"unicode"
	"unicode/utf8"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
)

// Frame has the fields of task.Screen.
type Frame struct {
	Lines            []string
	CursorX, CursorY int
	ShowsCursor      bool
	IsFullScreen     bool
	InputModes       []int
	Bells            int
}

// InputModes are the DEC modes that change only what a terminal sends: for
// the arrow keys, for the mouse, and around pasted text.
func InputModes() []int { return []int{1, 1000, 1002, 1003, 1006, 2004} }

// frame returns the screen as it looks after scrolling back some lines, and a channel that is closed once it has changed.
func (c *Console) frame(back int) (Frame, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.emulator
	back = min(back, c.linesAbove())
	cursor := e.CursorPosition()
	frame := Frame{
		CursorX:      cursor.X,
		CursorY:      cursor.Y,
		ShowsCursor:  !e.CursorHidden() && back == 0,
		IsFullScreen: e.IsAltScreen(),
		Bells:        c.bells,
	}
	for y := range e.Height() {
		frame.Lines = append(frame.Lines, c.line(y-back))
	}
	for _, mode := range InputModes() {
		if c.modes[ansi.DECMode(mode)] {
			frame.InputModes = append(frame.InputModes, mode)
		}
	}
	return frame, c.changed
}

// linesAbove counts those that have scrolled off the screen. It needs the lock.
func (c *Console) linesAbove() int {
	if c.emulator.IsAltScreen() {
		return 0
	}
	return c.emulator.ScrollbackLen()
}

// line returns a row with its colours. Those above the screen have negative numbers. It needs the lock.
func (c *Console) line(y int) string {
	var text strings.Builder
	var style uv.Style
	for x := 0; x < c.emulator.Width(); {
		cell := c.cell(x, y)
		if !cell.Style.Equal(&style) {
			style = cell.Style
			text.WriteString(ansi.ResetStyle)
			if !style.IsZero() {
				text.WriteString(style.String())
			}
		}
		text.WriteString(cell.Content)
		x += cell.Width
	}
	if style.IsZero() {
		return strings.TrimRight(text.String(), " ")
	}
	return text.String() + ansi.ResetStyle
}

// cell returns one that takes up room, and holds nothing but printable text.
func (c *Console) cell(x, y int) uv.Cell {
	cell := c.emulator.CellAt(x, y)
	if y < 0 {
		cell = c.emulator.ScrollbackCellAt(x, c.emulator.ScrollbackLen()+y)
	}
	if cell == nil || cell.Width < 1 || !isPrintable(cell.Content) {
		return uv.EmptyCell
	}
	return *cell
}

func isPrintable(content string) bool {
	const longestCluster = 64
	controls := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) }
	return content != "" && len(content) <= longestCluster && utf8.ValidString(content) && !strings.ContainsFunc(content, controls)
}

// LinesUpToCursor returns at most some lines that have words, as plain text, from the cursor upwards.
// An agent's latest message stands there, and its status line below.
func (c *Console) LinesUpToCursor(limit int) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	cursor := c.emulator.CursorPosition()
	var lines []string
	for y := cursor.Y; y >= 0 && len(lines) < limit; y-- {
		line := ansi.Strip(c.line(y))
		if y == cursor.Y {
			line = ansi.Truncate(line, cursor.X, "") // a placeholder may follow
		}
		if strings.ContainsFunc(line, isInWord) {
			lines = append(lines, strings.TrimFunc(line, isDecoration))
		}
	}
	return lines
}

func isInWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// isDecoration is for the frames and bullets that agents draw around their text.
func isDecoration(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.So, r) || r == '•' }
