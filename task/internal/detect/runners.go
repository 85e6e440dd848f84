package detect

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// A runner is a program that runs a project's own entries, by name.
type runner struct {
	program string
	command string
	files   []string
	// entry is a regular expression for the line that begins an entry, with NAME for its name.
	entry string
}

func runners() []runner {
	// The name, any parameters, and a colon that does not begin an assignment.
	const target = `NAME( [^:\n]*)?:($|[^=])`
	return []runner{
		{"just", "just", []string{"justfile", "Justfile", ".justfile"}, "@?" + target},
		{"task", "task", []string{"Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "taskfile.yaml"}, "  " + target},
		{"mise", "MISE_TRUSTED_CONFIG_PATHS=$PWD mise run", []string{"mise.toml", ".mise.toml", ".config/mise.toml"}, `\[tasks\."?NAME"?\]|\[tasks\]\n([^\[\n].*\n|\n)*NAME *=`},
		{"make", "make", []string{"GNUmakefile", "Makefile", "makefile"}, target},
	}
}

// recipe returns the text of an entry, as far as its layout shows where that ends.
func (r runner) recipe(root dir, name string) (text string, exists bool) {
	file := root.text(r.files...)
	if !strings.Contains(file, name) {
		return "", false
	}
	start := regexp.MustCompile(`(?m)^(` + strings.ReplaceAll(r.entry, "NAME", name) + `)`).FindStringIndex(file)
	if start == nil {
		return "", false
	}
	head, body, _ := strings.Cut(file[start[0]:], "\n")
	depth := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	for line := range strings.Lines(body) {
		isNext := depth(line) <= depth(head)
		if r.program == "mise" {
			isNext = strings.HasPrefix(line, "[")
		}
		if isNext {
			break
		}
		text += line
	}
	return text, true
}

// runnerParts returns the root's own entries, for the checks that no manifest there gives.
func (s *survey) runnerParts() []*part {
	var parts []*part
	isTaken := func(name string) bool {
		return slices.ContainsFunc(slices.Concat(s.parts, parts), func(p *part) bool {
			return p.isRoot() && (name == "test" && p.isTested() || name != "test" && p.check(name) != nil)
		})
	}
	for _, r := range runners() {
		p := s.newRunnerPart(r.program)
		parts = append(parts, p)
		for _, name := range []string{"lint", "test", "check"} {
			recipe, exists := r.recipe(s.root, name)
			repeatsTests := name == "check" && isTaken("test")
			if !exists || repeatsTests || isTaken(name) || strings.Contains(recipe, "taskr ") {
				continue
			}
			c := check{name: name, run: r.command + " " + name}
			if name != "lint" {
				c.expect = expectOf(recipe)
			}
			p.checks = append(p.checks, c)
		}
	}

	// A hook that calls taskr would have the gate run itself.
	if hooks := s.root.text(".pre-commit-config.yaml"); hooks != "" && !strings.Contains(hooks, "taskr") && !s.options.Offline {
		p := s.newRunnerPart("pre-commit")
		p.checks = []check{{name: "pre-commit", run: "pre-commit run --all-files --show-diff-on-failure"}}
		if strings.Contains(hooks, "https://github.com/") && s.isInstalled(p.program) {
			p.caches = []string{"pip"}
			p.hosts = []string{"github.com"}
		}
		parts = append(parts, p)
	}
	return parts
}

// testScripts returns the project's own scripts that CI runs as tests. They are the last resort.
func (s *survey) testScripts() *part {
	p := s.newRunnerPart("")
	for _, command := range s.ci {
		script := strings.TrimPrefix(strings.TrimPrefix(command.text, "bash "), "sh ")
		isPlain := shellWord(script) == script && shellWord(command.dir) == command.dir
		if !isPlain || !strings.Contains(path.Base(script), "test") || !s.root.at(command.dir).has(script) {
			continue
		}
		c := check{name: "test", run: command.text}
		if command.dir != "." {
			c.run = "cd " + command.dir + " && " + c.run
		}
		if !slices.ContainsFunc(p.checks, func(other check) bool { return other.run == c.run }) {
			p.checks = append(p.checks, c)
		}
	}
	return p
}

func (s *survey) newRunnerPart(program string) *part {
	return &part{dir: s.root, toolchain: toolchain{program: program}, survey: s, label: program, hasTests: true}
}

// isRunner reports whether the part is a task runner's file, whose entries may do anything.
func (p *part) isRunner() bool { return p.ecosystem == nil }
