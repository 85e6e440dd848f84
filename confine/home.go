package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A privateHome is a sandbox's home. Confined code may have filled
// it with links, so the host changes it only through an os.Root, which follows
// none that leads out. Its methods take names relative to it.
type privateHome struct {
	// onHost and inside are its paths for this process and for commands.
	onHost, inside string
}

// path returns the path under which commands find a name.
func (h privateHome) path(name string) string { return filepath.Join(h.inside, name) }

// writeFile gives a file its content, unless it has that already. Replacing a
// file is slow on ext4, which writes the new one to disk at once.
func (h privateHome) writeFile(name, content string) error {
	if h.hasContent(name, content) {
		return nil
	}
	return h.replace(name, func(root *os.Root, draft string) error {
		return root.WriteFile(draft, []byte(content), 0o600)
	})
}

func (h privateHome) hasContent(name, content string) bool {
	root, err := os.OpenRoot(h.onHost)
	if err != nil {
		return false
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0) // it may be a named pipe
	if err != nil {
		return false
	}
	defer file.Close()
	data := make([]byte, len(content)+1) // the extra byte shows up a longer file
	n, _ := file.ReadAt(data, 0)         // what cannot be read does not match
	return string(data[:n]) == content
}

// symlink makes name a link to target, unless it is one already.
func (h privateHome) symlink(target, name string) error {
	if text, err := os.Readlink(filepath.Join(h.onHost, name)); err == nil && text == target {
		return nil
	}
	return h.replace(name, func(root *os.Root, draft string) error { return root.Symlink(target, draft) })
}

// replace has create make an entry under a temporary name, and renames that to name.
func (h privateHome) replace(name string, create func(root *os.Root, draft string) error) error {
	root, err := os.OpenRoot(h.onHost)
	if err != nil {
		return fmt.Errorf("open the sandbox's home: %w", err)
	}
	defer root.Close()
	if err := replaceIn(root, name, create); err != nil {
		return fmt.Errorf("prepare %s: %w", h.path(name), err)
	}
	return nil
}

func replaceIn(root *os.Root, name string, create func(root *os.Root, draft string) error) error {
	if err := forceMkdirAll(root, filepath.Dir(name)); err != nil {
		return err
	}
	draft := name + "." + newSecret()
	err := create(root, draft)
	if err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft) // it may never have been created
	}
	return err
}

// forceMkdirAll creates a directory and its parents. It removes what confined
// code has put in their place: a file, or a link that leads out of the root.
func forceMkdirAll(root *os.Root, dir string) error {
	for parent := dir; parent != filepath.Dir(parent); parent = filepath.Dir(parent) {
		info, err := root.Stat(parent)
		isDir := err == nil && info.IsDir()
		if !isDir && !errors.Is(err, fs.ErrNotExist) {
			_ = root.Remove(parent) // if it stays, MkdirAll reports it
		}
	}
	return root.MkdirAll(dir, 0o700)
}

// removeAll removes as much of a directory as it can.
func (h privateHome) removeAll(name string) {
	root, err := os.OpenRoot(h.onHost)
	if err != nil {
		return
	}
	defer root.Close()
	_ = root.RemoveAll(name)
}
