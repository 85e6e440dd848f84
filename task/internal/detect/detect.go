// Package detect finds a project's parts and their gates, setups and tools from
// its manifests, lock files and CI workflows, which it reads as data. It runs nothing.
//
// What each ecosystem needs is a row in table.go. No host or cache comes from a
// project's own text: the project chooses only among the rows, and what its gates run.
package detect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Options say where the settings are going to be used.
type Options struct {
	// Installed reports whether a program can be run. If it is nil, every program can.
	Installed func(program string) bool
	// Offline is for gates that run with no settings file, and so with no network. They
	// install only what they cannot do without, and the sources are not searched for their inputs.
	Offline bool
}

// A Step is a detected gate or setup.
type Step struct {
	Name, Run, Dir, Expect, Fix string
	Needs, Inputs               []string
	// Share is set for a setup that reads no file but its inputs.
	Share bool
	// Missing is the program for lack of which the step is commented out.
	Missing string

	part    *part
	isSetup bool
	isTest  bool
}

// Project is what was found.
type Project struct {
	// Tools are the package managers in use, by the names of their caches.
	Tools []string
	// Hosts are the registries of the ecosystems for which the user's own choice is not read.
	Hosts []string
	// Steps are the setups and the gates, each after those that it needs.
	Steps []*Step

	survey *survey
	inputs *inputFinder
	setups map[*part]*Step
	gates  map[*part][]*Step
	// builds names the gates that leave a part's build output, or else that of the parts which it uses.
	builds map[*part][]string
}

// Detect looks at a project's files, which are given by their paths from its root.
func Detect(files []string, read func(name string) ([]byte, error), options Options) *Project {
	names := slices.Clone(files)
	slices.Sort(names)
	names = slices.Compact(names)
	root := dir{tree: &tree{names: names, read: read, texts: map[string]string{}, packages: map[string]packageJSON{}}, path: "."}
	s := &survey{
		root:      root,
		options:   options,
		table:     ecosystems(),
		ci:        readCI(root),
		manifests: map[*ecosystem][]dir{},
		merged:    map[*ecosystem]map[string]*part{},
	}
	s.findParts()
	all := slices.Concat(s.parts, s.runnerParts())
	if !slices.ContainsFunc(all, (*part).isTested) {
		all = append(all, s.testScripts())
	}
	if !slices.ContainsFunc(all, (*part).isTested) {
		all = append(all, s.loosePythonTests()...)
	}
	dropTestsOfUntested(all)

	p := &Project{survey: s, setups: map[*part]*Step{}, gates: map[*part][]*Step{}, builds: map[*part][]string{}}
	if !options.Offline {
		p.inputs = newInputFinder(s)
	}
	for _, part := range all {
		p.Tools = appendNew(p.Tools, part.caches...)
		p.Hosts = appendNew(p.Hosts, part.hosts...)
		p.addGates(part)
	}
	if options.Offline {
		p.Tools = cachesByNames(names)
	}
	return p
}

func (s *survey) isInstalled(program string) bool {
	return program == "" || s.options.Installed == nil || s.options.Installed(program)
}

// dropTestsOfUntested spares a part without tests a gate that could only fail. If
// there is no test anywhere the gates stay, and fail, since they would check nothing.
func dropTestsOfUntested(parts []*part) {
	anyIsTested := slices.ContainsFunc(parts, (*part).isTested)
	for _, p := range parts {
		test := p.check("test")
		switch {
		case p.hasTests || test == nil:
		case !anyIsTested && p.outer == nil:
			p.note = "no test was found, and the test gate fails until there is one"
		case p.ecosystem.untested == "":
			p.drop("test")
		case strings.Contains(p.ecosystem.untested, " test"):
			*test = check{name: "build", run: test.run} // which also runs the first test to be added
		default:
			*test = check{name: "build", run: p.ecosystem.untested}
		}
	}
}

// addGates adds a part's gates, after those of the members that it uses.
func (p *Project) addGates(part *part) {
	if _, isBegun := p.gates[part]; isBegun {
		return
	}
	p.gates[part] = nil
	var builds []string
	for _, used := range part.builtFirst() {
		p.addGates(used)
		builds = appendNew(builds, p.builds[used]...)
	}
	var inputs []string
	if p.inputs != nil && len(part.checks) > 0 {
		inputs = p.inputs.inputs(part)
	}

	for _, c := range part.checks {
		g := &Step{Run: c.run, Dir: part.path, Expect: c.expect, Fix: c.fix, Inputs: inputs, part: part}
		g.isTest = part.runsTests(c)
		g.Missing = p.firstMissing(part.program, c.program)
		for _, setup := range p.setupsFor(part, c) {
			g.Needs = append(g.Needs, setup.Name)
		}
		if c.needsBuild || c.name == "build" {
			g.Needs = append(g.Needs, builds...)
		}
		p.add(g, c.name)
		p.gates[part] = append(p.gates[part], g)
		if c.name == "build" {
			builds = []string{g.Name}
		}
	}
	p.builds[part] = builds
}

// builtFirst returns the parts of a workspace whose build output the part's checks may need.
func (p *part) builtFirst() []*part {
	if p.buildsMembers || p.isRunner() || p.ecosystem.name != "node" {
		return nil
	}
	if p.workspace != nil && p.workspace.buildsMembers {
		return append([]*part{p.workspace}, p.uses...)
	}
	return p.uses
}

func (p *Project) firstMissing(programs ...string) string {
	for _, program := range programs {
		if !p.survey.isInstalled(program) {
			return program
		}
	}
	return ""
}

// setupsFor returns the setups that a check waits for, and adds them if it is the first.
func (p *Project) setupsFor(user *part, c check) []*Step {
	installed := []*part{user}
	switch {
	case user.sharesSetup:
		installed = []*part{user.workspace}
	case user.isRunner() && c.name != "pre-commit":
		installed = slices.DeleteFunc(slices.Clone(p.survey.parts), func(other *part) bool {
			return other.hasPrivateEnvironment || !p.survey.isInstalled(other.program) || !p.survey.isInstalled(user.program)
		})
	}
	var setups []*Step
	for _, part := range installed {
		if part.install == "" {
			continue
		}
		if p.setups[part] == nil {
			setup := &Step{Run: part.install, Dir: part.path, Inputs: part.setupInputs(), Missing: p.firstMissing(part.program), part: part, isSetup: true}
			if part.canShareInstall() {
				setup.Share = true
				setup.Inputs = appendNew(setup.Inputs, part.metadataFiles()...)
			}
			p.add(setup, "install")
			p.setups[part] = setup
		}
		setups = append(setups, p.setups[part])
	}
	return setups
}

// setupInputs returns the patterns of the manifests and lock files that the part has.
func (p *part) setupInputs() []string {
	var inputs []string
	prefix := ""
	if !p.isRoot() {
		prefix = literalPattern(p.path) + "/"
	}
	for _, pattern := range slices.Concat(p.ecosystem.markers, p.installInputs) {
		name, isDeep := strings.CutPrefix(pattern, "**/")
		isInMembers := slices.ContainsFunc(p.members(), func(member *part) bool { return member.has(pattern) })
		switch {
		case slices.Contains([]string{"conftest.py", "pytest.ini", "requirements*.txt", "Rakefile"}, pattern): // markers that no installer reads
		case isDeep && len(p.ownFiles(name)) > 0, isInMembers:
			inputs = appendNew(inputs, prefix+"**/"+name)
		case p.has(pattern):
			inputs = appendNew(inputs, prefix+pattern)
		}
	}
	return inputs
}

// add names a step for its part and its job. If that name is taken, the tool's goes in too: "cargo-test".
func (p *Project) add(step *Step, job string) {
	prefix := slug(step.Dir)
	if prefix != "" {
		prefix += "-"
	}
	isTaken := func(name string) bool {
		return slices.ContainsFunc(p.Steps, func(other *Step) bool { return other.Name == name })
	}
	job = cmp.Or(job, "check")
	step.Name = prefix + job
	if isTaken(step.Name) {
		step.Name = prefix + slug(step.part.label+"-"+job)
	}
	for n := 2; isTaken(step.Name); n++ {
		step.Name = prefix + job + "-" + strconv.Itoa(n)
	}
	p.Steps = append(p.Steps, step)
}

func appendNew(list []string, values ...string) []string {
	for _, value := range values {
		if !slices.Contains(list, value) {
			list = append(list, value)
		}
	}
	return list
}
