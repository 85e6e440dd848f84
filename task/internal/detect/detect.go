// Package detect finds a project's gates, setup and tools from its manifests
// and lock files, which it reads as data. It runs nothing and does not look at
// the machine, so the settings that it writes suit everybody on the project.
package detect

import (
	"maps"
	"slices"
	"strings"
)

// Gate is a detected check.
type Gate struct {
	Name string
	Run  string
	// Needs names the gate that must pass first, if there is one.
	Needs string
}

// Project is what was found.
type Project struct {
	// Tools are the package managers in use, by the names of their caches.
	Tools []string
	// Setup holds the commands that install dependencies, and SetupInputs the files that they read.
	Setup       []string
	SetupInputs []string
	Gates       []Gate

	read func(name string) (string, bool)
}

// Detect looks at the files in a project's root. Read reports false for one that is missing.
func Detect(read func(name string) (string, bool)) *Project {
	p := &Project{read: read}
	p.detectEcosystems()
	p.detectTaskRunners()
	return p
}

func (p *Project) detectEcosystems() {
	p.detectGo()
	p.detectNode()
	p.detectPython()
	p.detectRust()
	p.detectJava()
}

func detectTools(read func(name string) (string, bool)) []string {
	p := &Project{read: read}
	p.detectEcosystems()
	return p.Tools
}

// FilesThatAddTools lists the files that would add to a project's tools if they came, changed or went.
func FilesThatAddTools(read func(name string) (string, bool)) []string {
	type file struct {
		text   string
		exists bool
	}
	asked := map[string]file{}
	readOnce := func(name string) (string, bool) {
		f, known := asked[name]
		if !known {
			f.text, f.exists = read(name)
			asked[name] = f
		}
		return f.text, f.exists
	}
	inUse := detectTools(readOnce)
	addsTool := func(name string, replacement file) bool {
		original := asked[name]
		asked[name] = replacement
		defer func() { asked[name] = original }()
		return slices.ContainsFunc(detectTools(readOnce), func(tool string) bool { return !slices.Contains(inUse, tool) })
	}

	var names []string
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		if addsTool(name, file{text: "{}", exists: true}) || addsTool(name, file{}) {
			names = append(names, name)
		}
	}
	return names
}

// has reports whether any of the files exists.
func (p *Project) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, exists := p.read(name)
		return exists
	})
}

// text joins those of the files that exist, without their byte-order marks.
func (p *Project) text(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		if text, exists := p.read(name); exists {
			all.WriteString(strings.TrimPrefix(text, "\ufeff") + "\n")
		}
	}
	return all.String()
}

func (p *Project) hasGate(name string) bool {
	return slices.ContainsFunc(p.Gates, func(g Gate) bool { return g.Name == name })
}

// addGate adds a gate and returns its name. If another ecosystem has taken
// that name, the tool's goes in front: "cargo-test".
func (p *Project) addGate(tool string, g Gate) string {
	if p.hasGate(g.Name) {
		g.Name = tool + "-" + g.Name
	}
	p.Gates = append(p.Gates, g)
	return g.Name
}

// addSetup adds a command, with those of its inputs that the project has.
func (p *Project) addSetup(run string, inputs ...string) {
	p.Setup = append(p.Setup, run)
	for _, pattern := range inputs {
		if p.has(strings.TrimPrefix(pattern, "**/")) {
			p.SetupInputs = append(p.SetupInputs, pattern)
		}
	}
}
