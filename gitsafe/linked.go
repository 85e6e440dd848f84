package gitsafe

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const linkPrefix = "taskr."

// Linked returns the view from the worktree that [Repo.Link] registers under id.
func (r *Repo) Linked(id, root string) *Repo {
	linked := *r
	linked.Root, linked.GitDir = root, r.CommonDir+"/worktrees/"+linkPrefix+id
	return &linked
}

// Link registers a view from [Repo.Linked] as a worktree on branch, unless it
// is one. The worktree shares the repository's objects and refs but has an inert
// configuration, so git there runs no hook or monitor that a task could edit.
func (r *Repo) Link(branch string) error {
	if exists(r.GitDir + "/gitdir") {
		return nil
	}
	if err := r.writeInertCommonDir(); err != nil {
		return err
	}
	// Built aside, since git worktree prune would remove it while it is incomplete.
	draft, err := os.MkdirTemp(r.CommonDir+"/taskr", "draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	for name, text := range map[string]string{"HEAD": "ref: " + branch, "commondir": "../../taskr", "gitdir": r.Root + "/.git"} {
		if err := os.WriteFile(draft+"/"+name, []byte(text+"\n"), 0o666); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(r.GitDir), os.MkdirAll(r.CommonDir+"/worktrees", 0o777), os.Rename(draft, r.GitDir))
}

// Unlink undoes [Repo.Link].
func (r *Repo) Unlink() error {
	if !strings.HasPrefix(filepath.Base(r.GitDir), linkPrefix) {
		return nil
	}
	return os.RemoveAll(r.GitDir)
}

// NoHooks is configuration under which git runs no hook.
const NoHooks = "[core]\n\thooksPath = /dev/null\n"

func (r *Repo) writeInertCommonDir() error {
	dir := r.CommonDir + "/taskr"
	// From there git sees only some of what keeps objects alive, so it must never prune.
	text := r.inertConfig() + NoHooks + "\trepositoryformatversion = 1\n[extensions]\n\tpreciousObjects = true\n"
	if readLine(dir+"/config")+"\n" == text {
		return nil
	}
	if err := errors.Join(os.MkdirAll(dir, 0o777), os.MkdirAll(r.CommonDir+"/logs", 0o777)); err != nil {
		return err
	}
	for _, name := range []string{"HEAD", "objects", "refs", "packed-refs", "logs", "worktrees", "shallow", "info", "lfs"} {
		if err := os.Symlink("../"+name, dir+"/"+name); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	l, err := r.lock(dir + "/config")
	if err != nil {
		return err
	}
	defer l.release()
	if _, err := l.WriteString(text); err != nil {
		return err
	}
	return l.commit()
}
