package protect

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// A finding is what is protected in one view.
type finding struct {
	view    *view
	rules   Rules
	matcher *matcher
	// onTheWay holds the paths that decide where something protected leads.
	// Unlike a match, that does not extend to what is below them.
	onTheWay map[string]bool
}

func newFinding(v *view, rules Rules) *finding {
	return &finding{view: v, rules: rules, matcher: newMatcher(rules.Patterns), onTheWay: map[string]bool{}}
}

func (f *finding) protects(change gitsafe.Change) bool {
	if f.onTheWay[change.Path] || f.matcher.matches(change.Path) {
		return true
	}
	// Another commit of a submodule may change whatever is protected inside it.
	return change.To.Mode == gitsafe.Submodule && len(f.matcher.pendingAt(change.Path)) > 0
}

func (f *finding) examine() error {
	for _, grant := range f.rules.Grants {
		f.protectWay(f.view.follow(grant).Steps)
	}
	for _, file := range f.rules.HostFiles {
		f.protectHostFile(file)
	}
	if err := f.protectGitDirs(); err != nil {
		return err
	}
	if err := f.followProtectedLinks(); err != nil {
		return err
	}
	return f.protectWaysOut()
}

func (f *finding) protectWay(steps []string) {
	for _, step := range steps {
		if name, inTree := f.view.inTree(step); inTree {
			f.onTheWay[name] = true
		}
	}
}

// protectRoute protects the way that a route takes, and all at or below its end.
func (f *finding) protectRoute(route symlink.Route) {
	f.protectWay(route.Steps)
	if end, inTree := f.view.inTree(route.End); inTree {
		f.matcher.addBelow(end)
	}
}

// protectHostFile also follows the links in a directory, such as each hook.
func (f *finding) protectHostFile(file string) {
	route := f.view.follow(file)
	f.protectRoute(route)
	links, _ := listDir(route.End)
	for _, link := range links {
		f.protectRoute(f.view.follow(link))
	}
}

// links lists the view's links. Of the untracked ones it has those at the top
// of the checkout, and those directly in a directory there that has something protected.
func (f *finding) links() []string {
	links := slices.Collect(maps.Keys(f.view.links))
	if !f.view.onDisk {
		return links
	}
	onDisk, dirs := listDir(f.view.root)
	for _, dir := range dirs {
		if len(f.matcher.pendingAt(path.Base(dir))) > 0 {
			inDir, _ := listDir(dir)
			onDisk = append(onDisk, inDir...)
		}
	}
	for _, link := range onDisk {
		if name, inTree := f.view.inTree(link); inTree {
			links = append(links, name)
		}
	}
	return links
}

// followProtectedLinks protects a file that has a protected name through a link.
// With "deploy" a link to "scripts", the pattern "deploy/*.sh" covers "scripts/*.sh" too.
func (f *finding) followProtectedLinks() error {
	links := f.links()
	// What a link leads to may hold further links. Each round gets at least one link further.
	for range symlink.MaxLinks {
		known := f.matcher.additions
		for _, link := range links {
			if err := f.followLink(link); err != nil {
				return err
			}
		}
		if f.matcher.additions == known {
			break
		}
	}
	return nil
}

func (f *finding) followLink(link string) error {
	pending := f.matcher.pendingAt(link)
	if len(pending) == 0 {
		return nil
	}
	route := f.view.follow(link)
	if end, inTree := f.view.inTree(route.End); inTree {
		f.matcher.add(end, pending)
		target, err := f.view.entry(end)
		if err != nil {
			return err
		}
		if target.Mode.IsFile() && !f.matcher.matches(link) {
			return nil // only a name below the link could match, and a file has none
		}
	}
	f.protectWay(route.Steps)
	return nil
}

// protectWaysOut protects all that makes a link leave the tree, enter .git or loop.
func (f *finding) protectWaysOut() error {
	for _, link := range f.links() {
		route := f.view.follow(link)
		inside := f.stepsInTree(route)
		if len(inside) == len(route.Steps) && route.End != "" {
			continue
		}
		if err := f.protectWayOut(link, inside); err != nil {
			return err
		}
	}
	return nil
}

// protectWayOut blames a link that has changed itself, and else the changes among its steps.
func (f *finding) protectWayOut(link string, steps []string) error {
	if f.view.changed[link].Mode == gitsafe.Symlink {
		f.onTheWay[link] = true
		return nil
	}
	for _, step := range steps {
		f.onTheWay[step] = true
		isNew, err := f.view.isNewDir(step)
		if err != nil {
			return err
		}
		if isNew { // until now, the link dangled there
			f.matcher.addBelow(step)
		}
	}
	return nil
}

// stepsInTree returns the steps of a route before the first that leaves the tree.
func (f *finding) stepsInTree(route symlink.Route) []string {
	var names []string
	for _, step := range route.Steps {
		name, inTree := f.view.inTree(step)
		if !inTree {
			break
		}
		names = append(names, name)
	}
	return names
}

// protectGitDirs protects every directory that git would take for a repository.
// Git that is run there, if only by a shell's prompt, obeys its config and hooks.
func (f *finding) protectGitDirs() error {
	for dir := range f.view.heads {
		if dir == "." {
			continue // there git finds .git first
		}
		if err := f.protectIfGitDir(dir); err != nil {
			return err
		}
	}
	return nil
}

func (f *finding) protectIfGitDir(dir string) error {
	entries := map[string]gitsafe.Entry{}
	for _, name := range []string{"HEAD", "objects", "refs", "commondir"} {
		entry, err := f.view.entry(path.Join(dir, name))
		if err != nil {
			return err
		}
		entries[name] = entry
	}
	has := func(name string) bool { return entries[name].Mode != 0 }
	hasOwnStorage := has("objects") && has("refs")
	hasStorage := hasOwnStorage || has("commondir")
	if !has("HEAD") || !hasStorage {
		return nil
	}
	f.matcher.addBelow(dir)

	// The config and the hooks are then those in the directory that this file names.
	common := entries["commondir"]
	if !common.Mode.IsFile() || common.Hash.IsZero() {
		return nil
	}
	text, err := f.view.objects.Blob(common.Hash)
	if err != nil {
		return err
	}
	commonDir := strings.TrimRight(string(text), "\r\n")
	f.protectRoute(symlink.Reader(f.view.readLink).Follow(path.Join(f.view.root, dir), commonDir))
	return nil
}
