package worktree

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/taskr-dev/taskr/gitsafe"
)

// Access is what a sandbox needs for git to work in the directory.
type Access struct {
	Write, Read []string
	// Pointers maps each .git entry to a file that leads to its private git directory.
	Pointers map[string]string
}

// A face is the directory or one of its submodules, as a repository.
type face struct {
	*node
	path string // of its .git entry
	meta string
}

func (f face) private() string { return f.meta + "/git" }

func pointerTo(gitDir string) string { return "gitdir: " + gitDir + "\n" }

func (d *Dir) faces() []face {
	faces := []face{{&d.root, ".git", d.Meta}}
	for i := 0; i < len(faces); i++ {
		faces[i].each(faces[i].path[:len(faces[i].path)-len(".git")], func(dir string, kid *node) {
			if path := dir + kid.Name + "/.git"; kid.is(populated) {
				faces = append(faces, face{kid, path, fmt.Sprintf("%s/modules/%.8x", d.Meta, sha256.Sum256([]byte(path)))})
			}
		})
	}
	return faces
}

// GitDir returns the private git directory.
func (d *Dir) GitDir() string { return face{meta: d.Meta}.private() }

// WriteSandboxGit points the sandbox's git directory at p, with an index of the
// last snapshot or sync. Its other branches, its stash and its settings stay.
func (d *Dir) WriteSandboxGit(p gitsafe.Private) error {
	p.Index = d.root.encodeIndex()
	if d.settings.Filters["lfs"] {
		p.Config += "[filter \"lfs\"]\n\tclean = git-lfs clean -- %f\n\tsmudge = git-lfs smudge -- %f\n"
	}
	return d.writeGitDir(d.GitDir(), p)
}

func (d *Dir) writeGitDir(dir string, p gitsafe.Private) error {
	if d.Store.WritePrivate(dir, p) == nil {
		return nil
	}
	// Something that confined code left is in the way.
	if err := errors.Join(RemoveAll(dir+".broken"), os.Rename(dir, dir+".broken")); err != nil {
		return err
	}
	return d.Store.WritePrivate(dir, p)
}

// PrepareForSandbox readies the directory for a confined run. It rewrites the
// .git files so that they lead to the sandbox's git directories, which works
// under every isolation. Afterwards [Dir.RestoreForHost] and [Dir.Link] make the
// directory safe for the user's git again.
func (d *Dir) PrepareForSandbox() (Access, error) { return d.arm(true) }

// PrepareForSandboxMounts is [Dir.PrepareForSandbox] for a sandbox that mounts
// [Access.Pointers] over the .git files. It leaves those files as they are, so
// the user's git keeps working in the directory during the run.
func (d *Dir) PrepareForSandboxMounts() (Access, error) { return d.arm(false) }

func (d *Dir) arm(swap bool) (Access, error) {
	a := Access{Read: d.Store.Dirs(), Pointers: map[string]string{}}
	top, err := openRoot(d.Path)
	if err != nil {
		return a, err
	}
	defer top.close()
	d.giveBack(top)
	for i, f := range d.faces() {
		if i > 0 && !d.present(top, f) {
			continue
		}
		text, file := pointerTo(f.private()), f.meta+"/pointer"
		if i > 0 {
			err = d.prepareModule(f)
		}
		if current, _ := os.ReadFile(file); err == nil && string(current) != text {
			err = replaceFile(file, []byte(text))
		}
		if current := top.text(f.path); err == nil && current != text && (swap || current == "") {
			err = top.put(f.path, []byte(text), 0o666)
		}
		if err != nil {
			return a, err
		}
		a.Write, a.Pointers[filepath.Join(d.Path, f.path)] = append(a.Write, f.private()), file
	}
	return a, nil
}

func (d *Dir) present(top handle, f face) bool {
	dir, err := top.parent(f.path, false)
	if err == nil {
		dir.close()
	}
	return err == nil
}

// prepareModule gives a submodule its two git directories, at its commit.
func (d *Dir) prepareModule(f face) error {
	marker := f.meta + "/commit"
	if current, _ := os.ReadFile(marker); string(current) == f.Hash.String() {
		return nil
	}
	p := gitsafe.Private{Head: f.Hash, Index: f.encodeIndex(), Config: gitsafe.NoHooks}
	if err := errors.Join(d.writeGitDir(f.private(), p), d.writeGitDir(f.meta+"/host", p)); err != nil {
		return err
	}
	return replaceFile(marker, []byte(f.Hash.String()))
}

// Link gives the directory its face to the user: a linked worktree on branch.
// The Config's Repo must come from [gitsafe.Repo.Linked]. No confined run may be under way.
func (d *Dir) Link(branch string) error {
	top, err := openRoot(d.Path)
	if err != nil {
		return err
	}
	defer top.close()
	for i, f := range d.faces() {
		gitDir := d.Repo.GitDir
		if i > 0 {
			if gitDir = f.meta + "/host"; !d.present(top, f) {
				continue
			}
			err = d.prepareModule(f)
		}
		if err == nil && top.text(f.path) != pointerTo(gitDir) {
			top.unlock(filepath.Dir(f.path))
			err = top.put(f.path, []byte(pointerTo(gitDir)), 0o666)
		}
		if err != nil {
			return err
		}
	}
	return d.Repo.Link(branch)
}

// WriteIndex makes the linked worktree's index say that the last snapshot or sync is committed.
func (d *Dir) WriteIndex() error {
	lock, err := d.Repo.LockIndex()
	if err != nil {
		return err
	}
	defer lock.Release()
	return lock.Commit(d.root.encodeIndex())
}
