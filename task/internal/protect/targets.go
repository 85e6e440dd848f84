package protect

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Targets returns patterns for the files of the checkout at root that are
// protected because a link leads to them. If .git/hooks/pre-commit is a link to
// scripts/check, then a change to that script runs on the host too.
//
// The links that count are the hooks directory, the built-in names at the root,
// and the entries directly below either.
func Targets(root, hooks string) (patterns []string) {
	if root == "" {
		return nil
	}
	for _, file := range possibleLinks(root, hooks) {
		target, isLink := linkTarget(file)
		if !isLink {
			continue
		}
		if relative, isInside := strings.CutPrefix(target, root+"/"); isInside {
			patterns = append(patterns, patternEscaper.Replace(relative))
		}
	}
	return patterns
}

// patternEscaper turns a path into a doublestar pattern that matches only that path.
var patternEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// possibleLinks returns the paths whose targets Targets protects.
func possibleLinks(root, hooks string) []string {
	files := withLinksBelow(hooks)
	for _, name := range builtInNames {
		matches, _ := fs.Glob(os.DirFS(root), name) // fails only for a malformed pattern
		for _, match := range matches {
			files = append(files, withLinksBelow(filepath.Join(root, match))...)
		}
	}
	return files
}

// withLinksBelow returns a path and, if it is a directory, the links directly in it.
func withLinksBelow(path string) []string {
	files := []string{path}
	entries, _ := os.ReadDir(path) // what is no readable directory has none
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files
}

// linkTarget returns where a path leads, if that is elsewhere. A dangling
// link counts too, because a task could supply what it leads to.
func linkTarget(file string) (target string, isLink bool) {
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		return resolved, resolved != file
	}
	target, err := os.Readlink(file)
	if err != nil {
		return "", false
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(file), target)
	}
	return target, target != file
}
