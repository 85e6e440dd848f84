// Package dashboard is `taskr ui`: the tasks on one side of the screen, and the
// selected one's output, diff or gates on the other.
//
// It reads through package task. Whatever changes a task is a command of taskr's
// in a process of its own, so that leaving the dashboard stops nothing.
package dashboard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

// Options are all that the dashboard gets from outside.
type Options struct {
	Project          *task.Project
	Keyboard, Screen *os.File
	Environ          []string
	// Taskr runs one of taskr's commands to its end, in a process that outlives the dashboard.
	Taskr func(args ...string) (output string, succeeded bool, err error)
}

// Run shows the dashboard until the user leaves it, or ctx ends.
func Run(ctx context.Context, o Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &model{ctx: ctx, options: o, selected: o.Project.CurrentTask(), busy: map[string]string{}}
	program := tea.NewProgram(m,
		tea.WithContext(ctx),
		tea.WithInput(o.Keyboard),
		tea.WithOutput(o.Screen),
		tea.WithEnvironment(o.Environ),
		tea.WithoutSignalHandler(),
		tea.WithFPS(30), // it wakes for each frame, also when nothing has changed
		// Bubble Tea's own detection would run tmux.
		tea.WithColorProfile(max(colorprofile.Env(o.Environ), colorprofile.ASCII)),
	)
	m.send = program.Send
	go func() {
		err := o.Project.WatchTasks(ctx, func(statuses []task.Status) error {
			program.Send(tasksMsg(statuses))
			return nil
		})
		program.Send(watchEndedMsg{err})
	}()
	if _, err := program.Run(); err != nil && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("show the dashboard: %w", err)
	}
	return m.err
}

type (
	tasksMsg      []task.Status
	watchEndedMsg struct{ err error }
	// clockMsg has the ages drawn again.
	clockMsg struct{}
)

type model struct {
	ctx     context.Context
	options Options
	// send delivers a message from another goroutine.
	send func(tea.Msg)
	// err ends the dashboard.
	err error

	width, height int
	// tasks is nil until they are known. Those that need the user come first.
	tasks  []task.Status
	filter string
	// selected is a name, so that it stays with its task when the order changes.
	selected string
	// firstRow is the first of the shown tasks that is on the screen.
	firstRow int
	// busy says, by task, which command of the dashboard's is under way.
	busy map[string]string

	pane pane
	// input takes the keys while it is set, and otherwise the dialog does.
	input  *input
	dialog *dialog
	// note says what the last command came to.
	note string
}

func (m *model) Init() tea.Cmd { return m.windClock() }

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	command := m.handle(message)
	m.keepSelection()
	m.refreshPane()
	return m, command
}

func (m *model) handle(message tea.Msg) tea.Cmd {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		m.width = message.Width
		m.height = message.Height
	case tea.KeyPressMsg:
		return m.press(message)
	case tea.PasteMsg:
		if m.input != nil {
			m.input.insert(message.Content)
		}
	case tasksMsg:
		return m.takeTasks(message)
	case contentMsg:
		m.pane.take(message)
	case followUpMsg:
		return message(m)
	case clockMsg:
		return m.windClock()
	case watchEndedMsg:
		m.err = message.err
		return tea.Quit
	}
	return nil
}

func (m *model) windClock() tea.Cmd {
	return tea.Tick(time.Second, func(time.Time) tea.Msg { return clockMsg{} })
}

// takeTasks rings, and asks the terminal for a notification, if a task has come to need the user.
func (m *model) takeTasks(statuses []task.Status) tea.Cmd {
	isFirst := m.tasks == nil
	before := map[string]task.Attention{}
	for _, status := range m.tasks {
		before[status.Name] = status.Attention
	}
	m.tasks = append([]task.Status{}, ui.ByNeed(statuses)...)
	var calls []string
	for _, status := range m.tasks {
		if status.Attention != "" && status.Attention != before[status.Name] {
			calls = append(calls, fmt.Sprintf("%s (%s)", ui.Escape(status.Name), status.Attention))
		}
	}
	if isFirst || len(calls) == 0 {
		return nil
	}
	return tea.Raw(ansi.Notify("taskr: you are needed by "+strings.Join(calls, ", ")) + "\a")
}

// shown returns the tasks that have every word of the filter.
func (m *model) shown() []task.Status {
	words := strings.Fields(strings.ToLower(m.filter))
	if len(words) == 0 {
		return m.tasks
	}
	return slices.DeleteFunc(slices.Clone(m.tasks), func(s task.Status) bool {
		text := strings.ToLower(strings.Join([]string{s.Name, string(s.State), ui.Now(s), s.Agent, s.Prompt}, "\n"))
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	})
}

// selection returns the selected task, and its place among those shown. That is -1 if there is none.
func (m *model) selection() (task.Status, int) {
	shown := m.shown()
	place := slices.IndexFunc(shown, func(s task.Status) bool { return s.Name == m.selected })
	if place < 0 {
		return task.Status{}, -1
	}
	return shown[place], place
}

// keepSelection selects the first task if the selected one is gone, and scrolls the list to the selection.
func (m *model) keepSelection() {
	_, place := m.selection()
	shown := m.shown()
	if isStarting := m.busy[m.selected] != ""; place < 0 && len(shown) > 0 && !isStarting {
		m.selected = shown[0].Name
		place = 0
	}
	rows := m.bodyHeight()
	m.firstRow = max(min(m.firstRow, place, len(shown)-rows), place-rows+1, 0)
}
