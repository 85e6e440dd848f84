// Package symlink follows a path one name at a time, as the kernel does, and
// tells what lay on the way. Whoever can change any of that chooses where the
// path leads, so the end alone does not say whether a path is safe to use.
package symlink

import (
	"os"
	"path"
	"strings"
)

// MaxLinks is how many links the kernel follows in one path.
const MaxLinks = 40

// A Reader returns the text of the link at an absolute path, if there is a link.
type Reader func(path string) (text string, isLink bool)

// OnDisk is the Reader of the real file system.
func OnDisk(path string) (text string, isLink bool) {
	text, err := os.Readlink(path)
	return text, err == nil
}

// Remembering returns a Reader that reads each path once, for many routes at one moment.
func (read Reader) Remembering() Reader {
	texts := map[string]string{} // no link has an empty one
	return func(path string) (string, bool) {
		text, isKnown := texts[path]
		if !isKnown {
			text, _ = read(path)
			texts[path] = text
		}
		return text, text != ""
	}
}

// Route is the way that a path takes. All its paths are absolute and clean.
type Route struct {
	// Steps are all the places that it came to, in order. Links are those of them that are links.
	Steps, Links []string
	// End is where it leads. It is empty if there are too many links, as in a loop.
	End string
}

// Follow is [Reader.Follow] in the real file system.
func Follow(dir, name string) Route { return Reader(OnDisk).Follow(dir, name) }

// Follow resolves name. If that is relative it starts in dir, which must be free of links.
//
// Whatever is no link counts as a directory. So where the kernel would stop at a
// missing name, the route goes on to where the path leads once that name exists.
func (read Reader) Follow(dir, name string) Route {
	var route Route
	current := dir
	remaining := split(name)
	for len(remaining) > 0 {
		next := step(current, remaining[0])
		remaining = remaining[1:]
		route.Steps = append(route.Steps, next)
		text, isLink := read(next)
		if !isLink {
			current = next
			continue
		}
		route.Links = append(route.Links, next)
		if len(route.Links) > MaxLinks {
			return route
		}
		remaining = append(split(text), remaining...)
	}
	route.End = current
	return route
}

// split returns the names in a path. The first of an absolute path is "/".
func split(name string) []string {
	names := strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
	if path.IsAbs(name) {
		return append([]string{"/"}, names...)
	}
	return names
}

func step(dir, name string) string {
	if name == "/" {
		return name
	}
	return path.Join(dir, name)
}

// Within returns a path relative to dir, if it lies below dir. For dir itself that is ".".
func Within(dir, path string) (relative string, ok bool) {
	if path == dir {
		return ".", true
	}
	return strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// LinkIn returns the first link on the route that lies in one of dirs.
func (r Route) LinkIn(dirs []string) (link string, found bool) {
	for _, link := range r.Links {
		for _, dir := range dirs {
			if _, inside := Within(dir, link); inside {
				return link, true
			}
		}
	}
	return "", false
}
