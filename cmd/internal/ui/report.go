package ui

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

func (s *Stream) gateCells(r gate.Result) []string {
	took := Duration(time.Duration(r.DurationMS) * time.Millisecond)
	var notes []string
	note := func(when bool, text string) {
		if when {
			notes = append(notes, text)
		}
	}
	note(r.Flaky, "flaky: it passed on a retry")
	note(r.Service != "", "service "+Plain(r.Service)+" did not come up")
	note(r.OnBase == gate.Failed, "fails on the base too")
	note(r.OnBase == gate.Passed, "passes on the base")
	note(r.Rewrote, "it changed tracked files, which were put back")
	note(r.Reason != "" && len(notes) == 0, whyItRan(r))
	if r.Cached {
		took = "cached"
	} else if r.Log == "" {
		took = ""
	}
	return []string{Plain(r.Name), s.Paint(ToneOf(r.Status), string(r.Status)), took, s.Paint(Faint, strings.Join(notes, "; "))}
}

// reasonClauses rewords the reasons that do not read well after "because".
// The keys are values of a gate's "reason" in JSON, which programs may match.
var reasonClauses = map[string]string{
	"first run here":             "it had not run here before",
	"no clean pass of this tree": "a clean run was required",
	"no pass is stored":          "there was no earlier pass to reuse",
	"asked to run afresh":        "a fresh run was requested",
}

// whyItRan words the reason for which a gate ran, or is running.
func whyItRan(r gate.Result) string {
	clause := cmp.Or(reasonClauses[r.Reason], Plain(r.Reason))
	if strings.HasPrefix(clause, "changed: ") {
		clause = "this " + clause
	}
	if r.Status == gate.Running {
		return "because " + clause
	}
	return "ran because " + clause
}

// WholeLog copies a gate's log in one piece, as a group under GitHub Actions.
func (p *Printer) WholeLog(prefix string, r gate.Result) {
	file, err := os.Open(r.Log)
	if err != nil {
		return
	}
	defer file.Close()
	if title := fmt.Sprintf("%s%s: %s", prefix, r.Name, r.Status); p.Actions {
		p.Err.write("::group::" + strings.ReplaceAll(title, "%", "%25") + "\n")
		defer p.Err.write("::endgroup::\n")
	} else {
		p.Err.Line(p.Err.Paint(Faint, "── "+title))
	}
	w := p.Err.Captured("")
	defer w.Close()
	_, _ = io.Copy(w, file)
}

// Gates writes the end of each failed gate's log, and then the table.
func (p *Printer) Gates(v gate.Verdict) {
	const tailLines = 30
	out := p.Out
	for _, r := range v.Failures() {
		out.Line(out.Paint(Bad, "── "+r.Name+" "+string(r.Status)) + out.Paint(Faint, ": "+Plain(r.Log)))
		if text := strings.TrimRight(gate.Tail(r.Log, 16<<10), "\n"); text != "" {
			lines := strings.Split(text, "\n")
			for _, line := range lines[max(len(lines)-tailLines, 0):] {
				out.Line("  " + Captured(line))
			}
		}
		out.Line("")
	}
	rows := [][]string{out.Header("GATE", "STATUS", "TIME", "NOTE")}
	if v.Setup != nil {
		rows = append(rows, out.gateCells(*v.Setup))
	}
	for _, r := range v.Gates {
		rows = append(rows, out.gateCells(r))
	}
	if len(rows) > 1 {
		out.Line(Table("", rows))
	}
}

// Verdict writes the gates and their conclusion.
func (p *Printer) Verdict(v gate.Verdict) {
	if len(v.Gates) == 0 {
		p.Out.Line("no gate is on for this occasion, so nothing was checked")
		return
	}
	p.Gates(v)
	for _, r := range v.Failures() {
		p.Out.Denials(r.Denials)
	}
	status := gate.Failed
	if v.Passed {
		status = gate.Passed
	}
	p.Out.Linef("%s: tree %.12s", p.Out.Paint(ToneOf(status), string(status)), v.Tree)
}

// Denials writes what the sandbox refused, and the line that would lift each.
func (s *Stream) Denials(denials []confine.Denial) {
	for _, d := range denials {
		s.Linef("%s %s %s; if it should be allowed: %s", s.Paint(Warn, "denied:"), d.Kind, Plain(d.Target), Plain(d.Fix))
	}
}

// Status writes how a task stands, and the next command to type.
func (p *Printer) Status(s task.Status) {
	out := p.Out
	p.Gates(gate.Verdict{Gates: s.Gates, Setup: s.Setup})
	out.Denials(s.Denials)
	out.Protected(s.Protected)
	for _, path := range s.Conflicts {
		out.Line(out.Paint(Bad, "conflict:") + " " + Plain(path))
	}
	detail := cmp.Or(s.Problem, s.Reason, count(s.Files, "file")+" changed")
	out.Linef("%s %s: %s", Plain(s.Name), out.Paint(ToneOf(s.State), string(s.State)), Plain(detail))
	out.Next(next(s))
}

// Protected flags the paths that land only with approval.
func (s *Stream) Protected(paths []string) {
	for _, path := range paths {
		s.Line(s.Paint(Warn, "protected:") + " " + Plain(path))
	}
}

// Next suggests a command.
func (s *Stream) Next(command string) { s.Line(s.Paint(Faint, "next:") + " " + command) }

func next(s task.Status) string {
	name := Word(s.Name)
	switch {
	case s.State == task.Running:
		return "taskr logs -f " + name
	case s.State == task.Merged:
		return "taskr rm " + name
	case s.State == task.Unchecked && s.Files == 0:
		return "taskr shell " + name
	case s.State == task.Unchecked:
		return "taskr gate --task " + name
	case s.State == task.Passed && len(s.Protected) > 0:
		return "taskr diff " + name + " && taskr merge --approve " + name
	case s.State == task.Passed:
		return "taskr diff " + name + " && taskr merge " + name
	case s.State == task.Conflicted && len(s.Conflicts) == 0:
		return "taskr sync " + name
	case s.State == task.Unchanged:
		return "taskr logs " + name
	}
	return "taskr resume " + name
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}

// Details writes the facts of a task.
func (p *Printer) Details(s task.Status) {
	target := cmp.Or(Plain(s.Target), "none")
	if s.Behind > 0 {
		target += ", " + count(s.Behind, "commit") + " ahead of the base"
	}
	rows := [][]string{
		{"branch", Plain(s.Branch)}, {"worktree", Plain(s.Worktree)}, {"target", target},
		{"base", s.Base.String()}, {"head", s.Head.String()}, {"tree", s.Tree.String()},
		{"attempts", fmt.Sprint(s.Attempts)}, {"isolation", string(s.Isolation)},
	}
	for _, row := range rows {
		row[0] = p.Out.Paint(Faint, row[0])
	}
	p.Out.Line(Table("", rows) + "\n")
}

// Tasks returns a table of tasks.
func (s *Stream) Tasks(all []task.Status) string {
	if len(all) == 0 {
		return "no tasks; start one with `taskr start NAME`"
	}
	rows := [][]string{s.Header("TASK", "STATE", "GATES", "FILES", "AGE", "BEHIND")}
	for _, t := range all {
		passed := 0
		for _, r := range t.Gates {
			if r.Status == gate.Passed {
				passed++
			}
		}
		gates, age := "-", "-"
		if len(t.Gates) > 0 {
			gates = fmt.Sprint(passed, "/", len(t.Gates))
		}
		if !t.Created.IsZero() {
			age = Duration(time.Since(t.Created))
		}
		rows = append(rows, []string{
			Plain(t.Name), s.Paint(ToneOf(t.State), string(t.State)), gates, fmt.Sprint(t.Files), age, fmt.Sprint(t.Behind),
			s.Paint(Faint, Plain(cmp.Or(t.Problem, t.Reason))),
		})
	}
	return Table("", rows)
}

// Diff returns a writer that colours a patch and shows its control characters.
func (s *Stream) Diff() io.WriteCloser {
	return Lines(func(line string) {
		tone, painted := map[string]Tone{"+": Good, "-": Bad, "@": Busy, "d": Warn}[line[:min(len(line), 1)]]
		if line = Plain(line); painted {
			line = s.Paint(tone, line)
		}
		s.Line(line)
	})
}
