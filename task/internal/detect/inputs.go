package detect

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// An inputFinder works out which files each part depends on.
type inputFinder struct {
	survey *survey
	// upward matches a relative path that goes up, which is how every ecosystem's manifests name a local dependency.
	upward *regexp.Regexp
	// reached has the directories outside each directory that its files name.
	reached map[dir][]dir
}

func newInputFinder(s *survey) *inputFinder {
	return &inputFinder{survey: s, upward: regexp.MustCompile(`(?:^|[^.\w])(\.\.(?:/[\w.@+-]*)*)`), reached: map[dir][]dir{}}
}

// inputs returns the patterns for a part's gates, or nil if they depend on the whole tree. They are its
// directory, those of all that it uses, the files directly above them, where shared settings
// lie, and the directories beside it that are no part: no manifest says who reads those.
func (f *inputFinder) inputs(p *part) []string {
	const maxDirs = 24 // a longer list saves little, and nobody would keep it up
	dirs := []dir{p.dir}
	for i := 0; i < len(dirs); i++ {
		if dirs[i].isRoot() || len(dirs) > maxDirs {
			return nil
		}
		used := f.reachedFrom(dirs[i])
		for _, other := range f.survey.parts {
			if other.dir == dirs[i] {
				for _, member := range other.uses {
					used = append(slices.Clip(used), member.dir)
				}
			}
		}
		for _, d := range used {
			if !slices.Contains(dirs, d) {
				dirs = append(dirs, d)
			}
		}
	}

	for _, d := range f.unclaimedBeside(p.dir) {
		if !slices.Contains(dirs, d) {
			dirs = append(dirs, d)
		}
	}
	if len(dirs) > maxDirs {
		return nil
	}

	var own, shared []string
	for _, d := range dirs {
		isInOther := slices.ContainsFunc(dirs, func(other dir) bool { return other != d && other.holds(d.path) })
		if isInOther {
			continue
		}
		own = append(own, literalPattern(d.path)+"/**")
		for _, above := range d.lineage()[1:] {
			if above.has("*") {
				shared = append(shared, path.Join(literalPattern(above.path), "*"))
			}
		}
	}
	if p.ecosystem.name == "go" && p.workspace != nil {
		shared = append(shared, "**/go.mod") // every member has a say in the versions
	}
	if p.ecosystem.name == "cargo" && len(f.survey.root.at(".cargo").files()) > 0 {
		shared = append(shared, ".cargo/**")
	}
	slices.Sort(shared)
	return append(own, slices.Compact(shared)...)
}

// unclaimedBeside returns the directories beside d, and beside those above it, that
// hold no part. It leaves out documentation and the settings of tools.
func (f *inputFinder) unclaimedBeside(d dir) []dir {
	var unclaimed []dir
	for _, above := range d.lineage()[1:] {
		for _, child := range above.subdirectories() {
			name := path.Base(child.path)
			holdsPart := slices.ContainsFunc(f.survey.parts, func(p *part) bool { return child.holds(p.path) })
			if !holdsPart && name != "doc" && name != "docs" && !strings.HasPrefix(name, ".") {
				unclaimed = append(unclaimed, child)
			}
		}
	}
	return unclaimed
}

// reachedFrom returns the directories outside d that the files in it name by relative paths.
func (f *inputFinder) reachedFrom(d dir) []dir {
	if reached, isKnown := f.reached[d]; isKnown {
		return reached
	}
	// The elements of a path may be separate arguments, or be joined as on Windows.
	joinElements := strings.NewReplacer(`..", "`, "../", `..', '`, "../", `.." / "`, "../", `..\`, "../")
	var reached []dir
	add := func(target dir) {
		if !slices.Contains(reached, target) {
			reached = append(reached, target)
		}
	}
	for _, file := range d.files() {
		if endsIn(file, "*.md", "*.rst", "*.png", "*.jpg", "*.svg", "*.gif", "*.golden") {
			continue
		}
		for line := range strings.Lines(d.tree.textOnce(file)) {
			if !strings.Contains(line, "..") {
				continue
			}
			for _, match := range f.upward.FindAllStringSubmatch(joinElements.Replace(line), -1) {
				relative := match[1]
				if relative == ".." && !containsAny(line, `".."`, `'..'`, "=> ..", ":..", "cd ..", "-e ..") {
					continue // a range or an ellipsis
				}
				if target, isOutside := f.owner(d, path.Join(path.Dir(file), relative)); isOutside {
					add(target)
				}
				// A test may also start from the directory in which it is run.
				if target, isOutside := f.owner(d, d.join(relative)); isOutside && !target.holds(d.path) {
					add(target)
				}
			}
		}
	}
	f.reached[d] = reached
	return reached
}

// owner returns the directory to depend on for a path outside d: the part that has it, or else its topmost directory beside d.
func (f *inputFinder) owner(d dir, name string) (owner dir, found bool) {
	if d.holds(name) || name == ".." || strings.HasPrefix(name, "../") {
		return dir{}, false
	}
	target := f.survey.root.at(name)
	if target.holds(d.path) {
		return target, true
	}
	for _, candidate := range target.lineage() {
		if candidate.holds(d.path) {
			break
		}
		owner = candidate
		if slices.ContainsFunc(f.survey.parts, func(p *part) bool { return p.dir == candidate }) {
			break
		}
	}
	return owner, len(owner.files()) > 0
}
