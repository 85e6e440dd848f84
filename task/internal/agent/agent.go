// Package agent knows how to start coding agents with state of their own and
// without their keys.
//
// [Find] returns an agent's definition, [Agent.Open] reads how the user has set it
// up, and [Session.Join] adds what it needs to a sandbox. A key stays outside, and
// goes only where the agent itself would send it: the agent
// gets a stand-in and a local address, behind which taskr puts the real key in.
// Only a subscription's login file, which the agent must renew, is shared with it.
package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/settings"
)

// Error means that an agent cannot be started as it is set up.
type Error struct {
	Problem string
	Remedy  string
	// Unconnected is set if all that the agent lacks is a key. It serves only for a [Session.Report].
	Unconnected *Session
}

func (e *Error) Error() string { return e.Problem }

// Hint gives the next step.
func (e *Error) Hint() string { return e.Remedy }

// Agent is a preset or a definition from the settings.
type Agent struct {
	Name string
	// Run and Resume take the prompt on stdin.
	Run    []string
	Resume []string
	// Interactive and InteractiveResume need a terminal.
	Interactive       []string
	InteractiveResume []string

	installHint string
	// needsTyping says that a preset's interactive command cannot be given its first message as an argument.
	needsTyping bool
	// grantedHosts, grantedVariables, namedServers and namedProvider are the network, env, mcp and provider of its definition.
	grantedHosts     []string
	grantedVariables []string
	namedServers     []string
	namedProvider    string
	// program is nil for an agent in whose way to its model taskr has no part.
	program program
	// variablesOfInterest are patterns for those that the agent may read, so that a report can name the ones that it lacks.
	variablesOfInterest []string
	archive             archive
	// subscription is nil for an agent that has no login file to share.
	subscription *subscription
}

// Find returns an agent. A definition that has a preset's name changes that preset.
func Find(name string, defined map[string]settings.Agent) (*Agent, error) {
	definition, isDefined := defined[name]
	a, isPreset := presets()[name]
	if !isPreset && !isDefined {
		known := append(Presets(), slices.Sorted(maps.Keys(defined))...)
		return nil, &Error{
			Problem: fmt.Sprintf("unknown agent %q", name),
			Remedy:  "use one of " + strings.Join(known, ", ") + ", or define it under [agents]",
		}
	}
	definesCommand := len(definition.Run.Args) > 0 || len(definition.Interactive.Args) > 0
	if !isPreset && !definesCommand {
		return nil, &Error{Problem: "agent " + name + " has no command", Remedy: "add run under [agents." + name + "]"}
	}

	if !isPreset && len(definition.MCP) > 0 {
		return nil, &Error{
			Problem: "agent " + name + " is no preset, so taskr does not know where its MCP servers are defined",
			Remedy:  "remove mcp under [agents." + name + "], and give them in its command",
		}
	}

	a.Name = name
	a.grantedHosts = definition.Network
	a.grantedVariables = definition.Env
	a.namedServers = definition.MCP
	a.namedProvider = definition.Provider
	a.overrideCommands(definition)
	if definition.Provider != "" {
		p, known := providerNamed(definition.Provider)
		if !known {
			return nil, &Error{Problem: fmt.Sprintf("unknown provider %q", definition.Provider), Remedy: "use anthropic, openai or google"}
		}
		if !isPreset {
			a.program = customProgram{provider: p}
		}
	}
	return &a, nil
}

// overrideCommands takes the commands that a definition gives. A preset's way
// to resume is dropped with the command that it would continue.
func (a *Agent) overrideCommands(definition settings.Agent) {
	if definition.Run.Args != nil {
		a.Run = definition.Run.Args
		a.Resume = nil
	}
	if definition.Resume.Args != nil {
		a.Resume = definition.Resume.Args
	}
	if definition.Interactive.Args != nil {
		a.Interactive = definition.Interactive.Args
		a.InteractiveResume = nil
	}
}

// NotInstalled explains a program that is missing.
func (a *Agent) NotInstalled(program string) error {
	return &Error{
		Problem: fmt.Sprintf("agent %s is not installed: %q is not on PATH", a.Name, program),
		Remedy:  cmp.Or(a.installHint, "install it, or correct [agents."+a.Name+"]"),
	}
}
