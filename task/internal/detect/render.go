package detect

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/settings"
)

// Render writes the settings file for a project. It is written by hand, and
// not by a TOML encoder, because people go on to edit it: it has comments.
func (p *Project) Render(agent string, hosts []string, registries []settings.Registry) []byte {
	var file bytes.Buffer
	line := func(format string, args ...any) { fmt.Fprintf(&file, format+"\n", args...) }

	line("# Settings for taskr. `taskr schema` describes every key.")
	if agent != "" {
		line("agent = %s", settings.Quote(agent))
	}

	line("\n# One policy for the agent, setup and the gates. `taskr allow` adds to it.")
	line("[sandbox]")
	if len(p.Tools) > 0 {
		line("caches = %s # start warm from your own, which stay unwritten", array(p.Tools...))
	}
	if len(hosts) > 0 {
		line("network = %s", array(hosts...))
	}

	for _, r := range registries {
		name := cmp.Or(strings.TrimPrefix(r.Scope, "@"), r.Kind)
		line("\n# taskr adds your token outside the sandbox.")
		line("[sandbox.registries.%s]", settings.Quote(name))
		line("kind = %s", settings.Quote(r.Kind))
		line("url = %s", settings.Quote(r.URL))
		if r.Scope != "" {
			line("scope = %s", settings.Quote(r.Scope))
		}
	}

	if len(p.Setup) > 0 {
		line("\n# Runs first, and again when its inputs change.")
		line("[setup]")
		line("run = %s", settings.Quote(strings.Join(p.Setup, " && ")))
		if len(p.SetupInputs) > 0 {
			line("inputs = %s", array(p.SetupInputs...))
		}
	}

	for _, g := range p.Gates {
		line("\n[gates.%s]", g.Name)
		line("run = %s", settings.Quote(g.Run))
		if g.Needs != "" {
			line("needs = %s", array(g.Needs))
		}
	}
	if len(p.Gates) == 0 {
		line("\n# No check was found. Add one:")
		line("# [gates.test]")
		line(`# run = "make test"`)
	}
	return file.Bytes()
}

// array returns a TOML array of strings.
func array(values ...string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = settings.Quote(value)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
