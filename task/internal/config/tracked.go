package config

import (
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// ownFiles is a checkout as a file system in which only the user's own links lead
// anywhere: none that git tracks, since a task may have landed it, and none that confined code may write.
type ownFiles struct {
	checkout       *gitsafe.Repo
	sandboxesWrite []string
	// tracked has the checkouts that a path has come to so far, by their roots.
	tracked map[string]*trackedFiles
	// refusal says which link was last in the way.
	refusal string
}

func (l *Loader) openOwnFiles(checkout *gitsafe.Repo, f *file) (*ownFiles, error) {
	tracked, err := readTracked(checkout)
	if err != nil {
		return nil, err
	}
	return &ownFiles{
		checkout:       checkout,
		sandboxesWrite: l.User.sandboxesWrite(grantFiles(l.User, f.project)),
		tracked:        map[string]*trackedFiles{checkout.Root: tracked},
	}, nil
}

func (f *ownFiles) isCommitted(name string) bool {
	return f.tracked[f.checkout.Root].committed[name] != 0
}

// trackedFiles has the modes of what a checkout's HEAD and index hold, by path.
type trackedFiles struct {
	committed, staged map[string]gitsafe.Mode
}

func readTracked(checkout *gitsafe.Repo) (*trackedFiles, error) {
	store, err := checkout.OpenStore("")
	if err != nil {
		return nil, err
	}
	defer store.Close()
	head, err := checkout.Ref("HEAD")
	if err != nil {
		return nil, err
	}
	tree, err := history.TreeOf(store, head)
	if err != nil {
		return nil, err
	}
	committed, err := store.Files(tree)
	if err != nil {
		return nil, fmt.Errorf("list the files of HEAD: %w", err)
	}
	staged, err := store.ReadIndex(checkout.IndexPath(false))
	if err != nil {
		return nil, err
	}
	files := &trackedFiles{committed: map[string]gitsafe.Mode{}, staged: map[string]gitsafe.Mode{}}
	for _, entry := range committed {
		files.committed[entry.Name] = entry.Mode
	}
	for _, entry := range staged {
		files.staged[entry.Name] = entry.Mode
	}
	return files, nil
}

// tracks reports whether git has a path, or has it in a submodule, whose own index is not read.
func (f *trackedFiles) tracks(name string) bool {
	if f.committed[name] != 0 || f.staged[name] != 0 {
		return true
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if f.committed[dir] == gitsafe.Submodule || f.staged[dir] == gitsafe.Submodule {
			return true
		}
	}
	return false
}

// resolve returns where a path leads, as an absolute path without links.
func (f *ownFiles) resolve(name string) (string, error) {
	notFound := &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	if !fs.ValidPath(name) || f.checkout.Root == "" {
		return "", notFound
	}
	route := symlink.Follow(f.checkout.Root, name)
	if link, found := route.LinkIn(f.sandboxesWrite); found {
		f.refusal = fmt.Sprintf("confined code may write the link %q", link)
		return "", notFound
	}
	for _, link := range route.Links {
		if refusal := f.refuseTracked(link); refusal != "" {
			f.refusal = refusal
			return "", notFound
		}
	}
	return route.End, nil
}

// refuseTracked says why not to follow a link that lies in any of the repository's checkouts, or returns "".
func (f *ownFiles) refuseTracked(link string) string {
	own := gitsafe.Checkout{Root: f.checkout.Root, GitDir: f.checkout.GitDir}
	for _, checkout := range append(f.checkout.Checkouts(), own) {
		name, inside := symlink.Within(checkout.Root, link)
		if !inside {
			continue
		}
		if f.tracked[checkout.Root] == nil {
			tracked, err := readTracked(f.checkout.At(checkout))
			if err != nil {
				return fmt.Sprintf("git may track the link %q (%v)", link, err)
			}
			f.tracked[checkout.Root] = tracked
		}
		if f.tracked[checkout.Root].tracks(name) {
			return fmt.Sprintf("git tracks the link %q", name)
		}
	}
	return ""
}

// Open implements [fs.FS].
func (f *ownFiles) Open(name string) (fs.File, error) {
	resolved, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	return os.Open(resolved)
}

// Stat implements [fs.StatFS]. Unlike Open, it does not wait on a FIFO.
func (f *ownFiles) Stat(name string) (fs.FileInfo, error) {
	resolved, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	return os.Stat(resolved)
}

// ReadDir implements [fs.ReadDirFS]. It does not wait on a FIFO either.
func (f *ownFiles) ReadDir(name string) ([]fs.DirEntry, error) {
	resolved, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	return os.ReadDir(resolved)
}
