package gate

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// WithArgs returns the definition with arguments for its command. A script gets
// them as "$@", which is added to its end unless it uses them itself. No argument
// is ever read as shell syntax.
func (g Gate) WithArgs(args []string) (Gate, error) {
	if len(args) == 0 {
		return g, nil
	}
	if !isShellCall(g.Run) {
		g.Run = slices.Concat(g.Run, args)
		return g, nil
	}
	shell, flags, script := g.Run[0], g.Run[1], g.Run[2]
	lines := scriptLines(script)
	if !usesArguments(lines) {
		script = strings.TrimSpace(script)
		if !endsWithSimpleCommand(script, lines) {
			return Gate{}, g.fault("run", "arguments cannot follow the end of its command", `write "$@" where they belong`)
		}
		script += ` "$@"`
	}
	g.Run = slices.Concat([]string{shell, flags, script, shell}, args) // the word after a script is its $0
	return g, nil
}

// isShellCall reports whether a command is one such as sh -c SCRIPT or bash -ec SCRIPT.
func isShellCall(command []string) bool {
	if len(command) != 3 {
		return false
	}
	isShell := slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, path.Base(command[0]))
	return isShell && regexp.MustCompile(`^-[a-z]*c[a-z]*$`).MatchString(command[1])
}

// usesArguments reports whether a script expands $@, $* or a numbered argument of its own.
func usesArguments(lines []string) bool {
	escaped := regexp.MustCompile(`(?s)\\.`)
	quoted := regexp.MustCompile(`'[^']*'|"[^"]*"`)
	argument := regexp.MustCompile(`\$\{?[@*1-9]`)
	// Of quoted text, all that matters is whether it expands one.
	reduce := func(text string) string {
		if strings.HasPrefix(text, `"`) && argument.MatchString(text) {
			return "$1"
		}
		return "_"
	}
	var reduced []string
	for _, line := range lines {
		reduced = append(reduced, quoted.ReplaceAllStringFunc(escaped.ReplaceAllString(line, "_"), reduce))
	}
	return argument.MatchString(withoutFunctions(strings.Join(reduced, "\n")))
}

// withoutFunctions cuts the functions, which have arguments of their own, out of a script that has no quotes.
func withoutFunctions(script string) string {
	head := regexp.MustCompile(`(\bfunction\s+[\w:.-]+(\s*\(\s*\))?|\w\s*\(\s*\))\s*[{(]`)
	for {
		place := head.FindStringIndex(script)
		if place == nil {
			return script
		}
		script = script[:place[0]] + " " + afterBrackets(script[place[1]-1:])
	}
}

// afterBrackets returns what follows the bracket that matches the one with which text begins.
func afterBrackets(text string) string {
	opening, closing := '{', '}'
	if text[0] == '(' {
		opening, closing = '(', ')'
	}
	depth := 0
	for i, r := range text {
		switch r {
		case opening:
			depth++
		case closing:
			depth--
		}
		if depth == 0 {
			return text[i+1:]
		}
	}
	return ""
}

// endsWithSimpleCommand reports whether words at the end of a script would be arguments. After a comment
// they would be lost, after ";" they would be run, and after "done" they would be a syntax error.
func endsWithSimpleCommand(script string, lines []string) bool {
	if len(lines) == 0 {
		return false
	}
	last := lines[len(lines)-1]
	lastAsTyped := strings.TrimSpace(script[strings.LastIndexByte(script, '\n')+1:])
	if !strings.HasSuffix(last, lastAsTyped) {
		return false
	}
	withoutSubstitutions := regexp.MustCompile(`\$\([^()]*\)`).ReplaceAllString(last, "_")
	closed := regexp.MustCompile(`[^\\][;&|)]$|(^|[;&])\s*(fi|done|esac|\})$|<<`)
	return !closed.MatchString(withoutSubstitutions)
}
