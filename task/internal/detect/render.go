package detect

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/settings"
)

// Extras are the parts of a settings file that do not follow from the manifests alone.
type Extras struct {
	Agent      string
	Hosts      []string
	Registries []settings.Registry
	Gaps       Gaps
}

// A page is a settings file that is being written. That is done by hand, and
// not by a TOML encoder, because people go on to edit it: it has comments.
type page struct{ bytes.Buffer }

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// comment writes a line that stays a comment, whatever a name from the project has in it.
func (p *page) comment(text string) {
	p.WriteString("# ")
	for _, r := range strings.ToValidUTF8(text, "?") {
		if !strconv.IsPrint(r) {
			r = '?'
		}
		p.WriteRune(r)
	}
	p.WriteByte('\n')
}

// Render writes the settings file for a project.
func (p *Project) Render(extras Extras) []byte {
	var file page
	file.comment("Settings for taskr. `taskr schema` describes every key.")
	if extras.Agent != "" {
		file.line("agent = %s", settings.Quote(extras.Agent))
	}
	file.sandbox(p.Tools, extras)

	only := p.onlySetup()
	for _, step := range p.Steps {
		file.step(step, only)
	}
	if !slices.ContainsFunc(p.Steps, func(s *Step) bool { return !s.isSetup }) {
		file.line("\n# No check was found. Add one:")
		file.line("# [gates.test]")
		file.line(`# run = "make test"`)
	}
	file.gaps(extras.Gaps)
	return file.Bytes()
}

// onlySetup returns the setup in the root that every gate needs, if there is no other. It can be plain [setup].
func (p *Project) onlySetup() *Step {
	if len(p.setups) != 1 {
		return nil
	}
	setup := p.Steps[slices.IndexFunc(p.Steps, func(s *Step) bool { return s.isSetup })]
	doesWithout := func(s *Step) bool { return !s.isSetup && !s.part.isRunner() && !slices.Contains(s.Needs, setup.Name) }
	if setup.Dir != "." || slices.ContainsFunc(p.Steps, doesWithout) {
		return nil
	}
	return setup
}

func (p *page) sandbox(caches []string, extras Extras) {
	p.line("\n# One policy for the agent, setup and the gates. `taskr allow` adds to it.")
	p.line("[sandbox]")
	if len(caches) > 0 {
		p.line("caches = %s # start warm from your own, which stay unwritten", array(caches))
	}
	if len(extras.Hosts) > 0 {
		p.line("network = %s", array(extras.Hosts))
	}
	for _, r := range extras.Registries {
		name := cmp.Or(strings.TrimPrefix(r.Scope, "@"), r.Kind)
		p.line("\n# taskr adds your token outside the sandbox.")
		p.line("[sandbox.registries.%s]", settings.Quote(name))
		p.line("kind = %s", settings.Quote(r.Kind))
		p.line("url = %s", settings.Quote(r.URL))
		if r.Scope != "" {
			p.line("scope = %s", settings.Quote(r.Scope))
		}
	}
}

func (p *page) step(s, onlySetup *Step) {
	var lines []string
	set := func(key, value string) { lines = append(lines, key+" = "+value) }
	switch {
	case s == onlySetup:
		lines = append(lines, "[setup]")
	case s.isSetup:
		lines = append(lines, "[setups."+s.Name+"]")
	default:
		lines = append(lines, "[gates."+s.Name+"]")
	}
	set("run", settings.Quote(s.Run))
	if s.Fix != "" {
		set("fix", settings.Quote(s.Fix))
	}
	if s.Dir != "." {
		set("dir", settings.Quote(s.Dir))
	}
	needs := slices.DeleteFunc(slices.Clone(s.Needs), func(name string) bool { return onlySetup != nil && name == onlySetup.Name })
	if len(needs) > 0 {
		set("needs", array(needs))
	}
	if len(s.Inputs) > 0 {
		set("inputs", array(s.Inputs))
	}
	if s.Share {
		set("share", "true # run once for all tasks; it must read no other file")
	}
	if s.Expect != "" {
		set("expect", "'"+s.Expect+"'")
	}

	p.line("")
	if s.Missing != "" {
		p.comment(s.Missing + " is not installed.")
		for _, line := range lines {
			p.comment(line)
		}
		return
	}
	if s == onlySetup {
		p.comment("Runs first, and again when its inputs change.")
	}
	p.line("%s", strings.Join(lines, "\n"))
}

func (p *page) gaps(g Gaps) {
	unless := ":"
	if g.Runner != "" {
		unless = ", unless `" + g.Runner + "` does:"
	}
	p.list("No gate runs these test files"+unless, byDirectory(g.Tests))
	p.list("No gate covers these manifests"+unless, byDirectory(g.Manifests))

	var commands []string
	for _, command := range g.commands {
		where := path.Base(command.file)
		if command.dir != "." {
			where += ", in " + command.dir
		}
		commands = append(commands, fmt.Sprintf("%.200s  (%s)", command.text, where))
	}
	p.list("CI also runs these commands, which no gate runs as they are:", commands)
}

func (p *page) list(title string, items []string) {
	const shown = 30
	if len(items) == 0 {
		return
	}
	p.line("")
	p.comment(title)
	for _, item := range items[:min(len(items), shown)] {
		p.comment("  " + item)
	}
	if len(items) > shown {
		p.comment(fmt.Sprintf("  and %d more", len(items)-shown))
	}
}

// byDirectory names directories in place of their files, from the deepest up, until the list is short.
func byDirectory(files []string) []string {
	const short = 12
	lines := files
	for depth := 8; len(lines) > short && depth > 0; depth-- {
		var groups []string
		members := map[string][]string{}
		for _, file := range files {
			elements := strings.Split(path.Dir(file), "/")
			group := path.Join(elements[:min(depth, len(elements))]...)
			if members[group] == nil {
				groups = append(groups, group)
			}
			members[group] = append(members[group], file)
		}
		lines = nil
		for _, group := range groups {
			line := members[group][0]
			if count := len(members[group]); count > 1 {
				line = fmt.Sprintf("%s/ (%d files)", group, count)
			}
			lines = append(lines, line)
		}
	}
	return lines
}

// array returns a TOML array of strings.
func array(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = settings.Quote(value)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
