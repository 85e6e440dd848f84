package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Exists reports whether anything is at a path, a dangling link included.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsGone reports whether there is certainly nothing at a path. What lies in another user's directory is not gone.
func IsGone(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// Children returns the paths in a directory, sorted. A missing directory has none.
func Children(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(dir, entry.Name())
	}
	return paths, nil
}

// Below returns path relative to dir, if it lies below that. Both must be clean.
func Below(dir, path string) (relative string, ok bool) { return strings.CutPrefix(path, dir+"/") }

// ResolveLinks resolves the links in as much of an absolute path as exists.
func ResolveLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Join(ResolveLinks(filepath.Dir(path)), filepath.Base(path))
}

// WriteFile replaces a file in one step, so that a reader or a kill finds the
// old content or the new, whole. The directory must exist.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	err = fill(draft, data, mode)
	if err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		os.Remove(draft.Name())
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

// fill writes a new file and closes it.
func fill(file *os.File, data []byte, mode fs.FileMode) error {
	defer file.Close()
	if _, err := file.Write(data); err != nil {
		return err
	}
	if err := file.Chmod(mode); err != nil {
		return err
	}
	return file.Close()
}

// Move renames a task's directory, and creates the new parent if need be.
func Move(from, to Task) error {
	if err := os.MkdirAll(filepath.Dir(string(to)), 0o700); err != nil {
		return err
	}
	return os.Rename(string(from), string(to))
}
