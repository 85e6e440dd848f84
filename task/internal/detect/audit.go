package detect

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Gaps are what the detected gates leave unchecked.
type Gaps struct {
	// Notes have a line for each program that is not installed, and for what else the user has to see to.
	Notes []string
	// Tests and Manifests are the paths that no gate covers. Fixtures and vendored code are not among them.
	Tests, Manifests []string
	// Runner is a gate, such as `make test`, that may cover any of them.
	Runner string

	commands ciCommands
}

// Audit compares the gates with the project's tests, manifests and CI.
func (p *Project) Audit() Gaps {
	gaps := Gaps{Notes: p.notes(), commands: p.leftOutCommands()}
	for _, step := range p.Steps {
		if step.part.isRunner() && step.isTest && step.Missing == "" {
			gaps.Runner = step.Run
		}
	}
	for _, file := range p.survey.root.files() {
		if placeOf(path.Dir(file)) == foreign {
			continue
		}
		if p.isUncoveredTest(file) {
			gaps.Tests = append(gaps.Tests, file)
		}
		if endsIn(file, otherManifests()...) {
			gaps.Manifests = append(gaps.Manifests, file)
		}
	}
	for _, e := range p.survey.table {
		for _, d := range p.survey.manifests[e] {
			if manifest, isUncovered := p.uncoveredManifest(e, d); isUncovered {
				gaps.Manifests = append(gaps.Manifests, manifest)
			}
		}
	}
	slices.Sort(gaps.Manifests)
	return gaps
}

func (p *Project) notes() []string {
	var programs, notes []string
	gates := map[string][]string{}
	for _, step := range p.Steps {
		if step.Missing != "" && !step.isSetup {
			programs = appendNew(programs, step.Missing)
			gates[step.Missing] = append(gates[step.Missing], step.Name)
		}
	}
	for _, program := range programs {
		notes = append(notes, fmt.Sprintf("%s is not installed, so these gates are commented out: %s", program, abridge(gates[program])))
	}
	for _, part := range p.survey.parts {
		switch {
		case part.note == "":
		case part.isRoot():
			notes = appendNew(notes, part.note)
		default:
			notes = append(notes, part.path+": "+part.note)
		}
	}
	return notes
}

// abridge lists the first few names.
func abridge(names []string) string {
	const shown = 4
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// partAt returns the part of an ecosystem that is in a directory, or nil.
func (s *survey) partAt(e *ecosystem, d dir) *part {
	i := slices.IndexFunc(s.parts, func(p *part) bool { return p.ecosystem == e && p.dir == d })
	if i < 0 {
		return nil
	}
	return s.parts[i]
}

func (p *Project) runsTestsOf(part *part) bool {
	return slices.ContainsFunc(p.gates[part], func(g *Step) bool { return g.isTest && g.Missing == "" })
}

func (p *Project) isUncoveredTest(file string) bool {
	isTest := endsIn(file, otherTests()...)
	for _, e := range p.survey.table {
		if !endsIn(file, e.testFiles...) {
			continue
		}
		if p.covers(e, file) {
			return false
		}
		isTest = true
	}
	return isTest
}

// covers reports whether the tests of the nearest manifest above a file run, and take it in.
func (p *Project) covers(e *ecosystem, file string) bool {
	s := p.survey
	for _, d := range s.root.at(path.Dir(file)).lineage() {
		owner := s.merged[e][d.path]
		if owner == nil {
			owner = s.partAt(e, d)
		}
		if owner == nil {
			if d.has(e.markers[0]) {
				return false
			}
			continue
		}
		switch e.name {
		case "go":
			return p.runsTestsOf(owner) && owner.goBuilds(file)
		case "python":
			isSearched := slices.ContainsFunc(owner.testRoots, func(root string) bool { return s.root.at(root).holds(file) })
			top, _, _ := strings.Cut(owner.relative(file), "/")
			return p.runsTestsOf(owner) && (isSearched || len(owner.testRoots) == 0 && placeOf(top) < aside)
		case "node":
			// A member without a script of its own is tested from the workspace's root, if at all.
			return p.runsTestsOf(owner) || p.runsTestsOf(owner.workspace)
		}
		return p.runsTestsOf(owner)
	}
	return false
}

func (p *Project) uncoveredManifest(e *ecosystem, d dir) (manifest string, isUncovered bool) {
	s := p.survey
	name := d.glob(e.markers...)[0]
	part := s.partAt(e, d)
	if owner := s.merged[e][d.path]; owner != nil {
		part = owner
	}
	isSample := part == nil && (placeOf(d.path) == foreign || placeOf(d.path) == amongTests)
	isAccessory := e.name == "python" && part == nil && !d.has("pyproject.toml") && (!d.has("setup.py") || d.has("__init__.py"))
	if isSample || isAccessory {
		return "", false
	}
	return d.join(name), part == nil || !p.checks(part)
}

// checks reports whether a gate that can run belongs to a part, or to the workspace that it is in or at the top of.
func (p *Project) checks(part *part) bool {
	related := append(part.members(), part)
	if part.sharesSetup {
		related = append(related, part.workspace)
	}
	return slices.ContainsFunc(p.Steps, func(s *Step) bool { return !s.isSetup && s.Missing == "" && slices.Contains(related, s.part) })
}

// leftOutCommands returns the commands of CI that check something, and that no gate runs as they are.
func (p *Project) leftOutCommands() ciCommands {
	var left ciCommands
	for _, command := range p.survey.ci {
		isRepeated := slices.ContainsFunc(left, func(other ciCommand) bool { return other.text == command.text })
		isRun := slices.ContainsFunc(p.Steps, func(s *Step) bool { return s.does(command) })
		if !isRepeated && !isRun && !isPlumbing(command.text) {
			left = append(left, command)
		}
	}
	return left
}

// does reports whether the step has every word of a command that bears on what it checks.
func (s *Step) does(command ciCommand) bool {
	isThere := s.Dir == command.dir || strings.HasPrefix(s.Run, "cd "+command.dir+" ")
	if s.Missing != "" || !isThere {
		return false
	}
	own := append(strings.Fields(s.Run), "-v", "-vv", "--verbose", "-q", "-B", "-X", "--", "run", "--locked", "pipx", "python", "python3")
	if slices.Contains(own, "--workspace") {
		own = append(own, "--all")
	}
	return !slices.ContainsFunc(strings.Fields(command.text), func(word string) bool { return !slices.Contains(own, word) })
}

// isPlumbing reports whether a command only prepares CI's machine, or is a piece of shell syntax.
func isPlumbing(command string) bool {
	words := strings.Fields(command)
	leading := words[:min(len(words), 4)]
	isMaven := words[0] == "mvn" || words[0] == "./mvnw" // whose `install` runs the tests
	if slices.Contains(leading, "--version") || slices.Contains(leading, "install") && !isMaven {
		return true
	}
	isAssignment := strings.Contains(words[0], "=") && (len(words) == 1 || containsAny(words[0], `="`, "=$(", "='"))
	isSyntax := !isAlphanumeric(rune(words[0][0])) && !strings.HasPrefix(words[0], "./") && !strings.HasPrefix(words[0], "$")
	return isAssignment || isSyntax || containsAny(command, "GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY") ||
		slices.Contains([]string{"npm ci", "bun ci", "uv sync", "yarn", "go version", "go env", "corepack enable"}, command) ||
		slices.Contains(strings.Fields(`if then else elif fi for do done while case esac set export echo printf exit true cat ls pwd env which
			mkdir rm cp mv ln chmod touch tar unzip sed source sleep sudo apt apt-get apk brew choco curl wget rustup gh git EOF`), words[0])
}
