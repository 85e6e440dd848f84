package detect

import (
	"encoding/json"
	"regexp"
	"strings"
)

func (p *Project) detectGo() {
	if !p.has("go.mod", "go.work") {
		return
	}
	packages := "./..."
	if !p.has("go.mod") {
		packages = "work" // the go command's pattern for every module of a workspace
	}
	p.Tools = append(p.Tools, "go")
	p.addGate("go", Gate{Name: "vet", Run: "go vet " + packages})
	p.addGate("go", Gate{Name: "test", Run: "go test " + packages})
}

func (p *Project) detectNode() {
	var manifest struct {
		Scripts         map[string]json.RawMessage
		Dependencies    map[string]json.RawMessage
		DevDependencies map[string]json.RawMessage
		Workspaces      json.RawMessage
	}
	if json.Unmarshal([]byte(p.text("package.json")), &manifest) != nil {
		return
	}
	tool, install := p.nodeInstaller()
	p.Tools = append(p.Tools, tool)
	hasPackages := len(manifest.Dependencies)+len(manifest.DevDependencies)+len(manifest.Workspaces) > 0
	if hasPackages || tool != "npm" {
		p.addSetup(install, "**/package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock")
	}

	const placeholder = "no test specified" // in the script that `npm init` writes
	buildGate := ""
	for _, script := range []string{"build", "typecheck", "lint", "test"} {
		command, defined := manifest.Scripts[script]
		if !defined || strings.Contains(string(command), placeholder) {
			continue
		}
		name := p.addGate(tool, Gate{Name: script, Run: tool + " run " + script, Needs: buildGate})
		if script == "build" {
			buildGate = name
		}
	}
}

// nodeInstaller chooses the package manager by its lock file.
func (p *Project) nodeInstaller() (tool, install string) {
	switch {
	case p.has("pnpm-lock.yaml"):
		return "pnpm", "pnpm install --frozen-lockfile --prefer-offline --config.confirmModulesPurge=false"
	case p.has("yarn.lock") && p.has(".yarnrc.yml"):
		return "yarn", "yarn install --immutable"
	case p.has("yarn.lock"):
		return "yarn", "yarn install --frozen-lockfile --prefer-offline"
	case p.has("package-lock.json", "npm-shrinkwrap.json"):
		return "npm", "npm ci --prefer-offline --no-audit --no-fund"
	}
	return "npm", "npm install --prefer-offline --no-audit --no-fund --no-package-lock"
}

func (p *Project) detectRust() {
	if p.has("Cargo.toml") {
		p.Tools = append(p.Tools, "cargo")
		p.addGate("cargo", Gate{Name: "test", Run: "cargo test"})
	}
}

func (p *Project) detectJava() {
	switch {
	case p.has("pom.xml"):
		p.Tools = append(p.Tools, "maven")
		p.addGate("maven", Gate{Name: "test", Run: p.wrapperOr("mvnw", "mvn") + " -B test"})
	case p.has("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"):
		p.Tools = append(p.Tools, "gradle")
		p.addGate("gradle", Gate{Name: "test", Run: p.wrapperOr("gradlew", "gradle") + " --no-daemon test"})
	}
}

// wrapperOr prefers the project's own wrapper script to the installed program.
func (p *Project) wrapperOr(wrapper, program string) string {
	if p.has(wrapper) {
		return "./" + wrapper
	}
	return program
}

// detectTaskRunners fills in the checks that only a task runner's file names.
func (p *Project) detectTaskRunners() {
	runners := []struct {
		program string
		files   []string
		prefix  string // a regular expression for what comes before a target's name
	}{
		{"just", []string{"justfile", "Justfile", ".justfile"}, "@?"},
		{"task", []string{"Taskfile.yml", "Taskfile.yaml", "taskfile.yml"}, "  "},
		{"make", []string{"GNUmakefile", "Makefile", "makefile"}, ""},
	}
	for _, runner := range runners {
		text := p.text(runner.files...)
		if text == "" {
			continue
		}
		for _, name := range []string{"lint", "test", "check"} {
			repeatsTests := name == "check" && p.hasGate("test")
			if p.hasGate(name) || repeatsTests {
				continue
			}
			// The name, any parameters, and a colon that does not begin an assignment.
			target := regexp.MustCompile(`(?m)^` + runner.prefix + name + `( [^:\n]*)?:($|[^=])`)
			if target.MatchString(text) {
				p.addGate(runner.program, Gate{Name: name, Run: runner.program + " " + name})
			}
		}
	}
}
