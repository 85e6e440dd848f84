package pattern

import (
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The values of an attribute that is named alone, and of one named after a minus.
const (
	Set   = "\x00set"
	Unset = "\x00unset"
)

// macroPrefix begins a line that gives a name to a list of attributes.
const macroPrefix = "[attr]"

// Attributes holds a tree's attribute rules. It is safe for concurrent use.
type Attributes struct {
	files     ruleFiles
	strongest []rule
	// macros returns the attributes that each macro stands for.
	macros func() map[string][]string
}

// NewAttributes combines the .gitattributes files that read returns with the rules
// in weakest, which they all override, and those in strongest, which override them.
func NewAttributes(weakest, strongest string, read ReadFunc) *Attributes {
	a := &Attributes{
		files: ruleFiles{
			name:    ".gitattributes",
			read:    read,
			parse:   parseAttributes,
			weakest: &ruleFile{rules: parseAttributes(weakest)},
		},
		strongest: parseAttributes(strongest),
	}
	a.macros = sync.OnceValue(a.readMacros)
	return a
}

// readMacros looks at no file in a subdirectory, since git allows no macros there.
func (a *Attributes) readMacros() map[string][]string {
	macros := map[string][]string{"binary": {"-diff", "-merge", "-text"}}
	topFile := a.files.applyingTo("")
	for _, r := range slices.Concat(a.files.weakest.rules, topFile.rules, a.strongest) {
		if name, isMacro := strings.CutPrefix(r.glob, macroPrefix); isMacro {
			macros[name] = r.attributes
		}
	}
	return macros
}

func parseAttributes(text string) []rule {
	var rules []rule
	for _, line := range splitLines(text) {
		line = strings.TrimLeft(line, " \t")
		// Git skips negated patterns here.
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		if words := splitWords(line); len(words) > 1 {
			r := newRule(words[0])
			r.attributes = words[1:]
			rules = append(rules, r)
		}
	}
	return rules
}

// splitWords splits a line at white space. The first word may be in double quotes.
func splitWords(line string) []string {
	if !strings.HasPrefix(line, `"`) {
		return strings.Fields(line)
	}
	quoted, err := strconv.QuotedPrefix(line)
	if err != nil {
		return strings.Fields(line)
	}
	first, err := strconv.Unquote(quoted)
	if err != nil {
		return strings.Fields(line)
	}
	return append([]string{first}, strings.Fields(line[len(quoted):])...)
}

// MarkSubmodule keeps the files above a submodule from applying inside it. Call
// it before asking about any path there.
func (a *Attributes) MarkSubmodule(prefix string) {
	a.files.markSubmodule(prefix)
}

// Of returns a file's attributes. The value of one that is unspecified is empty.
func (a *Attributes) Of(path string) map[string]string {
	var values map[string]string // Most files have none, and then no map is made.
	strongest := &ruleFile{rules: a.strongest, weaker: a.files.applyingTo(path)}
	for file := strongest; file != nil; file = file.weaker {
		relative := path[len(file.prefix):]
		// Within a file, the last rule wins.
		for n := len(file.rules) - 1; n >= 0; n-- {
			r := &file.rules[n]
			if !r.matches(relative, File) || strings.HasPrefix(r.glob, macroPrefix) {
				continue
			}
			if values == nil {
				values = map[string]string{}
			}
			a.addUndecided(values, r.attributes)
		}
	}
	return values
}

// addUndecided adds the attributes in words that no stronger rule has decided.
func (a *Attributes) addUndecided(values map[string]string, words []string) {
	for _, word := range slices.Backward(words) {
		name, value := parseAttribute(word)
		if _, decided := values[name]; decided {
			continue
		}
		values[name] = value
		if value == Set {
			a.addUndecided(values, a.macros()[name])
		}
	}
}

// parseAttribute reads "name", "-name", "!name" or "name=value".
func parseAttribute(word string) (name, value string) {
	name, value, hasValue := strings.Cut(word, "=")
	switch {
	case word[0] == '-':
		return name[1:], Unset
	case word[0] == '!':
		return name[1:], ""
	case !hasValue:
		return name, Set
	}
	return name, value
}
