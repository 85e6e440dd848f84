package ui

import (
	"fmt"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task"
)

// Checkup writes all that doctor has found.
func (p *Printer) Checkup(checkup task.Checkup) {
	p.diagnosis(checkup.Diagnosis)
	if checkup.Git != "" {
		p.Out.Linef("sh and git %s from PATH run in the sandbox", Escape(checkup.Git))
	}
	p.limits(checkup.Limits)
	for _, problem := range checkup.Problems {
		p.Out.labelled(bad, "problem:", Escape(problem))
	}
}

func (p *Printer) limits(d confine.LimitDiagnosis) {
	switch {
	case !d.Enforceable:
		p.Out.Linef("limits cannot be enforced: %s", Escape(d.Problem))
		p.Out.Line("  for them, " + Escape(d.Remedy))
	case d.Set != confine.Limits{}:
		p.Out.Linef("limits are set, and can be enforced through %s:", Escape(d.Through))
		p.limitsTable(d.Set)
	default:
		p.Out.Linef("limits can be enforced through %s, and none is set. These suit this machine, in your config.toml:", Escape(d.Through))
		p.limitsTable(d.Suggested)
	}
}

// limitsTable writes limits as the settings have them.
func (p *Printer) limitsTable(limits confine.Limits) {
	p.Out.Line("  [limits]")
	if limits.Memory > 0 {
		p.Out.Linef("  memory = %q", sizeSetting(limits.Memory))
	}
	if limits.TotalMemory > 0 {
		p.Out.Linef("  total_memory = %q", sizeSetting(limits.TotalMemory))
	}
	if limits.Processes > 0 {
		p.Out.Linef("  processes = %d", limits.Processes)
	}
}

func sizeSetting(bytes int64) string {
	if bytes%(1<<30) == 0 {
		return fmt.Sprint(bytes>>30, "GiB")
	}
	return fmt.Sprint(bytes>>20, "MiB")
}

// diagnosis writes what the kernel denied to each confined probe, and what this isolation leaves open.
func (p *Printer) diagnosis(diagnosis confine.Diagnosis) {
	p.Out.Linef("Linux %s, Landlock ABI %d, isolation %s", diagnosis.Kernel, diagnosis.ABI, diagnosis.Isolation)
	rows := [][]string{p.Out.header("LAYER", "A CONFINED PROBE TRIED TO", "RESULT")}
	for _, probe := range diagnosis.Probes {
		result := p.Out.paint(bad, "ALLOWED")
		if probe.Held {
			result = p.Out.paint(good, "denied")
		}
		rows = append(rows, []string{probe.Layer, probe.Check, result})
	}
	if len(diagnosis.Probes) > 0 {
		p.Out.Line(table("", rows))
	}
	for _, gap := range diagnosis.Gaps {
		p.Out.labelled(warn, "open:", gap)
	}
}

// Policy writes each grant with its origin, and the isolation that enforces them.
func (p *Printer) Policy(grants []confine.Grant, isolation confine.Isolation) {
	rows := [][]string{p.Out.header("KIND", "FROM", "GRANT")}
	for _, grant := range grants {
		rows = append(rows, []string{grant.Kind, Escape(grant.Origin), Escape(grant.Value)})
	}
	p.Out.Line(table("", rows))
	p.Out.Linef("isolation %s", isolation)
}
