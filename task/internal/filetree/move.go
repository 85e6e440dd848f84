package filetree

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// A Move replaces one absolute path by another. The zero Move replaces nothing.
type Move struct{ From, To string }

// Mentions are the files that hold some path.
type Mentions struct {
	// Texts can be rewritten with [Move.Rewrite].
	Texts []string
	// Binary is one that cannot, if there is any. Texts is then incomplete.
	Binary string
}

// FindMentions searches the files at or below some paths of a directory for the
// directory's own path. It passes over Python's bytecode, whose paths Python corrects.
func FindMentions(dir string, paths []string) (Mentions, error) {
	var found Mentions
	visit := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || filepath.Ext(path) == ".pyc" {
			return err
		}
		mentions, isText, err := search(path, []byte(dir))
		if err != nil || !mentions {
			return err
		}
		name := path[len(dir)+1:]
		if !isText {
			found.Binary = name
			return fs.SkipAll
		}
		found.Texts = append(found.Texts, name)
		return nil
	}
	for _, path := range paths {
		if err := filepath.WalkDir(filepath.Join(dir, path), visit); err != nil || found.Binary != "" {
			return found, err
		}
	}
	return found, nil
}

// search maps the file, which may be too large to read.
func search(path string, text []byte) (mentions, isText bool, err error) {
	const maxTextSize = 64 << 20
	file, err := os.Open(path)
	if err != nil {
		return false, false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() < int64(len(text)) {
		return false, false, err
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return false, false, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	mentions = bytes.Contains(data, text)
	isText = mentions && len(data) <= maxTextSize && bytes.IndexByte(data, 0) < 0
	return mentions, isText, unix.Munmap(data)
}

// Rewrite applies the move to a text file, and keeps its mode and modification time.
func (m Move) Rewrite(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return err
	}
	if err := os.WriteFile(path, bytes.ReplaceAll(text, []byte(m.From), []byte(m.To)), 0o600); err != nil {
		return err
	}
	if err := os.Chmod(path, info.Mode()); err != nil {
		return err
	}
	return os.Chtimes(path, time.Time{}, info.ModTime())
}
