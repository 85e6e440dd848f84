package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

// Tasks writes a table with a row for each task.
func (p *Printer) Tasks(statuses []task.Status) { p.Out.Line(p.Out.TaskTable(inStacks(statuses))) }

// TasksByNeed is [Printer.Tasks] in the order of [ByNeed].
func (p *Printer) TasksByNeed(statuses []task.Status) { p.Tasks(ByNeed(statuses)) }

// TasksByRepository writes a table for each repository.
func (p *Printer) TasksByRepository(statuses []task.Status) {
	if len(statuses) == 0 {
		p.Tasks(nil)
	}
	for len(statuses) > 0 {
		repository := statuses[0].Repository
		end := slices.IndexFunc(statuses, func(s task.Status) bool { return s.Repository != repository })
		if end < 0 {
			end = len(statuses)
		}
		p.Out.Line(Escape(repository))
		p.TasksByNeed(statuses[:end])
		statuses = statuses[end:]
		if len(statuses) > 0 {
			p.Out.Line("")
		}
	}
}

// ByNeed returns the tasks that need the user first, then those at work, and the landed ones last. A stack stays together.
func ByNeed(statuses []task.Status) []task.Status {
	needs := []task.Attention{
		task.AttendQuestion, task.AttendApprove, task.AttendDenied, task.AttendConflict, task.AttendIdle, task.AttendFailed, task.AttendReview,
	}
	rank := func(s task.Status) int {
		switch {
		case s.Attention != "":
			return slices.Index(needs, s.Attention)
		case s.Phase == task.PhaseQueued:
			return len(needs) + 1
		case s.State == task.Running:
			return len(needs)
		case s.State == task.Merged:
			return len(needs) + 3
		}
		return len(needs) + 2
	}
	sorted := slices.Clone(statuses)
	slices.SortStableFunc(sorted, func(a, b task.Status) int { return cmp.Compare(rank(a), rank(b)) })
	return inStacks(sorted)
}

// Now says why a task needs the user, or else what it is busy with.
func Now(s task.Status) string {
	switch {
	case s.Attention != "":
		return string(s.Attention)
	case s.Phase == task.PhaseAgent:
		return fmt.Sprintf("agent #%d", s.Attempts)
	case len(s.RunningGates) > 1:
		return fmt.Sprintf("gate %s +%d", Escape(s.RunningGates[0]), len(s.RunningGates)-1)
	case len(s.RunningGates) == 1:
		return "gate " + Escape(s.RunningGates[0])
	}
	return string(s.Phase)
}

// Quiet is the time since a task's last output, in its largest unit.
func Quiet(s task.Status) string {
	const day = 24 * time.Hour
	d := max(time.Since(s.LastOutput), 0)
	switch {
	case s.LastOutput.IsZero():
		return ""
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}

// ShortUsage is a task's whole cost if that is known, and otherwise its tokens.
func ShortUsage(usage task.TokenUsage) string {
	tokens := usage.InputTokens + usage.OutputTokens
	switch {
	case usage.CostUSD >= 0.005 && !usage.CostIsPartial:
		return fmt.Sprintf("$%.2f", usage.CostUSD)
	case tokens >= 1e6:
		return fmt.Sprintf("%.1fM", float64(tokens)/1e6)
	case tokens >= 1e3:
		return fmt.Sprintf("%dk", tokens/1e3)
	case tokens > 0:
		return strconv.FormatInt(tokens, 10)
	}
	return ""
}

// Gist is one line on what the user would want to know first of a task.
func Gist(s task.Status) string {
	parts := []string{cause(s), s.LastLine}
	if s.WaitingMessages > 0 {
		parts = slices.Insert(parts, 0, Plural(s.WaitingMessages, "message")+" waiting")
	}
	text := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
	return Escape(strings.ReplaceAll(text, "\t", " "))
}

// cause says what stands in a task's way, or what a queued one is to do.
func cause(s task.Status) string {
	failures := gate.Verdict{Gates: s.Gates, Setup: s.Setup, Setups: s.Setups}.Failures()
	switch {
	case s.Phase == task.PhaseQueued && s.LastLine == "":
		prompt, _, _ := strings.Cut(strings.TrimSpace(s.Prompt), "\n")
		return prompt
	case s.State == task.Running, s.Attention == task.AttendQuestion:
		return ""
	case s.Attention == task.AttendDenied:
		return s.Denials[0].Target
	case s.Attention == task.AttendApprove:
		return strings.Join(s.Protected, ", ")
	case s.IsBlocked():
		return obstacle(s)
	case len(s.Conflicts) > 0:
		return strings.Join(s.Conflicts, ", ")
	case s.Reason == "" && len(failures) > 0:
		return failures[0].Name + " " + string(failures[0].Status)
	case s.State == task.Unchanged && s.LastLine != "":
		return ""
	}
	return strings.TrimPrefix(s.Reason, "the agent ")
}

// A column of the task table is left out if no task has anything in it.
type column struct {
	title string
	cells []string
	// width includes the gap, and is zero for a column with nothing in it.
	width int
	// isOptional means that it gives way to the last column where that has too little room.
	isOptional bool
}

func (c column) measure() int {
	width := 0
	for _, cell := range c.cells {
		width = max(width, ansi.StringWidth(cell))
	}
	if width == 0 {
		return 0
	}
	return max(width, len(c.title)) + columnGap
}

func totalWidth(columns []column) (total int) {
	for _, c := range columns {
		total += c.width
	}
	return total
}

// width is that of a terminal, or else 80.
func (s *Stream) width() int {
	if width, _, err := term.GetSize(int(s.file.Fd())); err == nil && width >= 60 {
		return width
	}
	return 80
}

// TaskTable returns the table of [Printer.Tasks], coloured for this stream.
func (s *Stream) TaskTable(statuses []task.Status) string {
	const longestName, shortestGist = 24, 20
	if len(statuses) == 0 {
		return "no tasks; start one with `taskr start NAME`"
	}
	width := s.width()
	stacks := NewStacks(statuses)
	// A name is never cut, since it is there to be typed. A long one gets a line of its own.
	hasOwnLine := func(t task.Status) bool { return ansi.StringWidth(stacks.Label(t)) > max(longestName, width/3) }
	columns := s.taskColumns(statuses, stacks, hasOwnLine)
	for i := len(columns) - 1; i >= 0; i-- {
		isCrowded := columns[i].isOptional && width-totalWidth(columns) < shortestGist
		if isCrowded || columns[i].width == 0 {
			columns = slices.Delete(columns, i, i+1)
		}
	}
	room := width - totalWidth(columns)

	cellsOf := func(cell func(column) string) string {
		var line strings.Builder
		for _, c := range columns {
			line.WriteString(cell(c) + strings.Repeat(" ", c.width-ansi.StringWidth(cell(c))))
		}
		return line.String()
	}
	header := cellsOf(func(c column) string { return c.title })
	if room >= shortestGist {
		header += "LAST"
	}
	lines := []string{s.paint(faint, strings.TrimRight(header, " "))}
	var problems []string
	for i, t := range statuses {
		if hasOwnLine(t) {
			lines = append(lines, stacks.Label(t))
		}
		line := cellsOf(func(c column) string { return c.cells[i] })
		if gist := Gist(t); room >= shortestGist {
			line += ansi.Truncate(gist, room, "…")
		} else if gist != "" {
			line = strings.TrimRight(line, " ") + "\n" + ansi.Truncate("  "+gist, width, "…")
		}
		lines = append(lines, strings.TrimRight(line, " "))
		if t.Problem != "" {
			problems = append(problems, Escape(t.Name)+" "+s.paint(bad, "has a problem:")+" "+Escape(t.Problem))
		}
	}
	return strings.Join(append(lines, problems...), "\n")
}

func (s *Stream) taskColumns(statuses []task.Status, stacks Stacks, hasOwnLine func(task.Status) bool) []column {
	const longestCell = 14
	of := func(title string, cell func(task.Status) string) column {
		c := column{title: title}
		for _, status := range statuses {
			c.cells = append(c.cells, cell(status))
		}
		c.width = c.measure()
		return c
	}
	optional := func(title string, count func(task.Status) int) column {
		c := of(title, func(t task.Status) string { return strings.TrimPrefix(strconv.Itoa(count(t)), "0") })
		c.isOptional = true
		return c
	}
	return []column{
		of("TASK", func(t task.Status) string {
			if hasOwnLine(t) {
				return " "
			}
			return stacks.Label(t)
		}),
		of("STATE", func(t task.Status) string { return s.paintStatus(string(t.State)) }),
		of("NOW", func(t task.Status) string { return s.paint(toneOf(Now(t)), ansi.Truncate(Now(t), longestCell, "…")) }),
		optional("FILES", func(t task.Status) int { return t.Files }),
		of("QUIET", Quiet),
		of("USAGE", func(t task.Status) string { return ShortUsage(t.Usage) }),
		of("TARGET", func(t task.Status) string {
			if !t.HasOtherTarget {
				return ""
			}
			return ansi.Truncate(Escape(t.Target), longestCell-columnGap-1, "…")
		}),
		optional("BEHIND", func(t task.Status) int {
			if t.State == task.Merged {
				return 0
			}
			return t.Behind
		}),
	}
}
