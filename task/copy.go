package task

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/taskr-dev/taskr/worktree"
)

const maxCopyBytes = 256 << 20

// copied is an ignored file of the checkout that every sandbox gets.
type copied struct {
	path string
	data []byte
	mode fs.FileMode
}

func (p *Project) readCopies(c *config, file grantFile) error {
	if len(file.Sandbox.Copy) == 0 {
		return nil
	}
	checkout, total := os.DirFS(c.repo.Root), int64(0)
	rules := p.openDir(c.repo, nil, c.repo.Root, p.dir, "", nil)
	for _, pattern := range file.Sandbox.Copy {
		fault := func(problem, remedy string) error {
			return file.Fault("sandbox.copy", fmt.Sprintf("copy %q: %s", pattern, problem), remedy)
		}
		names, _ := doublestar.Glob(checkout, filepath.Clean(pattern), doublestar.WithFilesOnly())
		below, _ := doublestar.Glob(checkout, filepath.Join(pattern, "**"), doublestar.WithFilesOnly())
		// The user's own file serves every repository, and most will lack its files.
		if names = append(names, below...); len(names) == 0 && file.Path == c.Source.Path {
			return fault("no such file in the checkout", "create it, or remove it from copy")
		}
		for _, name := range names {
			info, err := fs.Stat(checkout, name)
			switch {
			case err != nil || !info.Mode().IsRegular():
				continue
			case !rules.Ignores(name) || strings.Contains("/"+name+"/", "/.git/"):
				return fault(name+" is not ignored, so a task would commit it", "add it to .gitignore, or remove it from copy")
			}
			if total += info.Size(); total > maxCopyBytes {
				return fault("the files are over the limit of 256 MiB", "install them with [setup], or grant read instead")
			}
			data, err := fs.ReadFile(checkout, name)
			if err != nil {
				return err
			}
			c.copies = append(c.copies, copied{name, data, info.Mode()})
		}
	}
	return nil
}

func (c *config) copyPaths() []string {
	var paths []string
	for _, file := range c.copies {
		paths = append(paths, file.path)
	}
	return paths
}

// put leaves alone a path that the tree itself has.
func (file copied) put(dir *worktree.Dir, tracked func(string) bool) error {
	if tracked(file.path) {
		return nil
	}
	return dir.Put(file.path, file.data, file.mode)
}
