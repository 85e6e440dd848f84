// Package pattern reads ignore and attribute files as git does.
package pattern

import (
	"slices"
	"strconv"
	"strings"
	"sync"
)

type rule struct {
	glob                       string
	negated, dirOnly, anchored bool
	suffix                     string // set if glob is a star and a literal
	literal                    bool
	attributes                 []string
}

func newRule(text string) rule {
	var r rule
	text, r.negated = strings.CutPrefix(text, "!")
	text, r.dirOnly = strings.CutSuffix(text, "/")
	r.anchored, r.glob = strings.Contains(text, "/"), strings.TrimPrefix(text, "/")
	const special = `*?[\`
	r.literal = !strings.ContainsAny(r.glob, special)
	if rest, ok := strings.CutPrefix(r.glob, "*"); ok && !r.anchored && !strings.ContainsAny(rest, special) {
		r.suffix = rest
	}
	return r
}

func (r *rule) matches(path string, isDir bool) bool {
	if !r.anchored {
		path = path[strings.LastIndexByte(path, '/')+1:]
	}
	switch {
	case r.dirOnly && !isDir:
		return false
	case r.literal:
		return r.glob == path
	case r.suffix != "":
		return strings.HasSuffix(path, r.suffix)
	}
	return glob(r.glob, path)
}

// A layer is one file's rules, over those of the directories above it.
type layer struct {
	dir   string // empty, or ending in a slash
	rules []rule
	below *layer
}

// stack loads the files of one name as they are needed.
type stack struct {
	name   string
	read   func(path string) string
	parse  func(text string) []rule
	bottom *layer
	layers sync.Map // by directory
	roots  sync.Map
}

func (s *stack) over(path string) *layer {
	dir := path[:strings.LastIndexByte(path, '/')+1]
	if known, ok := s.layers.Load(dir); ok {
		l, _ := known.(*layer)
		return l
	}
	l := s.bottom
	if _, root := s.roots.Load(dir); dir != "" && !root {
		l = s.over(dir[:len(dir)-1])
	}
	if rules := s.parse(s.read(dir + s.name)); len(rules) > 0 {
		l = &layer{dir, rules, l}
	}
	s.layers.Store(dir, l)
	return l
}

// Restart makes dir, which ends in a slash, the top of a repository of its own.
func (s *stack) Restart(dir string) { s.roots.Store(dir, true) }

func lines(text string) []string {
	return strings.Split(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff")+"\n", "\r\n", "\n"), "\n")
}

// Ignores holds a tree's ignore rules. It is safe for concurrent use.
type Ignores struct{ stack }

// NewIgnores takes the rules that rank below every .gitignore, and a function
// that returns the text of a file in the tree.
func NewIgnores(base string, read func(path string) string) *Ignores {
	return &Ignores{stack{name: ".gitignore", read: read, parse: parseIgnores, bottom: &layer{rules: parseIgnores(base)}}}
}

func parseIgnores(text string) []rule {
	var rules []rule
	for _, line := range lines(text) {
		trimmed := strings.TrimRight(line, " ")
		if escapes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); escapes%2 == 1 && trimmed != line {
			trimmed += " "
		}
		if trimmed != "" && line[0] != '#' {
			rules = append(rules, newRule(trimmed))
		}
	}
	return rules
}

// Match returns what the last rule for path itself says, and whether there is
// one. What is said of the directories above it is for the caller to ask.
func (i *Ignores) Match(path string, isDir bool) (ignored, found bool) {
	for l := i.over(path); l != nil; l = l.below {
		for n := len(l.rules) - 1; n >= 0; n-- {
			if l.rules[n].matches(path[len(l.dir):], isDir) {
				return !l.rules[n].negated, true
			}
		}
	}
	return false, false
}

// Attributes holds a tree's attribute rules. It is safe for concurrent use.
type Attributes struct {
	stack
	top    []rule
	macros func() map[string][]string
}

// The values of an attribute that is named alone, or after a minus.
const (
	Set   = "\x00set"
	Unset = "\x00unset"
)

// NewAttributes takes the rules that rank below and above every .gitattributes.
func NewAttributes(base, top string, read func(path string) string) *Attributes {
	a := &Attributes{
		stack: stack{name: ".gitattributes", read: read, parse: parseAttributes, bottom: &layer{rules: parseAttributes(base)}},
		top:   parseAttributes(top),
	}
	a.macros = sync.OnceValue(func() map[string][]string {
		macros := map[string][]string{"binary": {"-diff", "-merge", "-text"}}
		for _, r := range slices.Concat(a.bottom.rules, a.over("").rules, a.top) {
			if name, ok := strings.CutPrefix(r.glob, "[attr]"); ok {
				macros[name] = r.attributes
			}
		}
		return macros
	})
	return a
}

func parseAttributes(text string) []rule {
	var rules []rule
	for _, line := range lines(text) {
		line = strings.TrimLeft(line, " \t")
		fields := strings.Fields(line)
		if quoted, err := strconv.QuotedPrefix(line); err == nil && line[0] == '"' {
			name, _ := strconv.Unquote(quoted)
			fields = append([]string{name}, strings.Fields(line[len(quoted):])...)
		}
		if len(fields) > 1 && line[0] != '#' && line[0] != '!' {
			r := newRule(fields[0])
			r.attributes = fields[1:]
			rules = append(rules, r)
		}
	}
	return rules
}

// Of returns a file's attributes. One that is left unspecified is empty.
func (a *Attributes) Of(path string) map[string]string {
	var found map[string]string
	for l := (&layer{rules: a.top, below: a.over(path)}); l != nil; l = l.below {
		for n := len(l.rules) - 1; n >= 0; n-- {
			if r := &l.rules[n]; r.matches(path[len(l.dir):], false) && !strings.HasPrefix(r.glob, "[attr]") {
				if found == nil {
					found = map[string]string{}
				}
				a.fill(found, r.attributes)
			}
		}
	}
	return found
}

func (a *Attributes) fill(found map[string]string, words []string) {
	for _, word := range slices.Backward(words) {
		name, value, assigned := strings.Cut(word, "=")
		switch {
		case word[0] == '-':
			name, value = name[1:], Unset
		case word[0] == '!':
			name, value = name[1:], ""
		case !assigned:
			value = Set
		}
		if _, decided := found[name]; !decided {
			if found[name] = value; value == Set {
				a.fill(found, a.macros()[name])
			}
		}
	}
}
