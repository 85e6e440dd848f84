// Package detect finds a project's gates, setup and tools from its manifests
// and lock files, which it reads as data.
package detect

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Gate is a detected check.
type Gate struct{ Name, Run, Needs string }

// Project is what was found.
type Project struct {
	Tools, Setup, SetupInputs []string
	Gates                     []Gate

	read func(name string) (string, bool)
}

// Detect looks at the files in a project's root. Read reports false for one that is missing.
func Detect(read func(name string) (string, bool)) *Project {
	p := &Project{read: read}
	p.golang()
	p.node()
	p.python()
	p.rust()
	p.java()
	p.runners()
	return p
}

func (p *Project) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { _, ok := p.read(name); return ok })
}

func (p *Project) text(names ...string) string {
	var all string
	for _, name := range names {
		text, _ := p.read(name)
		all += strings.TrimPrefix(text, "\ufeff") + "\n"
	}
	return all
}

func (p *Project) hasGate(name string) bool {
	return slices.ContainsFunc(p.Gates, func(g Gate) bool { return g.Name == name })
}

// gate adds a gate. A second ecosystem's gets its tool's name in front.
func (p *Project) gate(tool, name, run, needs string) string {
	if p.hasGate(name) {
		name = tool + "-" + name
	}
	p.Gates = append(p.Gates, Gate{name, run, needs})
	return name
}

func (p *Project) setup(run string, inputs ...string) {
	p.Setup = append(p.Setup, run)
	p.SetupInputs = append(p.SetupInputs, slices.DeleteFunc(inputs, func(name string) bool { return !p.has(strings.TrimPrefix(name, "**/")) })...)
}

func (p *Project) golang() {
	if !p.has("go.mod", "go.work") {
		return
	}
	packages := "./..."
	if !p.has("go.mod") {
		packages = "work"
	}
	p.Tools = append(p.Tools, "go")
	p.gate("go", "vet", "go vet "+packages, "")
	p.gate("go", "test", "go test "+packages, "")
}

func (p *Project) node() {
	var manifest struct {
		Scripts, Dependencies, DevDependencies map[string]json.RawMessage
		Workspaces                             json.RawMessage
		PackageManager                         string
	}
	if json.Unmarshal([]byte(p.text("package.json")), &manifest) != nil {
		return
	}
	tool, install := "npm", "npm install --prefer-offline --no-audit --no-fund --no-package-lock"
	switch {
	case p.has("pnpm-lock.yaml"):
		tool, install = "pnpm", "pnpm install --frozen-lockfile --prefer-offline --config.confirmModulesPurge=false"
	case p.has("yarn.lock") && p.has(".yarnrc.yml"):
		tool, install = "yarn", "yarn install --immutable"
	case p.has("yarn.lock"):
		tool, install = "yarn", "yarn install --frozen-lockfile --prefer-offline"
	case p.has("package-lock.json", "npm-shrinkwrap.json"):
		install = "npm ci --prefer-offline --no-audit --no-fund"
	}
	p.Tools = append(p.Tools, tool)
	if len(manifest.Dependencies)+len(manifest.DevDependencies)+len(manifest.Workspaces) > 0 || tool != "npm" {
		p.setup(install, "**/package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock")
	}
	build := ""
	for _, script := range []string{"build", "typecheck", "lint", "test"} {
		if command, ok := manifest.Scripts[script]; ok && !strings.Contains(string(command), "no test specified") {
			if name := p.gate(tool, script, tool+" run "+script, build); script == "build" {
				build = name
			}
		}
	}
}

func (p *Project) python() {
	requirements := []string{"requirements.txt", "requirements-dev.txt", "requirements-test.txt"}
	manifests := append([]string{"pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "conftest.py"}, requirements...)
	if !p.has(manifests...) {
		return
	}
	runner := "python3 -m unittest discover"
	if p.has("pytest.ini", "conftest.py", "tests/conftest.py") || strings.Contains(p.text(manifests...), "pytest") {
		runner = "python3 -m pytest"
	}
	if p.has("uv.lock") {
		p.Tools = append(p.Tools, "uv")
		p.setup("uv sync --frozen", "pyproject.toml", "uv.lock")
		p.gate("python", "test", "uv run --frozen "+runner, "")
		return
	}
	p.Tools = append(p.Tools, "pip")
	wanted := ""
	for _, name := range requirements {
		if p.has(name) {
			wanted += " -r " + name
		}
	}
	if regexp.MustCompile(`(?m)^\s*(dependencies|install_requires)\s*=\s*\[\s*["']`).MatchString(p.text(manifests...)) {
		wanted += " -e ."
	}
	if wanted != "" {
		if strings.HasSuffix(runner, "pytest") {
			wanted += " pytest"
		}
		// In the private home, where it needs no ignore rule.
		p.setup("python3 -m venv --system-site-packages ~/venv && ~/venv/bin/pip install -q"+wanted, manifests...)
		runner = "~/venv/bin/" + runner
	} else if p.has("src") {
		runner = "PYTHONPATH=src " + runner
	}
	p.gate("python", "test", runner, "")
}

func (p *Project) rust() {
	if p.has("Cargo.toml") {
		p.Tools = append(p.Tools, "cargo")
		p.gate("cargo", "test", "cargo test", "")
	}
}

func (p *Project) java() {
	wrapped := func(wrapper, program string) string {
		if p.has(wrapper) {
			return "./" + wrapper
		}
		return program
	}
	switch {
	case p.has("pom.xml"):
		p.Tools = append(p.Tools, "maven")
		p.gate("maven", "test", wrapped("mvnw", "mvn")+" -B test", "")
	case p.has("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"):
		p.Tools = append(p.Tools, "gradle")
		p.gate("gradle", "test", wrapped("gradlew", "gradle")+" --no-daemon test", "")
	}
}

// runners fills in the checks that only a task runner's file names.
func (p *Project) runners() {
	for _, runner := range []struct{ program, files, indent string }{
		{"just", "justfile Justfile .justfile", "@?"},
		{"task", "Taskfile.yml Taskfile.yaml taskfile.yml", "  "},
		{"make", "GNUmakefile Makefile makefile", ""},
	} {
		text := p.text(strings.Fields(runner.files)...)
		for _, name := range []string{"lint", "test", "check"} {
			if strings.TrimSpace(text) == "" || p.hasGate(name) || name == "check" && p.hasGate("test") {
				continue
			}
			if regexp.MustCompile(`(?m)^` + runner.indent + name + `( [^:\n]*)?:($|[^=])`).MatchString(text) {
				p.gate(runner.program, name, runner.program+" "+name, "")
			}
		}
	}
}
