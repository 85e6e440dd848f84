// Package pattern reads ignore and attribute files as git does.
//
// Paths are relative to the top of the tree. A prefix is the part of a path
// before its last name: it is empty, or ends in a slash.
package pattern

import (
	"strings"
	"sync"
)

// Kind says what a path is, since a rule that ends in a slash matches only directories.
type Kind int

// The kinds. A link counts as a file.
const (
	File Kind = iota
	Directory
)

// ReadFunc returns the text of a file in the tree, or "" if there is none.
type ReadFunc func(path string) string

// globBytes have a special meaning in a pattern.
const globBytes = `*?[\`

// A rule is one line of a .gitignore or a .gitattributes.
type rule struct {
	glob string
	// negated is set by a leading "!", and dirOnly by a trailing slash.
	negated, dirOnly bool
	// anchored means that glob is matched against the whole path below the rule's
	// file. Otherwise it is matched against the last name.
	anchored bool
	// Most globs are a plain name or a star and a plain suffix, and are matched faster as such.
	literal bool
	suffix  string
	// attributes are the words after the pattern in a .gitattributes.
	attributes []string
}

func newRule(text string) rule {
	var r rule
	text, r.negated = strings.CutPrefix(text, "!")
	text, r.dirOnly = strings.CutSuffix(text, "/")
	r.anchored = strings.Contains(text, "/")
	r.glob = strings.TrimPrefix(text, "/")
	r.literal = !strings.ContainsAny(r.glob, globBytes)
	suffix, beginsWithStar := strings.CutPrefix(r.glob, "*")
	if beginsWithStar && !r.anchored && !strings.ContainsAny(suffix, globBytes) {
		r.suffix = suffix
	}
	return r
}

// matches takes a path that is relative to the rule's file.
func (r *rule) matches(path string, kind Kind) bool {
	if !r.anchored {
		path = path[len(prefixOf(path)):]
	}
	switch {
	case r.dirOnly && kind != Directory:
		return false
	case r.literal:
		return r.glob == path
	case r.suffix != "":
		return strings.HasSuffix(path, r.suffix)
	}
	return glob(r.glob, path)
}

func prefixOf(path string) string {
	return path[:strings.LastIndexByte(path, '/')+1]
}

// splitLines drops a byte-order mark, and takes both LF and CRLF.
func splitLines(text string) []string {
	text = strings.TrimPrefix(text, "\ufeff")
	// With a final LF, a last line that ends in a bare CR loses it too.
	text = strings.ReplaceAll(text+"\n", "\r\n", "\n")
	return strings.Split(text, "\n")
}

// A ruleFile is the rules of one file, linked to those that it overrides.
type ruleFile struct {
	// prefix is that of the directory in which the file lies.
	prefix string
	rules  []rule
	// weaker is the nearest file in a directory above, or the rules from outside the tree.
	weaker *ruleFile
}

// ruleFiles loads a tree's files of one name, each when it is first needed.
type ruleFiles struct {
	name  string
	read  ReadFunc
	parse func(text string) []rule
	// weakest holds the rules from outside the tree that every file overrides.
	weakest *ruleFile
	// nearest maps a prefix to the strongest *ruleFile that applies there.
	nearest sync.Map
	// submodules has the prefixes of submodules as its keys.
	submodules sync.Map
}

// applyingTo returns the strongest of the files whose rules apply to path.
func (f *ruleFiles) applyingTo(path string) *ruleFile {
	prefix := prefixOf(path)
	cached, _ := f.nearest.Load(prefix)
	if file, found := cached.(*ruleFile); found {
		return file
	}
	file := f.weakest
	_, isSubmodule := f.submodules.Load(prefix)
	if prefix != "" && !isSubmodule {
		file = f.applyingTo(strings.TrimSuffix(prefix, "/"))
	}
	if rules := f.parse(f.read(prefix + f.name)); len(rules) > 0 {
		file = &ruleFile{prefix: prefix, rules: rules, weaker: file}
	}
	f.nearest.Store(prefix, file)
	return file
}

func (f *ruleFiles) markSubmodule(prefix string) {
	f.submodules.Store(prefix, true)
}
