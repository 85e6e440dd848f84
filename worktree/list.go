package worktree

import (
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/dirfd"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
)

// Unignored lists the regular files of a checkout that no ignore rule matches. It follows no link, and
// leaves out other repositories, directories that cannot be read, and those for which enter is false.
func Unignored(checkout *gitsafe.Repo, enter func(dir string) bool) ([]string, error) {
	top, err := dirfd.Open(checkout.Root)
	if err != nil {
		return nil, fmt.Errorf("list the files of %s: %w", checkout.Root, err)
	}
	defer top.Close()
	ignores := pattern.NewIgnores(checkout.Settings().Excludes, func(path string) string { return readText(top, path) })

	var files []string
	var visit func(dir dirfd.Dir, prefix string)
	visit = func(dir dirfd.Dir, prefix string) {
		if _, err := dir.Lstat(".git"); err == nil && prefix != "" {
			return
		}
		entries, err := dir.ReadDir()
		if err != nil {
			return
		}
		for _, entry := range entries {
			path := prefix + entry.Name()
			switch {
			case entry.Name() == ".git":
			case entry.Type().IsRegular() && !ignores.Excludes(path, pattern.File):
				files = append(files, path)
			case entry.IsDir() && enter(path) && !ignores.Excludes(path, pattern.Directory):
				if below, err := dir.OpenDir(entry.Name()); err == nil {
					visit(below, path+"/")
					below.Close()
				}
			}
		}
	}
	visit(top, "")
	return files, nil
}
