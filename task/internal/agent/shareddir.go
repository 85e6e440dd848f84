package agent

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A sharedDir is a directory that confined code may have filled with links. taskr
// changes it only through an os.Root, which follows none that leads out.
type sharedDir string

func (d sharedDir) writeFile(name string, content []byte) error {
	return d.replace(name, func(root *os.Root, draft string) error { return root.WriteFile(draft, content, 0o600) })
}

func (d sharedDir) symlink(target, name string) error {
	return d.replace(name, func(root *os.Root, draft string) error { return root.Symlink(target, draft) })
}

// symlinkIfFree is symlink, but leaves a file or directory that is there.
func (d sharedDir) symlinkIfFree(target, name string) error {
	info, err := os.Lstat(filepath.Join(string(d), name))
	if err == nil && info.Mode().Type() != fs.ModeSymlink {
		return nil
	}
	return d.symlink(target, name)
}

// replace has create make an entry under a temporary name, and renames that to name.
func (d sharedDir) replace(name string, create func(root *os.Root, draft string) error) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	defer root.Close()
	if err := replaceIn(root, name, create); err != nil {
		return fmt.Errorf("write %s: %w", filepath.Join(string(d), name), err)
	}
	return nil
}

func replaceIn(root *os.Root, name string, create func(root *os.Root, draft string) error) error {
	if err := makeParents(root, name); err != nil {
		return err
	}
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	draft := name + "." + rand.Text()
	if err := create(root, draft); err != nil {
		return err
	}
	return root.Rename(draft, name)
}

// makeParents creates the directories above name, in place of any file or link that is in their way.
func makeParents(root *os.Root, name string) error {
	dir := filepath.Dir(name)
	if dir == "." {
		return nil
	}
	if err := makeParents(root, dir); err != nil {
		return err
	}
	if info, err := root.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := root.RemoveAll(dir); err != nil {
		return err
	}
	return root.Mkdir(dir, 0o700)
}
