package config

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/detect"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// maxDetectedFile bounds what detection reads. A larger file counts as empty.
const maxDetectedFile = 4 << 20

// detectCheckout looks at the files that a gate would see: those that are tracked, and those that
// are not ignored. Offline, which is for every command while there is no taskr.toml, it saves
// the walk through directories that have tracked files.
func detectCheckout(checkout *gitsafe.Repo, options detect.Options) (*detect.Project, error) {
	store, err := checkout.OpenStore("")
	if err != nil {
		return nil, err
	}
	defer store.Close()
	index, err := store.ReadIndex(checkout.IndexPath(false))
	if err != nil {
		index = nil // the walk then enters every directory, and commands that need no index go on working
	}
	isTracked := map[string]bool{} // by the first element of a path
	for _, entry := range index {
		top, _, _ := strings.Cut(entry.Name, "/")
		isTracked[top] = true
	}
	files, err := worktree.Unignored(checkout, func(dir string) bool { return !options.Offline || !isTracked[dir] })
	if err != nil {
		return nil, err
	}

	tracked := make([]string, 0, len(index)+len(files))
	for _, entry := range index {
		wasWalked := !options.Offline || !strings.Contains(entry.Name, "/")
		isDeleted := wasWalked && !statedir.Exists(filepath.Join(checkout.Root, entry.Name))
		if !isDeleted {
			tracked = append(tracked, entry.Name)
		}
	}
	return detect.Detect(append(tracked, files...), readBelow(checkout.Root), options), nil
}

// readBelow reads regular files, and follows no link out of the directory, so that
// nothing else of the user's ends up in a comment.
func readBelow(dir string) readFunc {
	return func(name string) ([]byte, error) {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return nil, err
		}
		defer root.Close()
		info, err := root.Stat(name)
		if err != nil {
			return nil, err
		}
		if !info.Mode().IsRegular() || info.Size() > maxDetectedFile {
			return nil, fs.ErrNotExist
		}
		return root.ReadFile(name)
	}
}

func detectTree(store *gitsafe.Store, tree gitsafe.Hash) (*detect.Project, error) {
	entries, err := store.Files(tree)
	if err != nil {
		return nil, fmt.Errorf("detect the gates: %w", err)
	}
	files := make([]string, len(entries))
	for i, entry := range entries {
		files[i] = entry.Name
	}
	return detect.Detect(files, fromTree(store, tree), detect.Options{Offline: true}), nil
}
