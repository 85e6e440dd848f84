package ui

import (
	"cmp"
	"strings"

	"github.com/taskr-dev/taskr/gate"
)

// Definition is a gate or a command, as `gate --list` shows it.
type Definition struct {
	Name        string          `json:"name"`
	Kind        string          `json:"kind"`
	Description string          `json:"description,omitempty"`
	Run         []string        `json:"run"`
	Fix         []string        `json:"fix,omitempty"`
	Dir         string          `json:"dir,omitempty"`
	Needs       []string        `json:"needs,omitempty"`
	On          []gate.Occasion `json:"on,omitempty"`
}

// NewDefinition picks what is shown of a gate or a command.
func NewDefinition(g gate.Gate) Definition {
	return Definition{
		Name:        g.Name,
		Kind:        cmp.Or(string(g.Role), "gate"),
		Description: g.Description,
		Run:         g.Run,
		Fix:         g.Fix,
		Dir:         g.Dir,
		Needs:       g.Needs,
		On:          g.On,
	}
}

// Summary is one line: the description, or else the command.
func (d Definition) Summary() string {
	command := strings.Join(d.Run, " ")
	text := cmp.Or(d.Description, strings.TrimPrefix(command, "sh -c "))
	first, _, hasMore := strings.Cut(strings.TrimSpace(text), "\n")
	if hasMore {
		first += " …"
	}
	return Escape(strings.ReplaceAll(first, "\t", " "))
}

// Definitions writes a table of gates and commands.
func (p *Printer) Definitions(definitions []Definition) {
	if len(definitions) == 0 {
		p.Out.Line("no gates or commands are defined")
		p.Out.Next("taskr init")
		return
	}
	rows := [][]string{p.Out.header("NAME", "KIND", "WHAT IT DOES")}
	for _, d := range definitions {
		kind := d.Kind
		if len(d.Fix) > 0 {
			kind += " with a fix"
		}
		rows = append(rows, []string{d.Name, kind, d.Summary()})
	}
	p.Out.Line(table("", rows))
}
