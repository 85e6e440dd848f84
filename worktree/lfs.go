package worktree

import (
	"bytes"
	"crypto/sha256"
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
	maxPointerSize = 1024
)

func lfsID(pointer []byte) (string, bool) {
	rest, ok := bytes.CutPrefix(pointer, []byte(lfsHeader))
	id, _, _ := strings.Cut(string(rest), "\n")
	return id, ok && len(pointer) < maxPointerSize && len(id) == 2*sha256.Size && strings.Trim(id, "0123456789abcdef") == ""
}

func (c Config) lfsPath(id string) string {
	return filepath.Join(c.Repo.CommonDir, "lfs/objects", id[:2], id[2:4], id)
}

func (d *Dir) smudgeLFS(w io.Writer, path string, blob gitsafe.Hash) error {
	pointer, err := d.Store.Blob(blob)
	if err != nil {
		return err
	}
	if id, ok := lfsID(pointer); ok {
		if content, err := os.Open(d.lfsPath(id)); err == nil {
			defer content.Close()
			sum := sha256.New()
			if _, err = io.Copy(io.MultiWriter(w, sum), content); err == nil && fmt.Sprintf("%x", sum.Sum(nil)) != id {
				err = fmt.Errorf("LFS object %s does not match its hash", content.Name())
			}
			return err
		}
		d.notice(id, fmt.Sprintf("LFS object %s is not here, so %s stays a pointer; `git lfs fetch` gets it", id[:12], path))
		if err := d.lack(id); err != nil {
			return err
		}
	}
	_, err = w.Write(pointer)
	return err
}

// cleanLFS returns a file's pointer and, with keep, stores its content.
func (d *Dir) cleanLFS(raw source, keep bool) (source, error) {
	head, err := io.ReadAll(io.LimitReader(raw.open(), maxPointerSize))
	if _, isPointer := lfsID(head); err != nil || isPointer || raw.size == 0 {
		return raw, err
	}
	sum := sha256.New()
	if _, err := raw.copyTo(sum); err != nil {
		return raw, err
	}
	id := fmt.Sprintf("%x", sum.Sum(nil))
	pointer := textSource(fmt.Sprintf("%s%s\nsize %d\n", lfsHeader, id, raw.size))
	target := d.lfsPath(id)
	if _, err := os.Stat(target); err == nil || !keep {
		return pointer, nil
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return raw, err
	}
	draft, err := os.CreateTemp(filepath.Dir(target), "taskr-")
	if err != nil {
		return raw, err
	}
	defer os.Remove(draft.Name())
	sum.Reset()
	if _, err = raw.copyTo(io.MultiWriter(draft, sum)); err == nil && fmt.Sprintf("%x", sum.Sum(nil)) != id {
		err = errors.New("it changed while it was read")
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return raw, err
	}
	return pointer, os.Rename(draft.Name(), target)
}
