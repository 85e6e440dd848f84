package ui

import (
	"strings"

	"github.com/taskr-dev/taskr/task"
)

// AgentSetup writes what a new task's agent would get, and what it would not.
func (p *Printer) AgentSetup(setup task.AgentSetup) {
	var rows [][]string
	add := func(label string, values ...string) {
		for _, value := range values {
			if value != "" {
				rows = append(rows, []string{label, Escape(value)})
			}
		}
	}
	add("agent", setup.Agent)
	for _, endpoint := range setup.Endpoints {
		add("endpoint", endpoint.Address+", from "+endpoint.AddressSource)
		add("key", describeKey(endpoint))
		add("headers", strings.Join(endpoint.Headers, ", "))
	}
	if setup.Model == "" {
		add("model", "the agent's default")
	} else {
		add("model", setup.Model+", from "+setup.ModelSource)
	}
	add("settings", setup.Settings...)
	add("copied", setup.Files...)
	add("variables", strings.Join(setup.Variables, ", "))
	add("MCP servers", strings.Join(setup.MCPServers, ", "))
	for _, omission := range setup.LeftBehind {
		add("left behind", omission.What+": "+omission.Why)
	}
	for _, row := range rows {
		p.Out.Linef("%-12s %s", row[0], row[1])
	}
}

func describeKey(endpoint task.AgentEndpoint) string {
	switch {
	case endpoint.KeySource == "":
		return "none"
	case endpoint.KeyIsVisible:
		return "from " + endpoint.KeySource + "; the agent can read it"
	default:
		return "from " + endpoint.KeySource + "; it stays outside the sandbox"
	}
}
