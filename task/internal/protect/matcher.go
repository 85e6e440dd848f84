package protect

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A rest is what remains of a pattern once the first names of a path have matched.
// Matching one name at a time lets a pattern go on wherever a link leads.
type rest struct {
	// matchesName tests the next name. If it is nil, as for "**", any number of names match.
	matchesName func(string) bool
	// next is nil at the pattern's end: the path matches.
	next *rest
}

// A matcher knows which paths are protected by name. Paths are relative, with "." for the root.
type matcher struct {
	// end matches a path itself, and allBelow also all that is below it.
	end, allBelow *rest
	// everywhere holds the rests that apply in every directory, those of patterns that begin with "**".
	everywhere []*rest
	// added holds the rests that begin at a path, and additions counts them.
	added     map[string][]*rest
	additions int
	// known holds the rests that apply at each path that was asked about since the last addition.
	known map[string][]*rest
}

func newMatcher(patterns []string) *matcher {
	m := &matcher{end: &rest{}, added: map[string][]*rest{}, known: map[string][]*rest{}}
	m.allBelow = &rest{next: m.end}
	starts := m.builtIn()
	for _, pattern := range patterns {
		pattern = strings.Trim(strings.TrimPrefix(pattern, "./"), "/")
		for _, alternative := range expandBraces(pattern) {
			starts = append(starts, compile(alternative, m.allBelow))
		}
	}
	for _, start := range starts {
		if start.matchesName == nil {
			m.everywhere = include(m.everywhere, start)
		}
	}
	m.add(".", starts)
	return m
}

// compile returns the rest for a whole pattern without braces, followed by next.
func compile(pattern string, next *rest) *rest {
	for _, glob := range slices.Backward(strings.Split(pattern, "/")) {
		next = &rest{next: next}
		if glob != "**" {
			next.matchesName = func(name string) bool { return doublestar.MatchUnvalidated(glob, name) }
		}
	}
	return next
}

// builtIn returns the rests for builtInNames. To keep them few, those that go on alike share one.
func (m *matcher) builtIn() []*rest {
	var starts []*rest
	var plain, starred []string
	inAnyDir := func(next *rest, matches func(lowered string) bool) {
		starts = append(starts, &rest{next: ignoringCase(matches, next)})
	}
	for _, name := range builtInNames {
		dir, base, isNested := strings.Cut(name, "/")
		switch {
		case isNested:
			inDir := ignoringCase(func(name string) bool { return name == base }, m.allBelow)
			inAnyDir(inDir, func(name string) bool { return name == dir })
		case strings.Contains(name, "*"):
			starred = append(starred, name)
		default:
			plain = append(plain, name)
		}
	}
	inAnyDir(m.allBelow, func(name string) bool { return slices.Contains(plain, name) })
	inAnyDir(m.end, func(name string) bool {
		return slices.ContainsFunc(starred, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
	})
	return starts
}

func ignoringCase(matches func(lowered string) bool, next *rest) *rest {
	return &rest{matchesName: func(name string) bool { return matches(strings.ToLower(name)) }, next: next}
}

// include adds a rest to a set. Since "**" may match no name, what follows it is added too.
func include(set []*rest, r *rest) []*rest {
	for r != nil && !slices.Contains(set, r) {
		set = append(set, r)
		if r.matchesName != nil {
			break
		}
		r = r.next
	}
	return set
}

// at returns the rests that apply once a path has been matched.
func (m *matcher) at(name string) []*rest {
	if rests, found := m.known[name]; found {
		return rests
	}
	rests := slices.Clone(m.added[name])
	if name != "." {
		for _, r := range m.at(path.Dir(name)) {
			switch {
			case r == m.end:
			case r.matchesName == nil:
				rests = include(rests, r)
			case r.matchesName(path.Base(name)):
				rests = include(rests, r.next)
			}
		}
	}
	m.known[name] = rests
	return rests
}

func (m *matcher) matches(name string) bool { return slices.Contains(m.at(name), m.end) }

// pendingAt returns the rests that apply at a path and not everywhere.
func (m *matcher) pendingAt(name string) []*rest {
	return slices.DeleteFunc(slices.Clone(m.at(name)), func(r *rest) bool { return slices.Contains(m.everywhere, r) })
}

// add makes rests apply at a path.
func (m *matcher) add(name string, rests []*rest) {
	for _, r := range rests {
		if !slices.Contains(m.at(name), r) {
			m.added[name] = include(m.added[name], r)
			m.additions++
			m.known = map[string][]*rest{}
		}
	}
}

// addBelow protects a path and all that is below it.
func (m *matcher) addBelow(name string) { m.add(name, []*rest{m.allBelow}) }

// expandBraces returns the patterns that one with alternatives, such as "{a,b/c}/d", stands for.
func expandBraces(pattern string) []string {
	var cuts []int // the first outermost group's opening brace, its commas and its closing brace
	depth := 0
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '[':
			i += max(strings.IndexByte(pattern[i:], ']'), 0)
		case c == '{':
			depth++
			if depth == 1 {
				cuts = append(cuts, i)
			}
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			return expandGroup(pattern, append(cuts, i))
		}
	}
	return []string{pattern}
}

func expandGroup(pattern string, cuts []int) []string {
	head := pattern[:cuts[0]]
	tail := pattern[cuts[len(cuts)-1]+1:]
	var patterns []string
	for i := 1; i < len(cuts); i++ {
		alternative := pattern[cuts[i-1]+1 : cuts[i]]
		patterns = append(patterns, expandBraces(head+alternative+tail)...)
	}
	return patterns
}
