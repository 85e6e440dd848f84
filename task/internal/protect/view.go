package protect

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// noCheckout is where the tree of a bare repository is taken to lie.
const noCheckout = "/nonexistent/checkout"

// A view is the file system as it would be with a tree, and changes to it, in
// the place of the checkout. Its paths are relative to that, with "." for the root.
type view struct {
	objects *gitsafe.Store
	root    string
	before  gitsafe.Hash
	// changed has the new entry of each changed path, and changedDirs the directories above those that exist.
	changed     map[string]gitsafe.Entry
	changedDirs map[string]bool
	// links has the text of every link, and heads every directory with a file named HEAD.
	links map[string]string
	heads map[string]bool
	// onDisk means that what is unchanged comes from the checkout's files, tracked or not, and not from the tree.
	onDisk bool
	// linkOnDisk remembers, since the hundreds of links in a directory of certificates take the same way.
	linkOnDisk symlink.Reader
}

func readTree(objects *gitsafe.Store, tree gitsafe.Hash, root string) (*view, error) {
	files, err := objects.Files(tree)
	if err != nil {
		return nil, err
	}
	v := &view{objects: objects, root: cmp.Or(root, noCheckout), before: tree, links: map[string]string{}, heads: map[string]bool{}}
	v.linkOnDisk = symlink.Reader(symlink.OnDisk).Remembering()
	for _, file := range files {
		if err := v.add(file.Name, file); err != nil {
			return nil, err
		}
	}
	return v, nil
}

func (v *view) add(name string, entry gitsafe.Entry) error {
	if path.Base(name) == "HEAD" {
		v.heads[path.Dir(name)] = true
	}
	if entry.Mode != gitsafe.Symlink {
		return nil
	}
	text, err := v.objects.Blob(entry.Hash)
	if err != nil {
		return fmt.Errorf("read the link %q: %w", name, err)
	}
	// git hands the text to the kernel, for which it ends at a zero byte.
	v.links[name], _, _ = strings.Cut(string(text), "\x00")
	return nil
}

// with returns the view of a tree after changes.
func (v *view) with(changes []gitsafe.Change) (*view, error) {
	after := *v
	after.links = maps.Clone(v.links)
	after.heads = maps.Clone(v.heads)
	after.changed = map[string]gitsafe.Entry{}
	after.changedDirs = map[string]bool{}
	for _, change := range changes {
		after.changed[change.Path] = change.To
		delete(after.links, change.Path)
		if change.To.Mode == 0 {
			continue
		}
		if err := after.add(change.Path, change.To); err != nil {
			return nil, err
		}
		for dir := path.Dir(change.Path); !after.changedDirs[dir]; dir = path.Dir(dir) {
			after.changedDirs[dir] = true
		}
	}
	return &after, nil
}

// inCheckout returns the view of the same changes to the checkout's files.
func (v *view) inCheckout() *view {
	checkout := *v
	checkout.onDisk = true
	checkout.heads = maps.Clone(v.heads)
	maps.Copy(checkout.heads, v.changedDirs) // any of them may have a HEAD that is not tracked
	return &checkout
}

// inTree returns the view's name for an absolute path, if that is a place for tracked files.
func (v *view) inTree(absolute string) (name string, ok bool) {
	name, inside := symlink.Within(v.root, absolute)
	isGitDir := func(part string) bool { return strings.EqualFold(part, ".git") }
	return name, inside && !slices.ContainsFunc(strings.Split(name, "/"), isGitDir)
}

// isChanged reports whether the changes decide what is at a path.
func (v *view) isChanged(name string) bool {
	if v.changedDirs[name] {
		return true
	}
	for ; name != "."; name = path.Dir(name) {
		if _, found := v.changed[name]; found {
			return true
		}
	}
	return false
}

func (v *view) readLink(absolute string) (text string, isLink bool) {
	name, inTree := v.inTree(absolute)
	isFromDisk := v.onDisk && inTree && !v.isChanged(name)
	if !inTree || isFromDisk {
		return v.linkOnDisk(absolute)
	}
	text, isLink = v.links[name]
	return text, isLink
}

// follow resolves a path of the view, or an absolute one.
func (v *view) follow(name string) symlink.Route {
	return symlink.Reader(v.readLink).Follow(v.root, name)
}

// entry returns what is at a path, with a zero mode for nothing. What is only on disk has no hash.
func (v *view) entry(name string) (gitsafe.Entry, error) {
	switch {
	case name == "." || v.changedDirs[name]:
		return gitsafe.Entry{Mode: gitsafe.Dir}, nil
	case v.isChanged(name):
		return v.changed[name], nil
	case !v.onDisk:
		return v.objects.Lookup(v.before, name)
	}
	info, err := os.Lstat(path.Join(v.root, name))
	switch {
	case err != nil:
		return gitsafe.Entry{}, nil // what the user cannot reach, their tools cannot either
	case info.IsDir():
		return gitsafe.Entry{Mode: gitsafe.Dir}, nil
	case info.Mode().IsRegular():
		return gitsafe.Entry{Mode: gitsafe.Regular}, nil
	}
	return gitsafe.Entry{Mode: gitsafe.Symlink}, nil
}

// isNewDir reports whether the changes create a directory.
func (v *view) isNewDir(name string) (bool, error) {
	if name == "." || !v.changedDirs[name] {
		return false, nil
	}
	old, err := v.objects.Lookup(v.before, name)
	return old.Mode != gitsafe.Dir, err
}

// listDir returns the absolute paths of the links and of the directories in a directory on disk.
func listDir(dir string) (links, dirs []string) {
	entries, _ := os.ReadDir(dir) // what is no readable directory has none
	for _, entry := range entries {
		switch entry.Type() {
		case os.ModeSymlink:
			links = append(links, path.Join(dir, entry.Name()))
		case os.ModeDir:
			dirs = append(dirs, path.Join(dir, entry.Name()))
		}
	}
	return links, dirs
}
