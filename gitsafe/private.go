package gitsafe

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Private describes a git directory that borrows a store's objects and shares
// nothing else with the repository.
type Private struct {
	Head Hash
	// Branch is the full name of the ref that holds Head. If empty, HEAD is detached.
	Branch string
	// Refs are further refs, by full name.
	Refs map[string]Hash
	// Index is an encoded index. If nil, the one there stays.
	Index []byte
	// Config follows the built-in configuration. One that exists is left alone.
	Config string
}

// WritePrivate creates or updates a private git directory. Whatever confined
// code left there, it writes nothing outside dir.
func (s *Store) WritePrivate(dir string, p Private) error {
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	settings := s.repo.Settings()
	files := map[string]string{
		"HEAD":                    p.Head.String() + "\n",
		"objects/info/alternates": strings.Join(s.Dirs(), "\n") + "\n",
	}
	if p.Branch != "" {
		files["HEAD"], files[p.Branch] = "ref: "+p.Branch+"\n", files["HEAD"]
	}
	if p.Index != nil {
		files["index"] = string(p.Index)
	}
	if len(s.shallow) > 0 {
		files["shallow"] = readLine(s.repo.CommonDir+"/shallow") + "\n"
	}
	if _, err := root.Lstat("config"); err != nil {
		files["config"] = s.repo.inertConfig() + p.Config
	}
	for name, text := range map[string]string{"info/exclude": settings.Excludes, "info/attributes": settings.InfoAttributes} {
		if strings.TrimSpace(text) != "" {
			files[name] = text
		}
	}
	var packed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(p.Refs)) {
		if strings.HasPrefix(name, "refs/heads/") {
			files[name] = p.Refs[name].String() + "\n" // loose, to outrank a copy that was moved
		} else {
			packed.WriteString(p.Refs[name].String() + " " + name + "\n")
		}
	}
	// Once git inside has packed refs of its own there, the file is no longer ours to replace.
	if _, absent := root.Lstat("packed-refs"); (packed.Len() > 0 || absent == nil) && !strings.HasPrefix(readStart(root, "packed-refs", smallFile), "#") {
		files["packed-refs"] = packed.String()
	}
	err = root.MkdirAll("refs", 0o700)
	for name, text := range files {
		if err == nil {
			err = replaceIn(root, name, text)
		}
	}
	return err
}

func replaceIn(root *os.Root, name, text string) error {
	const draft = "taskr-draft"
	if dir := filepath.Dir(name); dir != "." {
		if err := root.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	_ = root.RemoveAll(draft)
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return root.Rename(draft, name)
}

const smallFile = 4096

// readStart reads the start of a regular file, and does not wait for a FIFO.
func readStart(root *os.Root, name string, limit int64) string {
	file, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(file, limit))
	return string(data)
}

// PrivateAt reports whether a private git directory's HEAD is plainly still on
// branch and at head. Otherwise only confined git can tell where it is.
func PrivateAt(dir, branch string, head Hash) bool {
	return PrivateOn(dir, branch) && PrivateHas(dir, branch, head)
}

// PrivateOn reports whether a private git directory's HEAD is plainly on branch.
func PrivateOn(dir, branch string) bool {
	return privateFile(dir, "HEAD", smallFile) == "ref: "+branch+"\n"
}

// PrivateBusy is [Repo.Busy] for a private git directory.
func PrivateBusy(dir string) string { return busy(dir) }

// PrivateIndex returns a private git directory's index, or nothing if that is
// damaged, over 64 MiB, or of version 4, whose names can unfold to any size.
func PrivateIndex(dir string) []IndexEntry {
	data := privateFile(dir, "index", 64<<20)
	if strings.HasPrefix(data, "DIRC\x00\x00\x00\x04") {
		return nil
	}
	entries, _, _ := parseIndex([]byte(data))
	return entries
}

// PrivateHas reports whether a private git directory's branch is plainly still at tip.
func PrivateHas(dir, branch string, tip Hash) bool {
	return privateFile(dir, branch, smallFile) == tip.String()+"\n"
}

func privateFile(dir, name string, limit int64) string {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return ""
	}
	defer root.Close()
	return readStart(root, name, limit)
}
