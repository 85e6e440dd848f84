package detect

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/settings"
)

// Render writes the settings file for a project.
func (p *Project) Render(agent string, hosts []string, registries []settings.Registry) []byte {
	var b strings.Builder
	list := func(key string, values []string, comment string) {
		quoted := make([]string, len(values))
		for i, value := range values {
			quoted[i] = settings.Quote(value)
		}
		if len(values) > 0 {
			fmt.Fprintf(&b, "%s = [%s]%s\n", key, strings.Join(quoted, ", "), comment)
		}
	}
	b.WriteString("# Settings for taskr. `taskr schema` describes every key.\n")
	if agent != "" {
		b.WriteString("agent = " + settings.Quote(agent) + "\n")
	}
	b.WriteString("\n# One policy for the agent, setup and the gates. `taskr allow` adds to it.\n[sandbox]\n")
	list("caches", p.Tools, " # start warm from your own, which stay unwritten")
	list("network", hosts, "")
	for _, r := range registries {
		name := settings.Quote(cmp.Or(strings.TrimPrefix(r.Scope, "@"), r.Kind))
		fmt.Fprintf(&b, "\n# taskr adds your token outside the sandbox.\n[sandbox.registries.%s]\nkind = %q\nurl = %s\n", name, r.Kind, settings.Quote(r.URL))
		if r.Scope != "" {
			b.WriteString("scope = " + settings.Quote(r.Scope) + "\n")
		}
	}
	if len(p.Setup) > 0 {
		b.WriteString("\n# Runs first, and again when its inputs change.\n[setup]\nrun = " + settings.Quote(strings.Join(p.Setup, " && ")) + "\n")
		list("inputs", p.SetupInputs, "")
	}
	for _, g := range p.Gates {
		fmt.Fprintf(&b, "\n[gates.%s]\nrun = %s\n", g.Name, settings.Quote(g.Run))
		list("needs", strings.Fields(g.Needs), "")
	}
	if len(p.Gates) == 0 {
		b.WriteString("\n# No check was found. Add one:\n# [gates.test]\n# run = \"make test\"\n")
	}
	return []byte(b.String())
}
