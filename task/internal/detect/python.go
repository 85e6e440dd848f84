package detect

import (
	"regexp"
	"strings"
)

const (
	runUnittest = "python3 -m unittest discover"
	runPytest   = "python3 -m pytest"

	// runUsersPytest is for a project that installs no pytest of its own. The
	// user's may be a module of the first python3, or a program that belongs to
	// another Python, as with pipx, or with pyenv beside a system package. Only
	// running python3 can tell, so the gate decides, inside the sandbox. Unlike
	// the module, the program must be told to import from the working directory.
	runUsersPytest = "if python3 -c 'import pytest' 2>/dev/null; then " + runPytest + "; else PYTHONPATH=. pytest; fi"
)

func requirementsFiles() []string {
	return []string{"requirements.txt", "requirements-dev.txt", "requirements-test.txt"}
}

func pythonManifests() []string {
	return append([]string{"pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "conftest.py"}, requirementsFiles()...)
}

func (p *Project) detectPython() {
	manifests := pythonManifests()
	if !p.has(manifests...) {
		return
	}
	usesPytest := p.has("pytest.ini", "conftest.py", "tests/conftest.py") || strings.Contains(p.text(manifests...), "pytest")
	run := runUnittest
	if usesPytest {
		run = runPytest
	}

	if p.has("uv.lock") {
		p.Tools = append(p.Tools, "uv")
		p.addSetup("uv sync --frozen", "pyproject.toml", "uv.lock")
		p.addGate("python", Gate{Name: "test", Run: "uv run --frozen " + run})
		return
	}

	p.Tools = append(p.Tools, "pip")
	switch packages := p.pipArguments(); {
	case len(packages) > 0:
		if usesPytest {
			packages = append(packages, "pytest")
		}
		// The environment lies in the private home, where it needs no ignore rule.
		p.addSetup("python3 -m venv --system-site-packages ~/venv && ~/venv/bin/pip install -q "+strings.Join(packages, " "), manifests...)
		run = "~/venv/bin/" + run
	case usesPytest:
		run = runUsersPytest
	}
	p.addGate("python", Gate{Name: "test", Run: run})
}

// pipArguments returns what `pip install` needs for the project's dependencies, if it has any.
func (p *Project) pipArguments() []string {
	var arguments []string
	for _, name := range requirementsFiles() {
		if p.has(name) {
			arguments = append(arguments, "-r", name)
		}
	}
	dependencyList := regexp.MustCompile(`(?m)^\s*(dependencies|install_requires)\s*=\s*\[\s*["']`)
	if dependencyList.MatchString(p.text(pythonManifests()...)) {
		arguments = append(arguments, "-e", ".")
	}
	return arguments
}
