package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/taskr-dev/taskr/cmd/internal/attach"
	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

// A followUpMsg is the rest of an action whose slow part has ended.
type followUpMsg func(*model) tea.Cmd

// taskr runs a command in the background, and shows what it came to. Then it tells next, if that is set, whether it succeeded.
func (m *model) taskr(name, doing string, next func(succeeded bool) tea.Cmd, args ...string) tea.Cmd {
	m.busy[name] = doing
	return func() tea.Msg {
		output, succeeded, err := m.options.Taskr(args...)
		if err != nil {
			output += err.Error()
		}
		return followUpMsg(func(m *model) tea.Cmd {
			if m.busy[name] == doing {
				delete(m.busy, name)
			}
			m.report("taskr "+args[0]+" "+name, output, succeeded)
			if next == nil {
				return nil
			}
			return next(succeeded)
		})
	}
}

// report shows a command's last word, and all of its output if it failed.
func (m *model) report(title, output string, succeeded bool) {
	lines := cleanLines(output)
	isAdvice := func(line string) bool { return strings.HasPrefix(line, "next:") || strings.HasPrefix(line, "hint:") }
	for _, line := range lines {
		if line != "" && line[0] != ' ' && !isAdvice(line) {
			m.note = line
		}
	}
	// A dialog that is open may be about to get its yes.
	if !succeeded && m.dialog == nil {
		m.dialog = &dialog{title: ui.Escape(title), lines: lines}
		m.dialog.top = max(len(m.dialogLines())-m.bodyHeight(), 0)
	}
}

func (m *model) reportError(title string, err error) {
	text := err.Error()
	if hinted, hasHint := errors.AsType[hintedError](err); hasHint {
		text += "\nhint: " + hinted.Hint()
	}
	m.report(title, text, false)
}

type hintedError interface {
	error
	Hint() string
}

// retypeOnFailure puts a text back into the input if its command failed, so that it is not lost.
func (m *model) retypeOnFailure(in input) func(bool) tea.Cmd {
	return func(succeeded bool) tea.Cmd {
		if !succeeded && m.input == nil {
			m.input = &in
		}
		return nil
	}
}

func (m *model) sendMessage(name, text string) tea.Cmd {
	again := input{label: "to " + name, text: text, submit: func(text string) tea.Cmd { return m.sendMessage(name, text) }}
	if text == "-" {
		text += "\n" // alone, it would stand for stdin
	}
	return m.taskr(name, "sending", m.retypeOnFailure(again), "send", "--", name, text)
}

// newName selects the task that is about to be started.
func (m *model) newName(prompt string) (name string, ok bool) {
	name, err := m.options.Project.NameFor(prompt)
	if err != nil {
		m.reportError("new task", err)
		return "", false
	}
	m.selected = name
	m.filter = ""
	return name, true
}

func (m *model) start(prompt string) tea.Cmd {
	name, ok := m.newName(prompt)
	if !ok {
		return nil
	}
	retype := m.retypeOnFailure(input{label: "new task", text: prompt, submit: m.start})
	next := func(succeeded bool) tea.Cmd {
		m.expect(name, succeeded)
		return retype(succeeded)
	}
	return m.taskr(name, "starting", next, "start", name, "--detach", "--prompt="+prompt)
}

// expect keeps the selection on a new task until the watch has seen it.
func (m *model) expect(name string, exists bool) {
	if exists && !slices.ContainsFunc(m.tasks, func(s task.Status) bool { return s.Name == name }) {
		m.tasks = append(m.tasks, task.Status{Name: name, State: task.Running, Activity: task.Activity{Phase: task.PhaseSetup}})
	}
}

func (m *model) startInteractive(prompt string) tea.Cmd {
	name, ok := m.newName(prompt)
	if !ok {
		return nil
	}
	args := []string{"start", name, "--detach", "--interactive"}
	if strings.TrimSpace(prompt) != "" {
		args = append(args, "--prompt="+prompt)
	}
	retype := m.retypeOnFailure(input{label: "new interactive task", text: prompt, submit: m.startInteractive, mayBeEmpty: true})
	next := func(succeeded bool) tea.Cmd {
		m.expect(name, succeeded)
		return tea.Batch(retype(succeeded), m.connectIf(name)(succeeded))
	}
	return m.taskr(name, "starting", next, args...)
}

// attach offers to give a task that is not running an interactive agent first.
func (m *model) attach(status task.Status) tea.Cmd {
	name := status.Name
	switch {
	case status.Interactive:
		return m.connectIf(name)(true)
	case status.State == task.Running:
		m.note = ui.Escape(name) + " has no agent on a terminal; s sends it a message"
		return nil
	}
	m.dialog = &dialog{
		title:    ui.Escape(name) + " is not running",
		lines:    []string{"Its agent can go on at a terminal. The gates run when you end it."},
		question: "resume it and attach",
		yes: func() tea.Cmd {
			return m.taskr(name, "resuming", m.connectIf(name), "resume", name, "--detach", "--interactive")
		},
	}
	return nil
}

// connectIf hands the terminal over once the agent has one, which may be after a long setup.
func (m *model) connectIf(name string) func(shouldConnect bool) tea.Cmd {
	return func(shouldConnect bool) tea.Cmd {
		if !shouldConnect {
			return nil
		}
		return func() tea.Msg {
			terminal, err := m.options.Project.Attach(m.ctx, name)
			return followUpMsg(func(m *model) tea.Cmd {
				if err != nil {
					m.reportError("attach to "+name, err)
					return nil
				}
				if hasMovedOn := m.selected != name || m.input != nil || m.dialog != nil; hasMovedOn {
					terminal.Close()
					return nil
				}
				return tea.Exec(attachment{model: m, terminal: terminal}, afterAttachment)
			})
		}
	}
}

func afterAttachment(err error) tea.Msg {
	return followUpMsg(func(m *model) tea.Cmd {
		if err != nil {
			m.reportError("attach", err)
		}
		return nil
	})
}

// An attachment has the terminal while Bubble Tea waits. It needs the files themselves, and not the streams that it is offered.
type attachment struct {
	model    *model
	terminal *task.Terminal
}

func (attachment) SetStdin(io.Reader)  {}
func (attachment) SetStdout(io.Writer) {}
func (attachment) SetStderr(io.Writer) {}

func (a attachment) Run() error {
	defer a.terminal.Close()
	o := a.model.options
	_, err := attach.Session{Keyboard: o.Keyboard, Screen: o.Screen, Environ: o.Environ}.Run(a.model.ctx, a.terminal)
	return err
}

// planMerge shows what would land. Once the user has accepted that very plan, it merges.
func (m *model) planMerge(name string, accepted *task.Plan) tea.Cmd {
	return func() tea.Msg {
		landings, err := m.options.Project.Merge(m.ctx, []string{name}, task.MergeOptions{DryRun: true, Approve: true})
		if err == nil {
			err = landings[0].Err
		}
		return followUpMsg(func(m *model) tea.Cmd {
			if err != nil {
				m.reportError("merge "+name, err)
				return nil
			}
			plan := landings[0].Plan
			if accepted == nil || accepted.Tree != plan.Tree {
				m.confirmMerge(landings[0])
				return nil
			}
			return m.taskr(name, "merging", nil, "merge", name, fmt.Sprint("--approve=", len(plan.Protected) > 0))
		})
	}
}

func (m *model) confirmMerge(landing task.Landing) {
	plan := landing.Plan
	d := &dialog{
		title:    fmt.Sprintf("merge %s into %s, if its gates pass", ui.Escape(landing.Name), ui.Escape(landing.Into)),
		question: "merge",
		yes:      func() tea.Cmd { return m.planMerge(landing.Name, plan) },
	}
	if len(plan.Protected) > 0 {
		d.question = "approve " + ui.Plural(len(plan.Protected), "protected path") + " and merge"
	}
	for _, path := range plan.Protected {
		d.lines = append(d.lines, paint(warn, "protected: ")+ui.Escape(path))
	}
	for _, commit := range plan.Foreign.Newest {
		d.lines = append(d.lines, paint(warn, "also lands: ")+fmt.Sprintf("%.12s %s", commit.Hash, ui.Escape(commit.Subject)))
	}
	for _, path := range plan.Changed {
		d.lines = append(d.lines, paint(faint, "file: ")+ui.Escape(path))
	}
	m.dialog = d
}

func (m *model) confirmRemoval(status task.Status) {
	name := status.Name
	if status.State == task.Running {
		m.note = ui.Escape(name) + " is running; x stops it"
		return
	}
	m.dialog = &dialog{
		title:    "remove " + ui.Escape(name),
		lines:    []string{cmp.Or(ui.Gist(status), string(status.State)), "", "Work that has not landed can be restored. Ignored files cannot."},
		question: "remove",
		yes:      func() tea.Cmd { return m.taskr(name, "removing", nil, "rm", name) },
	}
}
