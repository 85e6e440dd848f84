package gitsafe

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// ConfigPaths lists the files and directories that git's configuration comes from
// or names: includes whatever their condition, the global ignore and attribute
// files, the hooks and the signing key. Links in them are not resolved, and they need not exist.
func (r *Repo) ConfigPaths() []string {
	paths := slices.Clone(r.config.Files)
	for _, path := range []string{
		cmp.Or(r.config.Values["core.excludesfile"], r.userConfigPath("ignore")),
		cmp.Or(r.config.Values["core.attributesfile"], r.userConfigPath("attributes")),
		cmp.Or(r.config.Values["core.hookspath"], r.commonPath("hooks")),
		r.commonPath("info"),
	} {
		paths = append(paths, r.config.Path(path, cmp.Or(r.Root, r.GitDir)))
	}
	if key := r.signingKeyPath(); key != "" {
		paths = append(paths, key, key+".pub", strings.TrimSuffix(key, ".pub"))
	}
	return paths
}

// isTasksFile reports whether a configured path starts in the worktree of a task.
func (r *Repo) isTasksFile(path string) bool {
	isRelative := !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/")
	return isRelative && strings.HasPrefix(filepath.Base(r.GitDir), linkPrefix)
}

// readTasksFile is [readOptional] for a file in a task's worktree. It follows no
// link out of that, and does not wait on a FIFO.
func (r *Repo) readTasksFile(path string) string {
	const maxSize = 1 << 20
	root, err := os.OpenRoot(r.Root)
	if err != nil {
		return ""
	}
	defer root.Close()
	file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, err := io.ReadAll(io.LimitReader(file, maxSize))
	if err != nil {
		return ""
	}
	return string(text)
}
