package gitsafe

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe/internal/config"
	"github.com/taskr-dev/taskr/gitsafe/internal/index"
	"github.com/taskr-dev/taskr/gitsafe/internal/refs"
)

// Confined code can change anything in a sandbox git directory. So this file
// never opens one as a repository, follows no link out of it, waits for no FIFO
// in it, and reads no more than these sizes.
const (
	maxSandboxRefSize    = 4096
	maxSandboxIndexSize  = 64 << 20
	maxSandboxConfigSize = 4 << 20
)

// Private describes a sandbox git directory: the one that confined code sees.
// It borrows a store's objects, and shares nothing else with the repository.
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
	// Remotes gives it the repository's remotes, without their credentials.
	Remotes bool
	// Submodules are the paths of those that git is to take for initialised.
	Submodules []string
}

// WritePrivate creates or updates a sandbox git directory. Whatever confined
// code left there, it writes nothing outside dir.
func (s *Store) WritePrivate(dir string, p Private) error {
	if err := s.writeSandboxDir(dir, p); err != nil {
		return fmt.Errorf("write the sandbox's git directory: %w", err)
	}
	return nil
}

func (s *Store) writeSandboxDir(dir string, p Private) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Confined code may have taken the permissions away.
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll("refs", 0o700); err != nil {
		return err
	}

	files := s.inheritedFiles()
	maps.Copy(files, sandboxRefFiles(root, p, s.remoteHeads(p.Refs)))
	if p.Index != nil {
		files["index"] = string(p.Index)
	}
	if err := s.writeSandboxConfig(root, p); err != nil {
		return err
	}
	for name, text := range files {
		if err := replaceIn(root, name, text); err != nil {
			return err
		}
	}
	return nil
}

// writeSandboxConfig creates the configuration, or replaces the part that follows
// the repository if that has changed. What confined git has set stays.
func (s *Store) writeSandboxConfig(root *os.Root, p Private) error {
	const lastWritten = "taskr-clone"
	clone := s.cloneConfig(p)
	text := s.repo.inertConfig() + p.Config
	if existsIn(root, "config") {
		before := string(readAtMost(root, lastWritten, maxSandboxConfigSize))
		if before == clone {
			return nil
		}
		text = string(readAtMost(root, "config", maxSandboxConfigSize))
		if len(clone) > len(before) && strings.Contains(text, clone) {
			before = clone // taskr was killed between the two writes below
		}
		text = strings.Replace(text, before, "", 1)
	}
	if err := replaceIn(root, "config", text+clone); err != nil {
		return err
	}
	if clone == "" {
		return root.RemoveAll(lastWritten)
	}
	return replaceIn(root, lastWritten, clone)
}

// cloneConfig returns the configuration that makes a sandbox git directory look like a clone.
func (s *Store) cloneConfig(p Private) string {
	text := ""
	if p.Remotes {
		text = s.repo.remotesConfig()
	}
	for _, path := range p.Submodules {
		text += "[submodule]\n\tactive = " + config.Quote(":(literal)"+path) + "\n"
	}
	return text
}

// remoteHeads returns, by name, the files of symbolic refs such as refs/remotes/origin/HEAD.
func (s *Store) remoteHeads(copied map[string]Hash) map[string]string {
	files := map[string]string{}
	for name := range copied {
		if !strings.HasPrefix(name, "refs/remotes/") || !strings.HasSuffix(name, "/HEAD") {
			continue
		}
		ref, err := s.repo.refStorage().Reference(plumbing.ReferenceName(name))
		if err == nil && !copied[ref.Target().String()].IsZero() {
			files[name] = symbolicRefText(ref.Target().String())
		}
	}
	return files
}

// inheritedFiles returns, by name, the files that give a sandbox git directory
// the repository's objects and its rules about paths.
func (s *Store) inheritedFiles() map[string]string {
	files := map[string]string{"objects/info/alternates": strings.Join(s.Dirs(), "\n") + "\n"}
	if len(s.shallow) > 0 {
		files["shallow"] = readLine(s.repo.shallowPath()) + "\n"
	}
	settings := s.repo.Settings()
	if strings.TrimSpace(settings.Excludes) != "" {
		files["info/exclude"] = settings.Excludes
	}
	if strings.TrimSpace(settings.InfoAttributes) != "" {
		files["info/attributes"] = settings.InfoAttributes
	}
	return files
}

// LendToPrivate changes the object directories from which a sandbox git directory borrows, if that exists.
func LendToPrivate(dir string, objectDirs []string) error {
	root, err := os.OpenRoot(dir)
	if os.IsNotExist(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close()
	return replaceIn(root, "objects/info/alternates", strings.Join(objectDirs, "\n")+"\n")
}

// sandboxRefFiles returns, by name, the files that hold HEAD and the refs.
func sandboxRefFiles(root *os.Root, p Private, symbolic map[string]string) map[string]string {
	files := maps.Clone(symbolic)
	if p.Branch == "" {
		files["HEAD"] = hashRefText(p.Head)
	} else {
		files["HEAD"] = symbolicRefText(p.Branch)
		files[p.Branch] = hashRefText(p.Head)
	}

	var packed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(p.Refs)) {
		if _, isSymbolic := symbolic[name]; isSymbolic {
			continue
		}
		if plumbing.ReferenceName(name).IsBranch() {
			// If confined git moved the branch, it is loose and would hide a packed one.
			files[name] = hashRefText(p.Refs[name])
		} else {
			packed.WriteString(p.Refs[name].String() + " " + name + "\n")
		}
	}
	// git starts packed-refs with a comment. Once it has rewritten the file, that
	// may hold refs of the task's own, and must stay.
	rewrittenByGit := bytes.HasPrefix(readAtMost(root, "packed-refs", maxSandboxRefSize), []byte("#"))
	needed := packed.Len() > 0 || existsIn(root, "packed-refs")
	if needed && !rewrittenByGit {
		files["packed-refs"] = packed.String()
	}
	return files
}

func hashRefText(h Hash) string            { return h.String() + "\n" }
func symbolicRefText(target string) string { return refs.SymbolicPrefix + target + "\n" }

// PrivateAt reports whether a sandbox git directory's HEAD is certainly on
// branch and at head. If not, only confined git can tell where it is.
func PrivateAt(dir, branch string, head Hash) bool {
	return PrivateOn(dir, branch) && PrivateHas(dir, branch, head)
}

// PrivateOn reports whether a sandbox git directory's HEAD is certainly on branch.
func PrivateOn(dir, branch string) bool {
	return string(readSandboxFile(dir, "HEAD", maxSandboxRefSize)) == symbolicRefText(branch)
}

// PrivateHas reports whether a sandbox git directory's branch is certainly at tip.
func PrivateHas(dir, branch string, tip Hash) bool {
	return string(readSandboxFile(dir, branch, maxSandboxRefSize)) == hashRefText(tip)
}

// PrivateBusy is [Repo.Busy] for a sandbox git directory.
func PrivateBusy(dir string) string { return operationInProgress(dir) }

// PrivateIndex returns a sandbox git directory's index, or nothing if that is
// damaged, over 64 MiB, or of version 4, whose names can expand to any size.
func PrivateIndex(dir string) []IndexEntry {
	data := readSandboxFile(dir, "index", maxSandboxIndexSize)
	return decodeSandboxIndex(data, func(file index.File) []index.Entry { return file.Entries })
}

// PrivateResolved returns the stages of the conflicts that `git add` has ended
// in a sandbox git directory's index, for as long as git remembers them.
func PrivateResolved(dir string) []IndexEntry {
	data := readSandboxFile(dir, "index", maxSandboxIndexSize)
	if !bytes.Contains(data, []byte("REUC")) {
		return nil // which is usual, and saves decoding the file
	}
	return decodeSandboxIndex(data, index.File.Resolved)
}

func decodeSandboxIndex(data []byte, choose func(index.File) []index.Entry) []IndexEntry {
	if index.HasCompressedNames(data) {
		return nil
	}
	file, err := index.Decode(data)
	if err != nil {
		return nil
	}
	stored := choose(file)
	if err := checkIndexPaths(stored); err != nil {
		return nil
	}
	entries := make([]IndexEntry, len(stored))
	for i := range entries {
		entries[i] = fromStoredEntry(&stored[i])
	}
	return entries
}

func existsIn(root *os.Root, name string) bool {
	_, err := root.Lstat(name)
	return err == nil
}

// replaceIn writes a file by renaming a new one over it, so that it never
// writes through a link or into a FIFO.
func replaceIn(root *os.Root, name, text string) error {
	const temp = "taskr-draft"
	if dir := filepath.Dir(name); dir != "." {
		if err := root.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if err := root.RemoveAll(temp); err != nil {
		return err
	}
	file, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return root.Rename(temp, name)
}

// readSandboxFile is [readAtMost] for a directory that is not open yet.
func readSandboxFile(dir, name string, limit int64) []byte {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	return readAtMost(root, name, limit)
}

// readAtMost returns the start of a regular file, or nothing if name is
// anything else or cannot be read.
func readAtMost(root *os.Root, name string, limit int64) []byte {
	// Without O_NONBLOCK, opening a FIFO would wait for a writer.
	file, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(file, limit))
	if err != nil {
		return nil
	}
	return data
}
