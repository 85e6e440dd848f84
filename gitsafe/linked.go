package gitsafe

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe/internal/refs"
)

// linkPrefix starts the names of taskr's entries in .git/worktrees.
const linkPrefix = "taskr."

// NoHooks is configuration under which git runs no hook from a directory. For
// those in the user's configuration, see [Repo.DisableCommands].
const NoHooks = "[core]\n\thooksPath = /dev/null\n"

// neverPrune is configuration under which git deletes no object. It continues a [core] section.
const neverPrune = "\trepositoryformatversion = 1\n[extensions]\n\tpreciousObjects = true\n"

// Linked returns the view from the worktree that [Repo.Link] registers under id.
func (r *Repo) Linked(id, root string) *Repo {
	linked := *r
	linked.Root = root
	linked.GitDir = filepath.Join(r.worktreesDir(), linkPrefix+id)
	return &linked
}

// Link registers a view from [Repo.Linked] as a worktree on branch, unless it
// is one. The worktree shares the repository's objects and refs but has an inert
// configuration, so git there runs no hook, driver or monitor that a task could edit.
func (r *Repo) Link(branch string) error {
	isRegistered := exists(r.gitPath("gitdir"))
	if isRegistered && exists(filepath.Join(r.taskrDir(), "config")) {
		return nil
	}
	if err := r.writeInertCommonDir(); err != nil {
		return fmt.Errorf("set up %s: %w", r.taskrDir(), err)
	}
	if isRegistered {
		return nil
	}
	if err := r.writeWorktreeEntry(branch); err != nil {
		return fmt.Errorf("register the worktree %s: %w", r.Root, err)
	}
	return nil
}

// writeWorktreeEntry creates r.GitDir. It is built elsewhere and then moved
// into place, because git worktree prune removes an incomplete entry.
func (r *Repo) writeWorktreeEntry(branch string) error {
	sharing := r.sharing()
	temp := filepath.Join(r.taskrDir(), "draft-"+rand.Text())
	if err := sharing.MkdirAll(temp); err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	files := map[string]string{
		"HEAD":      refs.SymbolicPrefix + branch,
		"commondir": "../../taskr",
		"gitdir":    filepath.Join(r.Root, ".git"),
	}
	for name, line := range files {
		path := filepath.Join(temp, name)
		if err := os.WriteFile(path, []byte(line+"\n"), 0o666); err != nil {
			return err
		}
		if err := sharing.Adjust(path); err != nil {
			return err
		}
	}
	return sharing.CreateIn(r.worktreesDir(), func() error {
		if err := os.RemoveAll(r.GitDir); err != nil {
			return err
		}
		return os.Rename(temp, r.GitDir)
	})
}

// Unlink undoes [Repo.Link]. It leaves any other worktree alone.
func (r *Repo) Unlink() error {
	if !strings.HasPrefix(filepath.Base(r.GitDir), linkPrefix) {
		return nil
	}
	if err := r.removeWorktreeEntry(); err != nil {
		return fmt.Errorf("unregister the worktree %s: %w", r.Root, err)
	}
	return nil
}

// removeWorktreeEntry deletes r.GitDir. The file gitdir goes first: without it,
// git takes the rest for no worktree, and `git worktree prune` removes it.
func (r *Repo) removeWorktreeEntry() error {
	if err := os.RemoveAll(r.gitPath("gitdir")); err != nil {
		return err
	}
	err := os.RemoveAll(r.GitDir)
	if errors.Is(err, unix.ENOTEMPTY) {
		return nil // a running git gc has just put its lock on HEAD there
	}
	return err
}

// writeInertCommonDir makes .git/taskr a common directory that has a
// configuration of its own, and links to the repository for everything else.
func (r *Repo) writeInertCommonDir() error {
	if err := r.writeOverrides(); err != nil { // this creates the directory
		return err
	}
	if err := r.writeRemotes(); err != nil {
		return err
	}
	configPath := filepath.Join(r.taskrDir(), "config")
	// From there git sees only some of what keeps objects alive, so it must never prune.
	config := noBackgroundWork + NoHooks + neverPrune + includeText(overridesName) + includeText(remotesName)
	// The user's git appends to it, as for `git push -u`.
	if strings.HasPrefix(readOptional(configPath), config) {
		return nil // the configuration is written last, so the links are there too
	}

	// git could not create this directory through a dangling link.
	if err := r.sharing().MkdirAll(r.commonPath("logs")); err != nil {
		return err
	}
	shared := []string{"HEAD", "objects", "refs", "packed-refs", "logs", "worktrees", "shallow", "info", "lfs"}
	for _, name := range shared {
		err := os.Symlink(filepath.Join("..", name), filepath.Join(r.taskrDir(), name))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return r.replaceFile(configPath, config)
}
