package worktree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/dirfd"
)

// A file is a draft until it is whole. The draft's name is in the git directory,
// so that a kill leaves nothing for `git add -A` to find. Only if no rename leads
// from there to the file, as on another file system, is it beside the file.
const (
	draftName = ".taskr-draft"
	// A merge and an Apply may run at the same time.
	mergeDraftName = "taskr-merge-draft"
	applyDraftName = "taskr-apply-draft"
)

// replace writes the new side of a change. A file appears whole, by a rename.
func (e *edit) replace(change gitsafe.Change) (gitsafe.Stamp, error) {
	parent, err := e.top.CreateParent(change.Path)
	if err != nil {
		return gitsafe.Stamp{}, err
	}
	defer parent.Close()
	name := filepath.Base(change.Path)
	if change.To.Mode == gitsafe.Submodule {
		_ = parent.Unlink(name) // If it is still in the way, Mkdir reports that.
		return gitsafe.Stamp{}, parent.Mkdir(name)
	}
	if e.draftPath != "" {
		if err := e.replaceFromGitDir(parent, change); err == nil {
			return stampAt(parent, name)
		}
		// If the place was not the cause, the second try reports what is.
		e.draftPath = ""
	}
	if err := e.replaceFrom(draft{dir: parent, name: draftName}, parent, change); err != nil {
		return gitsafe.Stamp{}, err
	}
	return stampAt(parent, name)
}

// A draft is the name under which a file is written.
type draft struct {
	dir  dirfd.Dir
	name string
}

func (e *edit) replaceFromGitDir(parent dirfd.Dir, change gitsafe.Change) error {
	gitDir, err := dirfd.Open(filepath.Dir(e.draftPath) + "/.") // It may be a link.
	if err != nil {
		return err
	}
	defer gitDir.Close()
	return e.replaceFrom(draft{dir: gitDir, name: filepath.Base(e.draftPath)}, parent, change)
}

func (e *edit) replaceFrom(d draft, parent dirfd.Dir, change gitsafe.Change) error {
	// A removal that makes room may fail: the step that needs the room reports it.
	_ = d.dir.Unlink(d.name) // An interrupted edit may have left one.
	name := filepath.Base(change.Path)
	err := e.writeDraft(d, parent, change)
	if err == nil {
		if stat, err := parent.Lstat(name); err == nil && dirfd.IsDir(&stat) && e.removesAllBelow(change.Path) {
			_ = parent.RemoveAll(name)
		}
		err = d.dir.RenameInto(d.name, parent, name)
	}
	if err != nil {
		_ = d.dir.Unlink(d.name)
	}
	return err
}

func (e *edit) writeDraft(d draft, parent dirfd.Dir, change gitsafe.Change) error {
	if change.To.Mode == gitsafe.Symlink {
		_, err := e.dir.createLink(d.dir, d.name, change.To.Hash)
		return err
	}
	permissions, areKept := permissionsFor(parent, change)
	out, err := d.create(parent, permissions)
	if err != nil {
		return err
	}
	if areKept {
		// This undoes the umask. It fails on a file system that has no permissions.
		_ = out.Chmod(permissions)
	}
	file := treeFile{path: change.Path, entry: change.To, conversion: e.dir.conversionOf(change.Path, e.newAttributes)}
	_, err = e.dir.fillAndClose(out, file)
	return err
}

// create makes the file in parent if it can, so that it inherits that directory's group and ACL.
func (d draft) create(parent dirfd.Dir, permissions fs.FileMode) (dirfd.File, error) {
	out, err := parent.CreateElsewhere(d.dir, d.name, permissions)
	if err == nil || errors.Is(err, unix.EXDEV) {
		return out, err
	}
	return d.dir.Create(d.name, permissions)
}

// permissionsFor keeps those of the file that a change replaces, but for a change of its executable bit.
func permissionsFor(parent dirfd.Dir, change gitsafe.Change) (permissions fs.FileMode, areKept bool) {
	isExecutable := change.To.Mode == gitsafe.Executable
	stat, err := parent.Lstat(filepath.Base(change.Path))
	if err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		if isExecutable {
			return 0o777, false
		}
		return 0o666, false
	}
	permissions = fs.FileMode(stat.Mode).Perm()
	switch {
	case change.From.Mode == change.To.Mode:
	case isExecutable:
		permissions |= permissions & 0o444 >> 2 // for whoever may read it
	default:
		permissions &^= 0o111
	}
	return permissions, true
}

// removeDraft deletes what a killed edit has left in the git directory.
func (e *edit) removeDraft() {
	_ = os.Remove(e.draftPath) // There is seldom one.
}
