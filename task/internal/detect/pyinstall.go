package detect

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// forTests picks the groups or extras that tests need: those named for them, or else those for development.
func forTests[V any](sets map[string]V) []string {
	for _, names := range [][]string{{"test", "tests", "testing"}, {"dev", "develop", "development"}} {
		if found := slices.DeleteFunc(names, func(name string) bool { _, exists := sets[name]; return !exists }); len(found) > 0 {
			return found
		}
	}
	return nil
}

// extras returns the extras that tests need, wherever the project declares them.
func (py python) extras() []string {
	declared := map[string]bool{}
	for name := range py.manifest.Project.Extras {
		declared[name] = true
	}
	_, inCode, _ := strings.Cut(py.text("setup.py", "setup.cfg"), "extras_require")
	for _, name := range []string{"test", "tests", "testing", "dev"} {
		if containsAny(inCode, `"`+name+`":`, `'`+name+`':`, "\n"+name+" =") {
			declared[name] = true
		}
	}
	return forTests(declared)
}

// runIn puts the words that enter the environment before each command.
func (py python) runIn(prefix string) {
	py.replace("ruff ", prefix+"ruff ")
	py.replace("@python", prefix+"python")
	if !strings.Contains(py.declared+py.workspaceText(), `"ruff`) && !strings.Contains(py.declared, "\nruff") {
		py.drop("fmt")
		py.drop("lint")
	}
}

func (py python) workspaceText() string {
	if py.workspace == nil {
		return ""
	}
	return py.workspace.text("pyproject.toml")
}

// useUV leaves the environment to uv, which keeps it in the tree and has it ignored.
func (py python) useUV() {
	py.program = "uv"
	py.caches = []string{"uv"}
	frozen := ""
	if py.inherits("uv.lock") {
		frozen = " --frozen"
	}
	var selection string
	for _, group := range forTests(py.manifest.Groups) {
		if group != "dev" { // which uv installs anyway
			selection += " --group " + group
		}
	}
	for _, extra := range forTests(py.manifest.Project.Extras) {
		selection += " --extra " + extra
	}

	py.sharesSetup = py.workspace != nil
	run := "uv run" + frozen
	switch {
	case py.sharesSetup:
		run += selection
	case len(py.members()) > 0:
		py.install = "uv sync" + frozen + " --all-packages" + selection
	default:
		py.install = "uv sync" + frozen + selection
	}
	isLocked := strings.Contains(cmp.Or(py.workspace, py.part).text("uv.lock", "pyproject.toml")+py.declared, `"pytest`)
	if py.usesPytest && !isLocked {
		run += " --with pytest"
	}
	if py.hasCompiledCode() {
		run += " --reinstall-package " + shellWord(py.manifest.Project.Name)
	}
	py.runIn(run + " ")
}

// usePoetry installs Poetry itself if the user has none. It keeps its environments in the private home.
func (py python) usePoetry() {
	py.caches = []string{"pip", "poetry"}
	poetry := "poetry"
	if !py.survey.isInstalled(poetry) {
		home := py.inHome("~/poetry")
		py.install = "python3 -m venv " + home + " && " + home + "/bin/pip install -q poetry && "
		poetry = home + "/bin/poetry"
	}
	py.install += poetry + " install --no-interaction"
	if settings := py.manifest.Tool.Poetry; settings != nil {
		for _, group := range forTests(settings.Group) {
			if settings.Group[group].Optional {
				py.install += " --with " + group
			}
		}
	}
	for _, extra := range py.extras() {
		py.install += " --extras " + extra
	}
	py.reinstallCompiledCode()
	py.runIn(poetry + " run ")
}

// usePip installs the tree, editable, into an environment that sees none of the user's packages.
func (py python) usePip() {
	venv := py.inHome("~/venv")
	packages := py.pipArguments()
	sessions := py.sessions()
	if len(packages)+len(sessions) == 0 && py.manifest.Project.Name == "" {
		py.useUsersPython() // loose scripts, of which no copy can be installed
		return
	}
	for _, session := range sessions {
		packages = append(packages, session.program)
	}
	if py.usesPytest {
		packages = append(packages, "pytest")
	}
	if py.check("lint") != nil && slices.ContainsFunc(py.checks, func(c check) bool { return c.name != "test" && py.wants(c) }) {
		packages = append(packages, "ruff")
	}

	pip := " && " + venv + "/bin/pip install -q "
	py.install = "python3 -m venv --clear " + venv
	if slices.Contains(packages, "--group") {
		py.install += pip + "'pip>=25.1'"
	}
	if len(packages) > 0 {
		py.install += pip + strings.Join(slices.Compact(packages), " ")
	} else {
		py.install += " --without-pip"
	}
	if slices.Contains(packages, "-e") && py.leavesEggInfo() {
		py.install += ` && for d in *.egg-info src/*.egg-info; do test ! -d "$d" || echo '*' >"$d/.gitignore"; done`
	}
	py.reinstallCompiledCode()

	for _, session := range sessions {
		py.drop(session.name)
		session.program = ""
		py.checks = append(py.checks, session)
	}
	enter := ". " + venv + "/bin/activate && "
	if !slices.Contains(packages, "-e") && len(py.at("src").files()) > 0 {
		enter += `export PYTHONPATH="$PWD/src" && `
	}
	for i := range py.checks {
		c := &py.checks[i]
		c.run = enter + c.run
		if c.fix != "" {
			c.fix = enter + c.fix
		}
	}
}

// leavesEggInfo reports whether setuptools installs the project and nothing ignores the
// directory that it writes beside the sources, which would then be part of every task.
func (py python) leavesEggInfo() bool {
	backend := strings.Join(py.manifest.BuildSystem.Requires, " ")
	return (backend == "" || strings.Contains(backend, "setuptools")) && !py.ignores("egg")
}

// pipArguments returns what `pip install` needs for the project and its tests.
func (py python) pipArguments() []string {
	var arguments []string
	project := py.manifest.Project
	extras := py.extras()
	isBuilt := len(py.manifest.BuildSystem.Requires) > 0 || py.has("setup.py")
	hasDependencies := len(project.Dependencies)+len(project.Dynamic)+len(extras) > 0
	if !isBuilt && hasDependencies && py.isApplication() {
		arguments = append(arguments, listDependencies(extras))
	} else if isBuilt || hasDependencies {
		target := "."
		if len(extras) > 0 {
			target += "[" + strings.Join(extras, ",") + "]"
		}
		arguments = append(arguments, "-e", shellWord(target))
	}
	for _, group := range forTests(py.manifest.Groups) {
		arguments = append(arguments, "--group", group)
	}
	for _, name := range py.requirementsFiles() {
		arguments = append(arguments, "-r", name)
	}
	return arguments
}

// isApplication reports whether setuptools would refuse to guess the package, among several in the top directory.
func (py python) isApplication() bool {
	var tops []string
	for _, file := range py.ownFiles("*.py") {
		top, _, _ := strings.Cut(py.relative(file), "/")
		if placeOf(top) == ownCode && top != "conftest.py" {
			tops = appendNew(tops, top)
		}
	}
	return len(tops) > 1 && !slices.Contains(tops, "src") && !strings.Contains(py.declared, "[tool.setuptools")
}

// listDependencies returns the words that give pip a project's dependencies without the project, as they are when setup runs.
func listDependencies(extras []string) string {
	list := `p.get("dependencies", [])`
	for _, extra := range extras {
		list += ` + p["optional-dependencies"]["` + extra + `"]`
	}
	const read = `import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]`
	return `-r "$(f=$(mktemp); python3 -c '` + read + `; print(*` + list + `, sep=chr(10))' >$f && echo $f)"`
}

// sessions returns the checks that go through tox or nox: the tests, if only that
// tool knows what they need, and any further test sessions that CI runs.
func (py python) sessions() []check {
	var sessions []check
	knowsTestNeeds := len(py.extras())+len(forTests(py.manifest.Groups)) > 0 || containsAny(strings.Join(py.requirementsFiles(), " "), "test", "dev")
	noxfile := py.text("noxfile.py")
	switch {
	case knowsTestNeeds || !py.hasTests:
	case strings.Contains(py.text("tox.ini"), "[testenv]") || strings.Contains(py.text("pyproject.toml"), "[tool.tox"):
		sessions = append(sessions, check{name: "test", program: "tox", run: "tox -e py", expect: expectOf(py.text("tox.ini"))})
	case containsAny(noxfile, "def test(", "def tests("):
		name := "test"
		if strings.Contains(noxfile, "def tests(") {
			name = "tests"
		}
		sessions = append(sessions, check{name: "test", program: "nox", run: "nox -s " + name, expect: expectPassed + "|" + expectUnittest})
	}
	further := map[string]bool{}
	for _, name := range py.survey.ci.wordsAfter("nox -s", "nox --session") {
		further[name] = strings.Contains(name, "test") && name != "test" && name != "tests" && strings.Contains(noxfile, "def "+name+"(")
	}
	for _, name := range slices.Sorted(maps.Keys(further)) {
		if further[name] {
			sessions = append(sessions, check{name: slug(name), program: "nox", run: "nox -s " + shellWord(name), expect: expectPassed + "|" + expectUnittest})
		}
	}
	return sessions
}

// useUsersPython installs nothing, and puts the tree ahead of whatever the user has installed.
func (py python) useUsersPython() {
	// The user's pytest may be a module of the first python3, or a program that belongs to
	// another Python, as with pipx. Only running python3 can tell, so the gate decides.
	const choosePytest = `if python3 -c 'import pytest' 2>/dev/null; then pytest='python3 -m pytest'; else pytest=pytest; fi; $pytest`
	importPath := "$PWD"
	if len(py.at("src").files()) > 0 {
		importPath = "$PWD/src:$PWD"
	}
	for i := range py.checks {
		if c := &py.checks[i]; c.name == "test" {
			c.run = `export PYTHONPATH="` + importPath + `"; ` + c.run
		} else {
			c.program = "ruff"
		}
	}
	py.replace("@python -m pytest", choosePytest)
	py.replace("@python", "python3")
}

func compiledSources() []string {
	return []string{"*.c", "*.h", "*.cc", "*.cpp", "*.hpp", "*.pyx", "*.pxd", "*.rs"}
}

// hasCompiledCode reports whether installing the project compiles something, which an editable install does only once.
func (py python) hasCompiledCode() bool {
	builds := containsAny(py.declared, "Extension", "ext-modules", "ext_modules", "maturin", "scikit-build", "scikit_build", "mesonpy", "cythonize")
	return builds && len(py.ownFiles(compiledSources()...)) > 0
}

func (py python) reinstallCompiledCode() {
	if !py.hasCompiledCode() {
		return
	}
	for _, pattern := range compiledSources() {
		py.installInputs = append(py.installInputs, "**/"+pattern)
	}
}
