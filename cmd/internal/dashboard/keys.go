package dashboard

import (
	"math"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"github.com/taskr-dev/taskr/task"
)

const keysInBrief = "n new  s send  a attach  g gate  m merge  x stop  tab view  ? all keys  q quit"

const help = `Tasks
  j k ↓ ↑    select a task          /          filter by words; esc clears
  n          start a new task       i          start one and talk to it
  s          send it a message      a enter    attach; Ctrl-Q comes back
  r          resume it              x          stop it
  g          run its gates          u          sync it with its target
  m          merge it, after a look at what would land
  D          remove it; taskr restore brings it back

The other side
  tab        output, diff or gates; also 1 2 3
  l          the diff since your last message, or all of it
  space b    scroll by a page; also PgDn PgUp
  J K        scroll by a line; Home End
  z          use the whole width

  q          leave; tasks, gates and merges go on`

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	switch {
	case m.input != nil:
		return m.pressInInput(key)
	case m.dialog != nil:
		return m.pressInDialog(key.String())
	}
	m.note = ""
	if m.pane.scroll(key.String(), m.contentHeight()) {
		return nil
	}
	switch key.String() {
	case "q", "ctrl+c":
		return tea.Quit
	case "ctrl+z":
		return tea.Suspend
	case "?":
		m.dialog = &dialog{title: "Keys", lines: strings.Split(help, "\n")}
	case "j", "down":
		m.moveSelection(1)
	case "k", "up":
		m.moveSelection(-1)
	case "tab":
		m.pane.choose((m.pane.source.view + 1) % viewCount)
	case "shift+tab":
		m.pane.choose((m.pane.source.view + viewCount - 1) % viewCount)
	case "1":
		m.pane.choose(outputView)
	case "2", "d":
		m.pane.choose(diffView)
	case "3":
		m.pane.choose(gatesView)
	case "l":
		m.pane.sinceLast = !m.pane.sinceLast
		m.pane.choose(diffView)
	case "z":
		m.pane.isZoomed = !m.pane.isZoomed
	case "/":
		m.input = &input{label: "filter", text: m.filter, changed: func(text string) { m.filter = text }}
	case "esc":
		m.filter = ""
		m.pane.isZoomed = false
	case "n":
		m.input = &input{label: "new task", submit: m.start}
	case "i":
		m.input = &input{label: "new interactive task", submit: m.startInteractive, mayBeEmpty: true}
	default:
		if status, place := m.selection(); place >= 0 {
			return m.pressOnTask(key.String(), status)
		}
	}
	return nil
}

func (m *model) pressOnTask(key string, status task.Status) tea.Cmd {
	name := status.Name
	switch key {
	case "s":
		m.input = &input{label: "to " + name, submit: func(text string) tea.Cmd { return m.sendMessage(name, text) }}
	case "a", "enter":
		return m.attach(status)
	case "r":
		return m.taskr(name, "resuming", nil, "resume", name, "--detach")
	case "g":
		m.pane.choose(gatesView)
		return m.taskr(name, "checking", nil, "gate", "--task", name)
	case "u":
		return m.taskr(name, "syncing", nil, "sync", name)
	case "m":
		return m.planMerge(name, nil)
	case "x":
		return m.taskr(name, "stopping", nil, "stop", name)
	case "D":
		m.confirmRemoval(status)
	}
	return nil
}

func (m *model) moveSelection(step int) {
	shown := m.shown()
	if _, place := m.selection(); len(shown) > 0 {
		m.selected = shown[min(max(place+step, 0), len(shown)-1)].Name
	}
}

// scrollStep returns how many lines a key scrolls down, or zero if it does not scroll.
func scrollStep(key string, page int) int {
	return map[string]int{
		"J": 1, "K": -1,
		"space": page, "pgdown": page, "ctrl+d": page / 2,
		"b": -page, "pgup": -page, "ctrl+u": -page / 2,
		"end": math.MaxInt32, "home": -math.MaxInt32,
	}[key]
}

// An input is a line that the user types.
type input struct {
	label, text string
	mayBeEmpty  bool
	// Either may be nil. Changed is called with each new text, and submit with the last.
	changed func(text string)
	submit  func(text string) tea.Cmd
}

func (in *input) set(text string) {
	in.text = text
	if in.changed != nil {
		in.changed(text)
	}
}

func (in *input) insert(text string) {
	in.set(in.text + strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
}

func (m *model) pressInInput(key tea.KeyPressMsg) tea.Cmd {
	in := m.input
	switch key.String() {
	case "esc", "ctrl+c":
		in.set("")
		m.input = nil
	case "enter":
		m.input = nil
		if in.submit != nil && (in.mayBeEmpty || strings.TrimSpace(in.text) != "") {
			return in.submit(in.text)
		}
	case "backspace", "ctrl+h":
		letters := []rune(in.text)
		in.set(string(letters[:max(len(letters)-1, 0)]))
	case "ctrl+w":
		isInWord := func(r rune) bool { return !unicode.IsSpace(r) }
		in.set(strings.TrimRightFunc(strings.TrimRightFunc(in.text, unicode.IsSpace), isInWord))
	case "ctrl+u":
		in.set("")
	case "ctrl+j", "alt+enter", "shift+enter":
		in.insert("\n")
	default:
		in.insert(key.Text)
	}
	return nil
}

// A dialog covers the tasks with a text, and may ask for a yes.
type dialog struct {
	title string
	lines []string
	// question is what yes does, which is nil if there is none.
	question string
	yes      func() tea.Cmd
	top      int
}

func (m *model) pressInDialog(key string) tea.Cmd {
	d := m.dialog
	step := scrollStep(key, m.bodyHeight()-1) + map[string]int{"j": 1, "down": 1, "k": -1, "up": -1}[key]
	if step != 0 && len(m.dialogLines()) > m.bodyHeight() {
		d.top = max(min(d.top+step, len(m.dialogLines())-m.bodyHeight()), 0)
		return nil
	}
	m.dialog = nil
	if key == "y" && d.yes != nil {
		return d.yes()
	}
	return nil
}
