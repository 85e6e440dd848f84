package attempt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
)

// briefing follows a preset's input. It says which gates judge the work, and what the sandbox denies.
func (l *loop) briefing(layout confine.Layout) (string, error) {
	due, err := l.config.GatesFor(gate.OnTask)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	text.WriteString("\n\n---\nFrom taskr, which runs you:\n\n")
	if len(due) > 0 && !l.work.NoGates {
		text.WriteString("When you finish, these gates check your files, and the work lands only if they pass:\n")
		for _, name := range due {
			g, _ := l.config.Gates().Find(name) // it is among them
			fmt.Fprintf(&text, "- %s: %s\n", name, summarise(g))
		}
		text.WriteString("Run `taskr gate`, or `taskr gate NAME`, for their verdict on the files as they are.\n\n")
	}

	text.WriteString("Commit your work with git, with messages in the style of this repository's `git log`.\n\n")

	writable := slices.Concat([]string{"the working directory", "$HOME", "$TMPDIR"}, l.granted("write"))
	fmt.Fprintf(&text, "You are in a sandbox. It denies writing anywhere but in %s, and reading the user's other files. ", strings.Join(writable, ", "))
	if hosts := l.reachable(layout); len(hosts) > 0 {
		fmt.Fprintf(&text, "It denies the network, except for %s. ", strings.Join(hosts, ", "))
	} else {
		text.WriteString("It denies the network. ")
	}
	text.WriteString("Only the user can allow more: if you need something that is denied, say so and do not work around it.\n")
	return text.String(), nil
}

// summarise returns a gate's description, or else the start of its command, as one line.
func summarise(g gate.Gate) string {
	const maxCharacters = 200

	words := g.Run
	if isScript := len(words) == 3 && words[1] == "-c"; isScript {
		words = words[2:]
	}
	line := strings.ReplaceAll(strings.TrimSpace(cmp.Or(g.Description, strings.Join(words, " "))), "\n", "; ")
	if start := fmt.Sprintf("%.*s", maxCharacters, line); start != line {
		line = start + "…"
	}
	if g.Dir != "" {
		line += " (in " + g.Dir + ")"
	}
	return line
}

// granted lists the policy's grants of one kind.
func (l *loop) granted(kind string) []string {
	var values []string
	for _, grant := range l.config.Policy().Grants() {
		if grant.Kind == kind {
			values = append(values, grant.Value)
		}
	}
	return values
}

// reachable lists the hosts that the agent's commands can use.
func (l *loop) reachable(layout confine.Layout) []string {
	hosts := slices.Concat(l.granted("network"), layout.Network)
	for _, endpoint := range layout.Endpoints {
		if endpoint.Registry {
			hosts = append(hosts, "packages from "+endpoint.Upstream.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
