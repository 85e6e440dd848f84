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
)

// Verdict writes the gates' results, and whether the tree passed.
func (p *Printer) Verdict(verdict gate.Verdict) {
	if len(verdict.Gates) == 0 {
		p.Out.Line("no gate is on for this occasion, so nothing was checked")
		return
	}
	p.gateResults(verdict)
	for _, failure := range verdict.Failures() {
		p.Out.Denials(failure.Denials)
	}
	status := gate.Failed
	if verdict.Passed {
		status = gate.Passed
	}
	p.Out.Linef("%s: tree %.12s", p.Out.paintStatus(string(status)), verdict.Tree)
}

// Denials writes what the sandbox refused, and how to grant each.
func (s *Stream) Denials(denials []confine.Denial) {
	for _, denial := range denials {
		text := fmt.Sprintf("%s %s; if it should be allowed: %s", denial.Kind, Escape(denial.Target), Escape(denial.Fix))
		s.labelled(warn, "denied:", text)
	}
}

// gateResults writes an excerpt of each failed gate's log, and then the table of all gates.
func (p *Printer) gateResults(verdict gate.Verdict) {
	for _, failure := range verdict.Failures() {
		p.logExcerpt(failure)
	}
	rows := [][]string{p.Out.header("GATE", "STATUS", "TIME", "NOTE")}
	results := verdict.Results()
	for _, result := range results {
		rows = append(rows, newGateRow(p.Out, result).cells())
	}
	if len(rows) > 1 {
		p.Out.Line(table("", rows))
	}
	for _, result := range results {
		for _, note := range result.Notes {
			p.Out.labelled(warn, "note:", Escape(result.Name+": "+note))
		}
	}
}

func (p *Printer) logExcerpt(result gate.Result) {
	const maxLines, maxBytes = 30, 16 << 10

	title := fmt.Sprintf("── %s %s", result.Name, result.Status)
	p.Out.Line(p.Out.paint(bad, title) + p.Out.paint(faint, ": "+Escape(result.Log)))
	if excerpt := gate.Excerpt(result.Log, maxLines, maxBytes); excerpt != "" {
		for line := range strings.SplitSeq(excerpt, "\n") {
			p.Out.Line("  " + CleanOutput(line))
		}
	}
	p.Out.Line("")
}

// LogTitle writes the line that comes before a gate's whole log.
func (s *Stream) LogTitle(result gate.Result) { s.Faint("── " + logTitle(result)) }

func logTitle(result gate.Result) string { return fmt.Sprintf("%s: %s", result.Name, result.Status) }

// wholeLog copies a gate's log to stderr, as a folded group under GitHub Actions.
func (p *Printer) wholeLog(prefix string, result gate.Result) {
	file, err := os.Open(result.Log)
	if err != nil {
		return // a stored pass may outlive its log
	}
	defer file.Close()

	title := prefix + logTitle(result)
	if p.githubActions {
		p.Err.write("::group::" + strings.ReplaceAll(title, "%", "%25") + "\n")
		defer p.Err.write("::endgroup::\n")
	} else {
		p.Err.Faint("── " + title)
	}
	output := p.Err.OutputWriter("")
	defer output.Close()
	if _, err := io.Copy(output, file); err != nil {
		p.Error(fmt.Sprintf("print the log of %s: %v", result.Name, err), "")
	}
}

// A gateRow is one line of the gate table.
type gateRow struct{ name, status, time, note string }

func newGateRow(s *Stream, result gate.Result) gateRow {
	row := gateRow{
		name:   Escape(result.Name),
		status: s.paintStatus(string(result.Status)),
		note:   s.paint(faint, gateNote(result)),
	}
	switch {
	case result.Cached:
		row.time = "cached"
	case result.Log != "": // a gate that never started has no log, and no time
		row.time = formatDuration(time.Duration(result.DurationMS) * time.Millisecond)
	}
	return row
}

func (r gateRow) cells() []string { return []string{r.name, r.status, r.time, r.note} }

// gateNote says what was found out about a gate beyond its status. If that is
// nothing, it says why the gate ran.
func gateNote(result gate.Result) string {
	if result.Status == gate.Waiting {
		return "for a free slot"
	}
	var notes []string
	if result.Flaky {
		notes = append(notes, "flaky: it passed on a retry")
	}
	if result.Service != "" {
		notes = append(notes, fmt.Sprintf("service %s did not come up", Escape(result.Service)))
	}
	if result.Limit.Limit != "" {
		notes = append(notes, cmp.Or(Escape(result.Obstacle()), "it hit "+result.Limit.String()))
	}
	if result.Expected != "" {
		notes = append(notes, "no line of its output matches expect")
	}
	if result.OnBase == gate.Failed {
		notes = append(notes, "fails on the base too")
	}
	if result.OnBase == gate.Passed {
		notes = append(notes, "passes on the base")
	}
	if result.Rewrote {
		notes = append(notes, "it changed tracked files, which were put back")
	}
	if len(notes) == 0 && result.Reason != "" {
		return whyItRan(result)
	}
	return strings.Join(notes, "; ")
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
func whyItRan(result gate.Result) string {
	clause := cmp.Or(reasonClauses[result.Reason], Escape(result.Reason))
	if strings.HasPrefix(clause, "changed: ") {
		clause = "this " + clause
	}
	if result.Status == gate.Running {
		return "because " + clause
	}
	return "ran because " + clause
}
