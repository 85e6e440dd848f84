package settings

import (
	"maps"
	"slices"
	"strings"
)

// Lines states the grants, one key a line. This text is what the user accepts
// and what trust is recorded for, so the form of a line may never change.
func (g Grants) Lines() []string {
	var lines []string
	add := func(key string, values ...string) {
		isUnset := len(values) == 0 || slices.Equal(values, []string{""})
		if isUnset {
			return
		}
		quoted := make([]string, len(values))
		for i, value := range values {
			quoted[i] = Quote(value)
		}
		lines = append(lines, key+" = "+strings.Join(quoted, ", "))
	}

	s := g.Sandbox
	add("sandbox.read", s.Read...)
	add("sandbox.write", s.Write...)
	add("sandbox.network", s.Network...)
	add("sandbox.env", s.Env...)
	add("sandbox.copy", s.Copy...)
	add("sandbox.caches", s.Caches...)
	for _, name := range slices.Sorted(maps.Keys(s.Registries)) {
		r := s.Registries[name]
		key := "sandbox.registries." + Quote(name)
		add(key+".kind", r.Kind)
		add(key+".url", r.URL)
		add(key+".scope", r.Scope)
		add(key+".token_env", r.TokenEnv)
	}
	for _, name := range slices.Sorted(maps.Keys(g.Agents)) {
		a := g.Agents[name]
		key := "agents." + Quote(name)
		add(key+".run", a.Run.Args...)
		add(key+".resume", a.Resume.Args...)
		add(key+".interactive", a.Interactive.Args...)
		add(key+".network", a.Network...)
		add(key+".env", a.Env...)
		add(key+".provider", a.Provider)
		add(key+".mcp", a.MCP...)
	}
	return lines
}
