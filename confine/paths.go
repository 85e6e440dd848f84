package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// below reports whether path is dir or lies in it.
func below(path, dir string) bool {
	rest, hasPrefix := strings.CutPrefix(path, dir)
	if !hasPrefix {
		return false
	}
	return rest == "" || rest[0] == '/' || dir == "/"
}

func belowAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return below(path, dir) })
}

// firstOverlap returns the first of others that is path, holds it or lies in it.
func firstOverlap(path string, others []string) (other string, found bool) {
	for _, other := range others {
		if below(path, other) || below(other, path) {
			return other, true
		}
	}
	return "", false
}

func overlapsAny(path string, others []string) bool {
	_, found := firstOverlap(path, others)
	return found
}

// coverExcept returns paths that together cover all of dir but the excluded
// paths. Landlock can only allow, so this is how an exception is made.
func coverExcept(dir string, excluded []string) []string {
	if slices.Contains(excluded, dir) {
		return nil
	}
	holdsExcluded := slices.ContainsFunc(excluded, func(path string) bool { return below(path, dir) })
	if !holdsExcluded {
		return []string{dir}
	}
	var parts []string
	for _, entry := range readableEntries(dir) {
		if isLink(entry.Type()) {
			continue // a rule on a link would apply to wherever it leads
		}
		parts = append(parts, coverExcept(filepath.Join(dir, entry.Name()), excluded)...)
	}
	return parts
}

// readableEntries lists as much of a directory as can be read. It serves to
// find things to grant, so an error only means that less is granted.
func readableEntries(dir string) []os.DirEntry {
	entries, _ := os.ReadDir(dir)
	return entries
}

func isLink(mode fs.FileMode) bool { return mode&fs.ModeSymlink != 0 }

// resolveExisting resolves the links in as much of a path as exists.
func resolveExisting(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return resolved
	}
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	return filepath.Join(resolveExisting(parent), filepath.Base(path))
}

// symlinks maps the paths of symbolic links to their texts.
type symlinks map[string]string

// A pathResolver resolves many paths with common parents, and looks at each parent once.
type pathResolver struct {
	notLinks map[string]bool
}

// resolve follows the links in an absolute path. It adds each to followed, so
// that a private root can have the same links.
func (r pathResolver) resolve(path string, followed symlinks) (string, error) {
	const maxLinks = 40 // as in the kernel
	resolved := "/"
	remaining := strings.Split(path, "/")
	linkCount := 0
	for len(remaining) > 0 {
		next := filepath.Join(resolved, remaining[0])
		remaining = remaining[1:]
		text, err := r.linkText(next)
		if err != nil {
			return "", err
		}
		if text == "" {
			resolved = next
			continue
		}
		linkCount++
		if linkCount > maxLinks {
			return "", &fs.PathError{Op: "resolve", Path: path, Err: unix.ELOOP}
		}
		followed[next] = text
		remaining = append(strings.Split(text, "/"), remaining...)
		if filepath.IsAbs(text) {
			resolved = "/"
		}
	}
	return resolved, nil
}

// linkText returns the text of the link at path, or "" if something else is there.
func (r pathResolver) linkText(path string) (string, error) {
	if r.notLinks[path] {
		return "", nil
	}
	info, err := os.Lstat(path)
	if err != nil {
		return "", err
	}
	if !isLink(info.Mode()) {
		r.notLinks[path] = true
		return "", nil
	}
	return os.Readlink(path)
}

// glob returns the paths that match a pattern. A malformed one matches nothing.
func glob(pattern string) []string {
	matches, err := filepath.Glob(pattern)
	if err != nil {
		return nil
	}
	return matches
}
