package ui

import "github.com/taskr-dev/taskr/confine"

// Diagnosis writes what the kernel denied to each confined probe, and what this isolation leaves open.
func (p *Printer) Diagnosis(diagnosis confine.Diagnosis) {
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
