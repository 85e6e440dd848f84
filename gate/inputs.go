package gate

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Link is a file of the tree through which other files are read.
type Link struct {
	// Target is the text of a symbolic link.
	Target string
	// Submodule is set instead for a submodule, whose own files are not listed.
	Submodule bool
}

// Reads reports whether a path is among the gate's inputs.
func (g Gate) Reads(path string) bool {
	if len(g.Inputs) == 0 {
		return true
	}
	return slices.ContainsFunc(g.Inputs, func(pattern string) bool { return matchesInput(pattern, path) })
}

// LinkedInputs returns the files that the gate's inputs reach only through the
// tree's links, which are given by path. The links on the way are among them.
func (g Gate) LinkedInputs(files []File, links map[string]Link) []File {
	reached, _ := followLinks(g.Inputs, files, links)
	return slices.DeleteFunc(reached, func(file File) bool { return g.Reads(file.Path) })
}

func trimPattern(pattern string) string {
	return strings.TrimSuffix(strings.TrimPrefix(pattern, "./"), "/")
}

// matchesInput reports whether a pattern of Inputs matches a path. The name of
// a directory matches everything below it.
func matchesInput(pattern, path string) bool {
	pattern = trimPattern(pattern)
	// The commonest form, such as "**/*.go", is much faster to match as a suffix.
	suffix, anyDirectory := strings.CutPrefix(pattern, "**/*")
	if anyDirectory && !strings.ContainsAny(suffix, `*?[{\/`) {
		return strings.HasSuffix(path, suffix)
	}
	return strings.HasPrefix(path, pattern+"/") || doublestar.MatchUnvalidated(pattern, path)
}

// mayMatchBelow reports whether a pattern could match some path below dir. In doubt it could.
func mayMatchBelow(pattern, dir string) bool {
	elements := strings.Split(trimPattern(pattern), "/")
	names := strings.Split(dir, "/")
	for i, name := range names {
		if i == len(elements) {
			return false
		}
		element := elements[i]
		bracesHoldASlash := strings.Count(element, "{") != strings.Count(element, "}")
		if element == "**" || bracesHoldASlash {
			return true
		}
		if !doublestar.MatchUnvalidated(element, name) {
			return false
		}
	}
	return len(elements) > len(names)
}

// inputDigests identify the files that a gate reads.
type inputDigests struct {
	// Matched is for the files whose own paths match.
	Matched string `json:"matched"`
	// Linked is for those behind links. It is empty if there are none.
	Linked string `json:"linked,omitempty"`
}

// digestInputs keeps the answers for the latest tree in the state, so that an unchanged tree is not listed.
func (c *check) digestInputs(g Gate) (inputDigests, error) {
	tree := c.request.Tree
	if len(g.Inputs) == 0 {
		return inputDigests{Matched: tree}, nil
	}
	if known, found := c.state.knownInputs(tree, g.Inputs); found {
		return known, nil
	}
	files, err := c.files()
	if err != nil {
		return inputDigests{}, fmt.Errorf("list the inputs of %s: %w", g.Name, err)
	}
	links, err := c.links()
	if err != nil {
		return inputDigests{}, fmt.Errorf("follow the inputs of %s: %w", g.Name, err)
	}
	if unmatched := unmatchedPatterns(g.Inputs, files, links); len(unmatched) > 0 {
		// The change may have renamed the files, so every file counts in their place.
		return inputDigests{Matched: tree}, c.requireMatchElsewhere(g, unmatched)
	}

	// Attribute files always count, since they decide how the others are checked out.
	matches := func(file File) bool { return g.Reads(file.Path) || strings.HasSuffix(file.Path, ".gitattributes") }
	digests := inputDigests{Matched: digestFiles(files, matches)}
	if linked := g.LinkedInputs(files, links); len(linked) > 0 {
		digests.Linked = digestFiles(linked, func(File) bool { return true })
	}
	c.state.noteInputs(tree, g.Inputs, digests)
	return digests, nil
}

func digestFiles(files []File, counts func(File) bool) string {
	hash := sha256.New()
	for _, file := range files {
		if counts(file) {
			hash.Write([]byte(file.Path + "\x00" + file.ID + "\x00"))
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func unmatchedPatterns(patterns []string, files []File, links map[string]Link) []string {
	return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
		if slices.ContainsFunc(files, func(file File) bool { return matchesInput(pattern, file.Path) }) {
			return true
		}
		_, matched := followLinks([]string{pattern}, files, links)
		return matched
	})
}

// requireMatchElsewhere refuses a pattern that matches nothing in the related trees either.
// With such a slip a pass would go on counting while the files that were meant change.
func (c *check) requireMatchElsewhere(g Gate, unmatched []string) error {
	for _, related := range c.request.Lineage.Related {
		files, links, err := related()
		if err != nil {
			return fmt.Errorf("look for the inputs of %s: %w", g.Name, err)
		}
		unmatched = unmatchedPatterns(unmatched, files, links)
		if len(unmatched) == 0 {
			return nil
		}
	}
	return g.unmatchedError(unmatched[0])
}

// CheckInputs refuses a pattern of Inputs that matches none of a tree's files.
func (g Gate) CheckInputs(files []File, links map[string]Link) error {
	if unmatched := unmatchedPatterns(g.Inputs, files, links); len(unmatched) > 0 {
		return g.unmatchedError(unmatched[0])
	}
	return nil
}

func (g Gate) unmatchedError(pattern string) error {
	problem := fmt.Sprintf("the inputs pattern %q matches no file", pattern)
	remedy := `correct or remove it; patterns start at the repository's root, and "**/" matches any directory`
	return g.fault("inputs", problem, remedy)
}

const (
	// maxLinkDepth is how many links the kernel follows in one path.
	maxLinkDepth = 40
	// maxLinkSteps bounds a walk, since links to directories can give a file any number of names.
	maxLinkSteps = 1 << 20
)

// A linkWalk finds the files that patterns match under the names that links give them.
type linkWalk struct {
	patterns []string
	// files are sorted by path.
	files []File
	links map[string]Link

	reached map[string]bool
	matched bool
	// whole holds the paths at and below which everything is reached already.
	whole map[string]bool
	// following holds the links that led to the present place, by which a cycle shows.
	following []string
	steps     int
}

// followLinks returns the files on which the patterns depend by way of a link,
// and whether any name that a link gives matches.
func followLinks(patterns []string, files []File, links map[string]Link) (reached []File, matched bool) {
	if len(links) == 0 {
		return nil, false
	}
	sorted := slices.Clone(files)
	slices.SortFunc(sorted, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	w := linkWalk{patterns: patterns, files: sorted, links: links, reached: map[string]bool{}, whole: map[string]bool{}}
	for _, link := range slices.Sorted(maps.Keys(links)) {
		w.visit(link, link)
	}
	if w.steps > maxLinkSteps {
		return sorted, true
	}
	return slices.DeleteFunc(sorted, func(file File) bool { return !w.reached[file.Path] }), w.matched
}

// visit looks at a file under one of its names. It reports whether the patterns depend on it.
func (w *linkWalk) visit(file, name string) bool {
	w.steps++
	if slices.ContainsFunc(w.patterns, func(pattern string) bool { return matchesInput(pattern, name) }) {
		w.matched = true
		w.reachWhole(file)
		return true
	}
	link, isLink := w.links[file]
	if !isLink || w.steps > maxLinkSteps || slices.Contains(w.following, file) {
		return false
	}
	if !slices.ContainsFunc(w.patterns, func(pattern string) bool { return mayMatchBelow(pattern, name) }) {
		return false
	}
	target, via := w.resolve(file)
	intoSubmodule := link.Submodule || w.links[target].Submodule
	if !intoSubmodule && !w.visitBelow(file, target, name) {
		return false
	}
	w.matched = true
	for _, step := range via {
		w.reached[step] = true
	}
	if intoSubmodule {
		w.reached[target] = true
	}
	return true
}

// visitBelow visits the files of the directory to which a link leads, as if they lay below name.
func (w *linkWalk) visitBelow(link, dir, name string) (found bool) {
	w.following = append(w.following, link)
	for _, file := range w.below(dir) {
		if w.visit(file.Path, path.Join(name, strings.TrimPrefix(file.Path, dir+"/"))) {
			found = true
		}
	}
	w.following = w.following[:len(w.following)-1]
	return found
}

// reachWhole takes in a file or a directory, and whatever its links lead to.
func (w *linkWalk) reachWhole(place string) {
	if w.whole[place] {
		return
	}
	w.whole[place] = true
	w.reached[place] = true
	for _, file := range w.below(place) {
		w.reachWhole(file.Path)
	}
	if _, isLink := w.links[place]; isLink {
		target, via := w.resolve(place)
		for _, step := range via {
			w.reached[step] = true
		}
		w.reachWhole(target)
	}
}

// nowhere is the target of a link that loops or leaves the tree. No file has this path.
const nowhere = "/"

// resolve follows a path as the kernel would, and also returns the links on the
// way. It stops at a submodule. The top of the tree is ".".
func (w *linkWalk) resolve(file string) (target string, via []string) {
	target = "."
	rest := strings.Split(file, "/")
	for len(rest) > 0 {
		next := path.Join(target, rest[0])
		rest = rest[1:]
		link, isLink := w.links[next]
		switch {
		case next == "..":
			return nowhere, via
		case !isLink:
			target = next
		case link.Submodule:
			return next, via
		case path.IsAbs(link.Target) || len(via) == maxLinkDepth:
			return nowhere, append(via, next)
		default:
			via = append(via, next)
			rest = append(strings.Split(link.Target, "/"), rest...)
		}
	}
	return target, via
}

// below returns the files at any depth in a directory.
func (w *linkWalk) below(dir string) []File {
	if dir == "." {
		return w.files
	}
	byPath := func(file File, path string) int { return strings.Compare(file.Path, path) }
	first, _ := slices.BinarySearchFunc(w.files, dir+"/", byPath)
	end, _ := slices.BinarySearchFunc(w.files, dir+"0", byPath) // '0' follows '/'
	return w.files[first:end]
}
