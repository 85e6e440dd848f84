package detect

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// A part is a directory whose manifest one ecosystem's tools work from.
type part struct {
	dir
	toolchain
	ecosystem *ecosystem
	survey    *survey

	// outer is the nearest part of the same ecosystem above this one, and inner are those below it.
	outer *part
	inner []*part
	// workspace is the part above that names this one as a member.
	workspace *part
	// uses are the members that this one's manifest names.
	uses []*part

	hasTests bool
	// label sets its gates apart from those of another ecosystem in the same directory.
	label string
	// sharesSetup means that the workspace's setup installs it.
	sharesSetup bool
	// hasPrivateEnvironment means that only its own gates can use what its setup installs.
	hasPrivateEnvironment bool
	// testRoots, if set, are the only directories in which its test runner looks.
	testRoots []string
	// buildsMembers means that its build takes in its workspace's members.
	buildsMembers bool
	// note says what the user has to add.
	note string
}

// A survey is the search through one project.
type survey struct {
	root    dir
	options Options
	table   []*ecosystem
	ci      ciCommands
	parts   []*part
	// manifests has each ecosystem's directories with a marker, parts or not.
	manifests map[*ecosystem][]dir
	// merged has the members that a part's commands take in, by ecosystem and path.
	merged map[*ecosystem]map[string]*part
}

// findParts looks at every marker in the tree. Parts come in the order of their paths, the root's first.
func (s *survey) findParts() {
	s.findManifests()
	for _, e := range s.table {
		s.merged[e] = map[string]*part{}
		for _, d := range s.manifests[e] {
			s.consider(e, d)
		}
	}
	slices.SortStableFunc(s.parts, func(a, b *part) int { return compareDirs(a.dir, b.dir) })
	for _, p := range s.parts {
		p.refine()
	}
}

func (s *survey) newPart(e *ecosystem, d dir) *part {
	p := &part{dir: d, toolchain: e.toolchain, ecosystem: e, survey: s, label: e.name}
	p.checks = slices.Clone(e.checks)
	return p
}

// refine turns the ecosystem's row into the part's own commands. The parts above it must have had their turn.
func (p *part) refine() {
	p.hasTests = len(p.testFiles()) > 0
	p.ecosystem.refine(p)
	p.checks = slices.DeleteFunc(p.checks, func(c check) bool { return !p.wants(c) })
}

func (s *survey) findManifests() {
	var markers []string
	for _, e := range s.table {
		markers = append(markers, e.markers...)
	}
	files := filesNamed(s.root.files(), markers)
	for _, e := range s.table {
		var dirs []dir
		for _, file := range files {
			// TOML has no way to name a directory that is not UTF-8.
			if endsIn(file, e.markers...) && utf8.ValidString(file) {
				dirs = append(dirs, s.root.at(path.Dir(file)))
			}
		}
		slices.SortFunc(dirs, compareDirs)
		s.manifests[e] = slices.Compact(dirs)
	}
}

// compareDirs puts each directory before those below it.
func compareDirs(a, b dir) int {
	key := func(d dir) string {
		if d.isRoot() {
			return ""
		}
		return d.path
	}
	return cmp.Compare(key(a), key(b))
}

// consider makes a directory a part, or a member of one, or neither.
func (s *survey) consider(e *ecosystem, d dir) {
	p := s.newPart(e, d)
	for _, above := range s.parts {
		if above.ecosystem != e || !above.holds(d.path) {
			continue
		}
		p.outer = above
		if e.claims != nil && e.claims(above.dir, d) {
			p.workspace = above
		}
	}
	if p.workspace != nil && !e.membersAreParts {
		s.merged[e][d.path] = p.workspace
		return
	}
	if !p.isPart() {
		return
	}
	if p.outer != nil {
		p.outer.inner = append(p.outer.inner, p)
	}
	s.parts = append(s.parts, p)
}

// isPart tells the project's own parts from fixtures, examples and others' code.
func (p *part) isPart() bool {
	place := placeOf(p.path)
	switch {
	case p.ecosystem.name == "python" && isWithinPythonPart(p):
		return false
	case place == ownCode:
		return true
	case p.workspace != nil:
		return len(p.testFiles()) > 0 || place == amongTests || p.survey.ci.worksIn(p.path)
	case place == foreign:
		return false
	case p.survey.ci.worksIn(p.path):
		return true
	case place == aside && p.ecosystem.name == "go":
		return len(p.testFiles()) > 0 // Go's examples are tests
	case place == amongTests:
		// A suite with a manifest of its own, unlike the sample projects that lie deeper.
		isSuite := placeOf(path.Dir(p.path)) == ownCode || p.ecosystem.name == "go" || p.ecosystem.name == "dotnet"
		return isSuite && len(p.testFiles()) > 0
	}
	return false
}

// A place says what a directory is for, going by the names on its path.
type place int

const (
	ownCode    place = iota
	amongTests       // a suite, or the projects that one works on
	aside            // examples, documentation and the like
	foreign          // fixtures, vendored code and hidden directories
)

func placeOf(directory string) place {
	found := ownCode
	for name := range strings.SplitSeq(strings.ToLower(directory), "/") {
		switch strings.Trim(name, "_") {
		case ".":
		case "testdata", "test-data", "test_data", "fixture", "fixtures", "test-fixtures", "testfixtures", "snapshots", "mocks",
			"vendor", "vendored", "third_party", "third-party", "thirdparty", "3rdparty", "external", "extern", "deps", "subprojects",
			"node_modules", "bower_components", "site-packages", "venv", "template", "templates":
			return foreign
		case "example", "examples", "sample", "samples", "demo", "demos", "playground", "playgrounds", "doc", "docs", "website",
			"bench", "benches", "benchmark", "benchmarks", "fuzz", "fuzzing":
			if found == ownCode {
				found = aside
			}
		case "test", "tests", "spec", "e2e":
			found = max(found, amongTests)
		case "java", "kotlin":
			if strings.Contains(directory, "src/") {
				return found // the names of packages follow, as in com/example
			}
		default:
			if strings.HasPrefix(name, ".") || strings.Contains(name, "{{") {
				return foreign
			}
		}
	}
	return found
}

// ownFiles returns the files of the part that match, without those of inner parts and fixtures.
func (p *part) ownFiles(patterns ...string) []string {
	var own []string
	for _, file := range p.files() {
		if !endsIn(file, patterns...) || placeOf(path.Dir(p.relative(file))) == foreign {
			continue
		}
		if !slices.ContainsFunc(p.inner, func(inner *part) bool { return inner.holds(file) }) {
			own = append(own, file)
		}
	}
	return own
}

func (p *part) testFiles() []string { return p.ownFiles(p.ecosystem.testFiles...) }

// mentions reports whether any of the part's files of a kind has one of the words.
func (p *part) mentions(pattern string, words ...string) bool {
	return slices.ContainsFunc(p.ownFiles(pattern), func(file string) bool { return containsAny(p.tree.textOnce(file), words...) })
}

// wants reports whether the project shows that it uses a check.
func (p *part) wants(c check) bool {
	isForAll := len(c.ifFiles)+len(c.ifCI) == 0
	return isForAll || p.inherits(c.ifFiles...) || p.survey.ci.mentions(c.ifCI...)
}

// check returns the part's check of a name, or nil.
func (p *part) check(name string) *check {
	i := slices.IndexFunc(p.checks, func(c check) bool { return c.name == name })
	if i < 0 {
		return nil
	}
	return &p.checks[i]
}

// isTested reports whether the part has tests, and a check that runs them.
func (p *part) isTested() bool { return p.hasTests && slices.ContainsFunc(p.checks, p.runsTests) }

func (p *part) runsTests(c check) bool {
	return strings.Contains(c.name, "test") || p.isRunner() && c.name == "check"
}

func (p *part) drop(name string) {
	p.checks = slices.DeleteFunc(p.checks, func(c check) bool { return c.name == name })
}

// replace changes a word in all of the part's commands.
func (p *part) replace(old, replacement string) {
	for i := range p.checks {
		c := &p.checks[i]
		c.run = strings.ReplaceAll(c.run, old, replacement)
		c.fix = strings.ReplaceAll(c.fix, old, replacement)
	}
}

// inHome returns a directory in the private home that is this part's alone.
func (p *part) inHome(directory string) string {
	if p.isRoot() {
		return directory
	}
	return directory + "-" + shellWord(strings.NewReplacer("+", "++", "/", "+").Replace(p.path))
}

// members returns the parts that name this one as their workspace.
func (p *part) members() []*part {
	var members []*part
	for _, other := range p.survey.parts {
		if other.workspace == p {
			members = append(members, other)
		}
	}
	return members
}

// fellows returns the other parts of the workspace that this one is a member of.
func (p *part) fellows() []*part {
	if p.workspace == nil {
		return nil
	}
	return slices.DeleteFunc(append(p.workspace.members(), p.workspace), func(other *part) bool { return other == p })
}
