package worktree

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

const (
	lfsHeader      = "version https://git-lfs.github.com/spec/v1\noid sha256:"
	lfsIDLength    = 2 * sha256.Size
	maxPointerSize = 1024
)

// parseLFSPointer returns the id of the object that data points to, if it is a pointer.
func parseLFSPointer(data []byte) (id string, isPointer bool) {
	rest, hasHeader := bytes.CutPrefix(data, []byte(lfsHeader))
	if !hasHeader || len(data) >= maxPointerSize {
		return "", false
	}
	id, _, _ = strings.Cut(string(rest), "\n")
	isHex := strings.Trim(id, "0123456789abcdef") == ""
	return id, isHex && len(id) == lfsIDLength
}

// lfsPath returns where git-lfs keeps an object.
func (c Config) lfsPath(id string) string {
	return filepath.Join(c.Repo.CommonDir, "lfs", "objects", id[:2], id[2:4], id)
}

// findLFSObject also looks in the git directories of the submodules.
func (c Config) findLFSObject(id string) (path string, found bool) {
	paths := []string{c.lfsPath(id)}
	for _, objects := range c.Store.Dirs() {
		if strings.HasPrefix(objects, c.Repo.CommonDir+"/") {
			paths = append(paths, filepath.Join(filepath.Dir(objects), "lfs", "objects", id[:2], id[2:4], id))
		}
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			return path, true
		}
	}
	return "", false
}

// smudgeLFS writes the object that a blob points to. If the blob is no pointer,
// or the repository does not have the object, it writes the blob itself.
func (d *Dir) smudgeLFS(w io.Writer, path string, blob gitsafe.Hash) error {
	pointer, err := d.Store.Blob(blob)
	if err != nil {
		return err
	}
	if id, isPointer := parseLFSPointer(pointer); isPointer {
		if stored, found := d.findLFSObject(id); found {
			object, err := os.Open(stored)
			if err != nil {
				return err
			}
			defer object.Close()
			return copyLFSObject(w, object, id)
		}
		d.notice(id, fmt.Sprintf("LFS object %s is not here, so %s stays a pointer; `git lfs fetch` gets it", id[:12], path))
		if err := d.noteMissing(id); err != nil {
			return err
		}
	}
	_, err = w.Write(pointer)
	return err
}

func copyLFSObject(w io.Writer, object *os.File, id string) error {
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(w, sum), object); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != id {
		return fmt.Errorf("LFS object %s does not match its hash", object.Name())
	}
	return nil
}

// cleanLFS returns the pointer for a file's content. As with git-lfs, content
// that is empty or is a pointer already stays as it is.
func cleanLFS(raw source) (source, error) {
	head, err := io.ReadAll(io.LimitReader(raw.open(), maxPointerSize))
	if err != nil {
		return source{}, err
	}
	if _, isPointer := parseLFSPointer(head); isPointer || raw.size == 0 {
		return raw, nil
	}
	sum := sha256.New()
	if err := raw.copyTo(sum); err != nil {
		return source{}, err
	}
	id := hex.EncodeToString(sum.Sum(nil))
	pointer := textSource(fmt.Sprintf("%s%s\nsize %d\n", lfsHeader, id, raw.size))
	pointer.lfsID = id
	return pointer, nil
}

// storeLFSObject adds content to the repository's LFS objects, unless it is there.
func (d *Dir) storeLFSObject(id string, content source) error {
	target := d.lfsPath(id)
	if _, err := os.Stat(target); err == nil {
		return nil
	}
	draft, err := d.Repo.CreateTemp(filepath.Dir(target), "taskr-", 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	sum := sha256.New()
	if err := content.copyTo(io.MultiWriter(draft, sum)); err != nil {
		draft.Close()
		return err
	}
	if err := draft.Close(); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != id {
		return errors.New("it changed while it was read")
	}
	return os.Rename(draft.Name(), target)
}
