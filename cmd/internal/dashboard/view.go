package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

// The screen has a title, the body, a line for notes and one for keys. In the body, the pane has a heading.
const (
	linesAroundBody = 3
	paneHeading     = 3
	divider         = "│ "
	// From wideScreen on, the list has more columns.
	wideScreen = 120
)

func (m *model) bodyHeight() int    { return max(m.height-linesAroundBody, paneHeading+1) }
func (m *model) contentHeight() int { return m.bodyHeight() - paneHeading }

func (m *model) listWidth() int {
	switch {
	case m.pane.isZoomed:
		return 0
	case m.width >= wideScreen:
		return min(m.width/2, 66)
	}
	return m.width * 2 / 5
}

func (m *model) contentWidth() int {
	if m.pane.isZoomed {
		return max(m.width, 2)
	}
	return max(m.width-m.listWidth()-ansi.StringWidth(divider), 2)
}

func (m *model) View() tea.View {
	v := tea.View{AltScreen: true}
	if m.tasks == nil || m.width == 0 {
		return v
	}
	body := m.body()
	lines := slices.Concat([]string{m.title()}, body, make([]string, m.bodyHeight()-len(body)), m.footer())
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	v.Content = strings.Join(lines, "\n")
	if m.input != nil {
		v.Cursor = tea.NewCursor(ansi.StringWidth(lines[len(lines)-2]), len(lines)-2)
	}
	return v
}

func (m *model) title() string {
	if m.dialog != nil {
		return paint(bold, m.dialog.title)
	}
	var needy, running int
	for _, status := range m.tasks {
		if status.Attention != "" {
			needy++
		} else if status.State == task.Running {
			running++
		}
	}
	parts := []string{paint(bold, "taskr") + "  " + ui.Plural(len(m.tasks), "task")}
	if needy > 0 {
		parts = append(parts, paint(warn, fmt.Sprint(needy, " for you")))
	}
	if running > 0 {
		parts = append(parts, paint(busy, fmt.Sprint(running, " at work")))
	}
	if m.filter != "" {
		parts = append(parts, fmt.Sprintf("%d with /%s", len(m.shown()), oneLine(m.filter)))
	}
	return strings.Join(parts, " · ")
}

func (m *model) footer() []string {
	switch {
	case m.input != nil:
		label := paint(bold, ui.Escape(m.input.label)+": ")
		text := oneLine(m.input.text)
		// The end of a long text shows, since that is where the user types.
		excess := ansi.StringWidth(label+text) + 2 - m.width
		if excess > 0 {
			text = ansi.TruncateLeft(text, excess+1, "…")
		}
		return []string{label + text, paint(faint, "enter done  esc cancel  ctrl-j new line")}
	case m.dialog != nil:
		keys := "esc closes"
		if m.dialog.yes != nil {
			keys = "esc cancels"
		}
		if hidden := len(m.dialogLines()) - m.dialog.top - m.bodyHeight(); hidden > 0 {
			keys = fmt.Sprintf("space shows %s; %s", ui.Plural(hidden, "more line"), keys)
		}
		if m.dialog.yes == nil {
			return []string{"", paint(faint, keys)}
		}
		return []string{paint(bold, "y: "+m.dialog.question), paint(faint, keys)}
	}
	return []string{m.note, paint(faint, keysInBrief)}
}

func oneLine(text string) string {
	return ui.Escape(strings.NewReplacer("\n", "↵", "\t", " ").Replace(text))
}

func (m *model) dialogLines() []string { return wrap(m.dialog.lines, m.width) }

// body returns at most bodyHeight lines.
func (m *model) body() []string {
	height := m.bodyHeight()
	if m.dialog != nil {
		lines := m.dialogLines()
		lines = lines[min(m.dialog.top, len(lines)):]
		return lines[:min(len(lines), height)]
	}
	if len(m.tasks) == 0 {
		return []string{"", "No tasks yet. Press n, and say what to do."}
	}
	right := m.paneLines()
	if m.pane.isZoomed {
		return right
	}
	left := m.listLines()
	lines := make([]string, height)
	copy(lines, right)
	for y := range lines {
		row := ""
		if y < len(left) {
			row = left[y]
		}
		lines[y] = pad(row, m.listWidth()) + paint(faint, divider) + lines[y]
	}
	return lines
}

func (m *model) listLines() []string {
	shown := m.shown()
	stacks := ui.NewStacks(shown)
	shown = shown[min(m.firstRow, len(shown)):]
	var lines []string
	for _, status := range shown[:min(len(shown), m.bodyHeight())] {
		lines = append(lines, m.row(status, stacks.Label(status)))
	}
	return lines
}

func (m *model) row(status task.Status, label string) string {
	const stateWidth, nowWidth, quietWidth, usageWidth = 12, 12, 4, 7
	const shortestName = 12
	now := cmp.Or(m.busy[status.Name], ui.Now(status))
	var cells string
	if m.width >= wideScreen {
		cells = paintWord(pad(string(status.State), stateWidth)) + paintWord(pad(now, nowWidth)) +
			paint(faint, pad(ui.Quiet(status), quietWidth)+pad(ui.ShortUsage(status.Usage), usageWidth))
	} else {
		cells = paintWord(pad(cmp.Or(now, string(status.State)), nowWidth))
	}
	if m.listWidth()-ansi.StringWidth(cells) < shortestName {
		cells = ""
	}
	name := pad(label, m.listWidth()-ansi.StringWidth(cells)-2)
	if status.Name == m.selected {
		return paint(reverse, "> "+name+ansi.Strip(cells))
	}
	return "  " + name + cells
}

func (m *model) paneLines() []string {
	status, place := m.selection()
	if place < 0 {
		return nil
	}
	facts := []string{paint(bold, ui.Escape(status.Name)) + " " + paintWord(string(status.State)), ui.Plural(status.Files, "file")}
	if quiet := ui.Quiet(status); quiet != "" {
		facts = append(facts, "quiet "+quiet)
	}
	if status.HasOtherTarget {
		facts = append(facts, "for "+ui.Escape(status.Target))
	}
	if usage := ui.ShortUsage(status.Usage); usage != "" {
		facts = append(facts, usage)
	}
	p := &m.pane
	first := p.first(m.contentHeight())
	content := p.lines[first:min(len(p.lines), first+m.contentHeight())]
	heading := []string{strings.Join(facts, " · "), cmp.Or(ui.Escape(status.Problem), ui.Gist(status)), m.tabs(first + len(content))}
	return append(heading, content...)
}

// tabs names the views, and says how far down the last line on the screen is.
func (m *model) tabs(shownUpTo int) string {
	p := &m.pane
	names := []string{"output", "diff", "gates"}
	if p.sinceLast {
		names[diffView] = "diff since your message"
	}
	var line string
	for v, name := range names {
		if view(v) == p.source.view {
			line += paint(bold, "["+name+"]")
		} else {
			line += paint(faint, "─"+name+"─")
		}
	}
	var place string
	if len(p.lines) > m.contentHeight() && !p.followsEnd {
		place = fmt.Sprintf(" %d/%d", shownUpTo, len(p.lines))
	}
	return line + paint(faint, strings.Repeat("─", max(m.contentWidth()-ansi.StringWidth(line+place), 0))+place)
}

// pad fits a text into a column, which ends in at least one space.
func pad(text string, width int) string {
	if ansi.StringWidth(text) > width-1 && !strings.HasSuffix(ansi.Strip(text), " ") {
		text = ansi.Truncate(text, max(width-1, 0), "…")
	}
	text = ansi.Truncate(text, max(width, 0), "")
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

// A tone is a colour of the terminal's own palette, or an attribute, so that it suits a light and a dark one.
type tone string

const (
	bad     tone = "1"
	warn    tone = "3"
	busy    tone = "6"
	faint   tone = "8"
	bold    tone = "bold"
	reverse tone = "reverse"
)

func paint(t tone, text string) string {
	// Some dark palettes hide colour 8 in the background.
	code, isAttribute := map[tone]string{bold: "1", faint: "2", reverse: "7"}[t]
	if t == "" {
		return text
	}
	if !isAttribute {
		code = "3" + string(t)
	}
	return "\x1b[" + code + "m" + text + ansi.ResetStyle
}

// paintWord returns a state, phase or need in its own colour.
func paintWord(word string) string { return paint(tone(ui.Colour(strings.TrimSpace(word))), word) }
