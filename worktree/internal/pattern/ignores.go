package pattern

import "strings"

// Ignores holds a tree's ignore rules. It is safe for concurrent use.
type Ignores struct {
	files ruleFiles
}

// NewIgnores combines the .gitignore files that read returns with the rules in
// weakest, which they all override.
func NewIgnores(weakest string, read ReadFunc) *Ignores {
	return &Ignores{files: ruleFiles{
		name:    ".gitignore",
		read:    read,
		parse:   parseIgnores,
		weakest: &ruleFile{rules: parseIgnores(weakest)},
	}}
}

func parseIgnores(text string) []rule {
	var rules []rule
	for _, line := range splitLines(text) {
		line = trimTrailingSpaces(line)
		if line != "" && line[0] != '#' {
			rules = append(rules, newRule(line))
		}
	}
	return rules
}

// trimTrailingSpaces keeps a space that a backslash escapes.
func trimTrailingSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if trimmed != line && backslashes%2 == 1 {
		return trimmed + " "
	}
	return trimmed
}

// MarkSubmodule keeps the files above a submodule from applying inside it. Call
// it before asking about any path there.
func (i *Ignores) MarkSubmodule(prefix string) {
	i.files.markSubmodule(prefix)
}

// Match returns what the strongest rule for path itself says, and whether there
// is one. It does not look at the directories above path.
func (i *Ignores) Match(path string, kind Kind) (ignored, found bool) {
	for file := i.files.applyingTo(path); file != nil; file = file.weaker {
		relative := path[len(file.prefix):]
		// Within a file, the last rule wins.
		for n := len(file.rules) - 1; n >= 0; n-- {
			if r := &file.rules[n]; r.matches(relative, kind) {
				return !r.negated, true
			}
		}
	}
	return false, false
}

// Excludes reports whether path, or any directory above it, is ignored.
func (i *Ignores) Excludes(path string, kind Kind) bool {
	if ignored, _ := i.Match(path, kind); ignored {
		return true
	}
	prefix := prefixOf(path)
	if prefix == "" {
		return false
	}
	return i.Excludes(strings.TrimSuffix(prefix, "/"), Directory)
}
