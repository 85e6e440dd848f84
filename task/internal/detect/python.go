package detect

import (
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

type pyproject struct {
	BuildSystem struct{ Requires []string } `toml:"build-system"`
	Project     struct {
		Name         string
		Dependencies []string
		Dynamic      []string
		Extras       map[string][]string `toml:"optional-dependencies"`
	}
	Groups map[string]dependencyGroup `toml:"dependency-groups"`
	Tool   struct {
		Poetry *struct {
			Group map[string]struct{ Optional bool }
		}
		UV struct {
			Workspace struct{ Members, Exclude []string }
		}
	}
}

// A dependencyGroup has requirements, and tables that include other groups.
type dependencyGroup []any

// readPyproject returns as much as can be read. A fault is for the installer to report.
func readPyproject(d dir) pyproject {
	var manifest pyproject
	_ = toml.Unmarshal([]byte(d.text("pyproject.toml")), &manifest)
	return manifest
}

func uvClaims(outer, inner dir) bool {
	workspace := readPyproject(outer).Tool.UV.Workspace
	name := outer.relative(inner.path)
	return isListed(workspace.Members, name) && !isListed(workspace.Exclude, name)
}

// isWithinPythonPart reports whether a marker is only a file of some project: a
// module named setup.py, a conftest.py, or the requirements of its tests.
func isWithinPythonPart(p *part) bool {
	if p.isRoot() || p.has("pyproject.toml") {
		return false
	}
	if p.has("setup.py") {
		return p.has("__init__.py")
	}
	return p.outer != nil || !p.has("requirements*.txt", "tox.ini", "pytest.ini", "setup.cfg")
}

// A python is a Python part while its commands are worked out.
type python struct {
	*part
	manifest pyproject
	// declared is the text of the files that name its dependencies.
	declared   string
	usesPytest bool
}

func refinePython(p *part) {
	py := python{part: p, manifest: readPyproject(p.dir)}
	py.declared = p.text(append(py.requirementsFiles(), "pyproject.toml", "setup.py", "setup.cfg")...)
	isProject := py.manifest.Project.Name != "" || py.manifest.Tool.Poetry != nil || p.has("setup.py", "pytest.ini", "tox.ini", "requirements.txt")
	p.hasTests = p.hasTests || containsAny(p.text("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"), "python_files", "--doctest")
	py.usesPytest = py.needsPytest()
	p.hasPrivateEnvironment = true
	p.installInputs = append(py.requirementsFiles(), "uv.lock", "poetry.lock")
	for _, fellow := range p.fellows() {
		if name := readPyproject(fellow.dir).Project.Name; name != "" && containsAny(normalName(py.declared), normalName(name)) {
			p.uses = append(p.uses, fellow)
		}
	}
	if isProject || p.hasTests {
		p.checks = append(p.checks, py.testCheck())
	}

	switch {
	case p.workspace != nil || p.has("uv.lock") || len(p.members()) > 0:
		py.useUV()
	case p.survey.options.Offline && !p.has("poetry.lock"):
		py.useUsersPython()
	case py.manifest.Tool.Poetry != nil || p.has("poetry.lock"):
		py.usePoetry()
	default:
		py.usePip()
	}
	p.replace("@python", "python")
}

func normalName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "-")) }

// requirementsFiles returns those for running and testing the project.
func (py python) requirementsFiles() []string {
	return py.glob(
		"requirements.txt", "requirements/base.txt",
		"requirements-dev.txt", "requirements_dev.txt", "dev-requirements.txt", "requirements/dev.txt",
		"requirements-test.txt", "requirements_test.txt", "requirements-tests.txt", "test-requirements.txt", "test_requirements.txt",
		"requirements/test.txt", "requirements/tests.txt", "requirements/testing.txt", "tests/requirements.txt", "test/requirements.txt",
	)
}

// needsPytest reports whether the project names pytest, or has tests that unittest would not find.
func (py python) needsPytest() bool {
	if py.has("pytest.ini", "conftest.py", "tests/conftest.py") || strings.Contains(py.declared+py.text("tox.ini", "noxfile.py"), "pytest") {
		return true
	}
	return slices.ContainsFunc(py.testFiles(), func(file string) bool {
		text := py.tree.textOnce(file)
		return strings.Contains(text, "import pytest") || strings.Contains("\n"+text, "\ndef test") || strings.HasSuffix(file, "_test.py")
	})
}

// testCheck returns the test gate, with "@python" for the interpreter.
func (py python) testCheck() check {
	switch {
	case py.usesPytest:
		return check{name: "test", run: "@python -m pytest" + py.pytestArguments(), expect: expectPassed}
	case py.has("manage.py"):
		return check{name: "test", run: "@python manage.py test", expect: expectUnittest}
	}
	// Discovery enters only packages, so it has to start in each directory that is not one.
	var starts []string
	for _, file := range py.testFiles() {
		start := py.survey.root.at(path.Dir(file))
		for start != py.dir && start.has("__init__.py") {
			start = start.at("..")
		}
		if name := py.relative(start.path); placeOf(name) != aside && !slices.Contains(starts, name) {
			starts = append(starts, name)
		}
	}
	if len(starts) == 0 {
		starts = []string{"."}
	}
	for i, start := range starts {
		starts[i] = strings.TrimSuffix("@python -m unittest discover -s "+shellWord(start), " -s .")
	}
	return check{name: "test", run: strings.Join(starts, " && "), expect: expectUnittest}
}

// pytestArguments keeps pytest from the tests of other parts, of examples and of vendored code.
func (py python) pytestArguments() string {
	_, setting, isSet := strings.Cut(py.text("pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"), "\ntestpaths")
	if isSet {
		isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\n[],\"'", r) }
		_, setting, _ = strings.Cut(setting, "=")
		for _, word := range strings.FieldsFunc(setting, isSeparator) {
			if len(py.at(word).files()) == 0 && !py.has(word) {
				break
			}
			py.testRoots = append(py.testRoots, py.join(word))
		}
		return ""
	}
	var ignored []string
	for _, file := range py.files() {
		if !endsIn(file, py.ecosystem.testFiles...) {
			continue
		}
		top, _, isNested := strings.Cut(py.relative(file), "/")
		if i := slices.IndexFunc(py.inner, func(inner *part) bool { return inner.holds(file) }); i >= 0 {
			ignored = append(ignored, " --ignore="+shellWord(py.relative(py.inner[i].path)))
		} else if isNested && placeOf(top) >= aside && !strings.HasPrefix(top, ".") {
			ignored = append(ignored, " --ignore="+shellWord(top))
		}
	}
	return strings.Join(slices.Compact(ignored), "")
}

// loosePythonTests makes the root a part if it has Python tests and there is no manifest of any kind.
func (s *survey) loosePythonTests() []*part {
	if len(s.parts) > 0 {
		return nil
	}
	i := slices.IndexFunc(s.table, func(e *ecosystem) bool { return e.name == "python" })
	p := s.newPart(s.table[i], s.root)
	if len(p.testFiles()) > 0 {
		p.refine()
		s.parts = append(s.parts, p)
	}
	return s.parts
}
