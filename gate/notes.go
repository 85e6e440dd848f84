package gate

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	stagedNote    = "its command looks at staged changes, but nothing is staged unless the gate has staged = true"
	multilineNote = `only the last line of its command decides whether it passes; begin the command with "set -e"`
)

// notes warns of the ways in which a gate's command would pass without checking what it seems to.
func (g Gate) notes() []string {
	commands := [][]string{g.Run}
	script, isScript := g.script()
	var lines []string
	if isScript {
		lines = scriptLines(script)
		commands = simpleCommands(lines)
	}
	var notes []string
	if !g.Staged && g.Role != AsSetup && slices.ContainsFunc(commands, asksForStaged) {
		notes = append(notes, stagedNote)
	}
	if len(lines) > 1 && !slices.ContainsFunc(commands, setsErrexit) {
		notes = append(notes, multilineNote)
	}
	return notes
}

// script returns the text that the gate gives to sh -c.
func (g Gate) script() (text string, isScript bool) {
	if len(g.Run) != 3 || g.Run[0] != "sh" || g.Run[1] != "-c" {
		return "", false
	}
	return g.Run[2], true
}

// scriptToken matches the next piece of a shell script that may hide a newline, or else one character.
var scriptToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|<<-?[ \t]*['"\\]?(\w+)['"]?|.)`)
})

// scriptLines splits a script into the lines whose status the shell would drop, and
// the last. Comments, here-documents, quotes and continued lines do not make one.
// It is no parser: a wrong guess costs only a note.
func scriptLines(script string) []string {
	var lines, documentEnds []string
	line := ""
	for rest := script + "\n"; rest != ""; {
		match := scriptToken().FindStringSubmatch(rest)
		token := match[0]
		rest = rest[len(token):]
		switch {
		case token == "#" && (line == "" || strings.ContainsAny(line[len(line)-1:], " \t;")):
			rest = rest[strings.IndexByte(rest, '\n'):]
		case token == "\\\n":
			line += " "
		case token == "\n":
			rest = skipDocuments(rest, documentEnds)
			documentEnds = nil
			line = strings.TrimSpace(line)
			continues := strings.HasSuffix(line, "&&") || strings.HasSuffix(line, "|")
			if line != "" && !continues {
				lines = append(lines, line)
				line = ""
			}
		default:
			line += token
			if match[1] != "" {
				documentEnds = append(documentEnds, match[1])
			}
		}
	}
	if line != "" {
		lines = append(lines, line)
	}
	return lines
}

// skipDocuments returns what follows the here-documents that end with the given words.
func skipDocuments(text string, ends []string) string {
	for len(ends) > 0 && text != "" {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		if strings.TrimSpace(line) == ends[0] {
			ends = ends[1:]
		}
	}
	return text
}

// simpleCommands returns the words of each command in a script's lines.
func simpleCommands(lines []string) [][]string {
	endsCommand := func(r rune) bool { return strings.ContainsRune(";&|()`\n", r) }
	endsWord := func(r rune) bool { return strings.ContainsRune(" \t'\"", r) }
	var commands [][]string
	for command := range strings.FieldsFuncSeq(strings.Join(lines, "\n"), endsCommand) {
		commands = append(commands, strings.FieldsFunc(command, endsWord))
	}
	return commands
}

func setsErrexit(words []string) bool {
	if len(words) == 0 || words[0] != "set" {
		return false
	}
	for i, word := range words[1:] {
		isOptions := strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--")
		if isOptions && strings.Contains(word, "e") {
			return true
		}
		if word == "errexit" && strings.HasPrefix(words[i], "-") {
			return true
		}
	}
	return false
}

// asksForStaged reports whether a command plainly compares git's index with HEAD.
func asksForStaged(words []string) bool {
	has := func(names ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool {
			name, _, _ := strings.Cut(path.Base(word), "@") // as in npx lint-staged@15
			name, _, _ = strings.Cut(name, "=")
			return slices.Contains(names, name)
		})
	}
	switch {
	case has("$TASKR_BASE", "${TASKR_BASE}"):
		return false
	case has("lint-staged", "nano-staged", "git-format-staged"):
		return !has("--diff")
	case has("pre-commit", "prek", "lefthook") && has("run"):
		return has("pre-commit", "prek") && !has("--all-files", "-a", "--files", "--from-ref")
	case has("git") && has("--cached"):
		return has("diff", "diff-index")
	}
	return has("--staged")
}
