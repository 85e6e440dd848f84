package worktree

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/dirfd"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// draftName is a file's name until it is whole.
const draftName = ".taskr-draft"

// Apply makes in the files the changes that lead from one tree to another, for
// the paths that wanted accepts. It leaves the index alone. It returns the paths
// that it skipped because they have changed since from.
func (d *Dir) Apply(from, to gitsafe.Hash, wanted func(path string) bool) (skipped []string, err error) {
	e, err := d.openEdit(from, to)
	if err != nil {
		return nil, err
	}
	defer e.close()
	changes, skipped := e.choose(wanted)
	_, err = e.apply(changes)
	return skipped, err
}

// Applicable returns the changes that [Dir.Apply] would make.
func (d *Dir) Applicable(from, to gitsafe.Hash, wanted func(path string) bool) ([]gitsafe.Change, error) {
	e, err := d.openEdit(from, to)
	if err != nil {
		return nil, err
	}
	defer e.close()
	changes, _ := e.choose(wanted)
	return changes, nil
}

// choose divides the wanted changes into those that can be made and the paths that the user has changed.
func (e *edit) choose(wanted func(path string) bool) (changes []gitsafe.Change, skipped []string) {
	for _, change := range e.changes {
		if !wanted(change.Path) {
			continue
		}
		state := e.stateOf(change)
		isModification := change.From.Mode != 0 && !isRemoval(change)
		deletedByUser := state == absent && isModification
		if state == changedByUser || deletedByUser {
			skipped = append(skipped, change.Path)
			continue
		}
		changes = append(changes, change)
	}
	return changes, skipped
}

// An edit makes in the user's checkout the changes between two trees. It replaces
// only files that match one of the trees, so it loses nothing of the user's, and
// can be repeated after an interruption.
type edit struct {
	dir     *Dir
	top     dirfd.Dir
	changes []gitsafe.Change
	// removed holds the paths that only the old tree has.
	removed       map[string]bool
	oldAttributes *pattern.Attributes
	newAttributes *pattern.Attributes
	// index, if set, is the checkout's index by path. Its stamps save reading files.
	index map[string]gitsafe.IndexEntry
}

// openEdit returns an edit, which the caller must close.
func (d *Dir) openEdit(from, to gitsafe.Hash) (*edit, error) {
	changes, err := d.Store.Diff(from, to)
	if err != nil {
		return nil, fmt.Errorf("compare trees %s and %s: %w", from, to, err)
	}
	removed := map[string]bool{}
	for _, change := range changes {
		removed[change.Path] = isRemoval(change)
	}
	top, err := dirfd.Open(d.Path)
	if err != nil {
		return nil, err
	}
	return &edit{
		dir:           d,
		top:           top,
		changes:       changes,
		removed:       removed,
		oldAttributes: d.attributesInTree(from),
		newAttributes: d.attributesInTree(to),
	}, nil
}

func (e *edit) close() {
	e.top.Close()
}

func isRemoval(change gitsafe.Change) bool {
	return change.To.Mode == 0
}

// A pathState says what is on disk at the path of a change.
type pathState int

const (
	changedByUser pathState = iota // something that neither tree accounts for
	absent                         // nothing, or only what the edit itself removes
	matchesOld
	matchesNew
)

func (e *edit) stateOf(change gitsafe.Change) pathState {
	parent, err := e.top.OpenParent(change.Path)
	if err != nil {
		// Unless it is missing, a file or a link stands where a directory belongs.
		if errors.Is(err, unix.ENOENT) || isRemoval(change) || e.removesAncestorOf(change.Path) {
			return absent
		}
		return changedByUser
	}
	defer parent.Close()
	stat, err := parent.Lstat(filepath.Base(change.Path))
	if err != nil {
		return absent
	}
	if dirfd.IsDir(&stat) {
		return e.stateOfDirectory(change)
	}
	indexed := e.index[change.Path]
	indexIsCurrent := indexed.Stamp == statcache.StampOf(&stat) && !indexed.Racy
	mode := statcache.ModeOf(&stat)
	switch {
	case indexIsCurrent && indexed.Hash == change.From.Hash:
		return matchesOld
	case e.matches(change.Path, mode, change.To, e.newAttributes):
		return matchesNew
	case e.matches(change.Path, mode, change.From, e.oldAttributes):
		return matchesOld
	}
	return changedByUser
}

// stateOfDirectory is stateOf for a path at which the disk has a directory.
func (e *edit) stateOfDirectory(change gitsafe.Change) pathState {
	switch {
	case change.To.Mode == gitsafe.Submodule, isRemoval(change):
		return matchesNew
	case e.removesAllBelow(change.Path):
		return absent
	}
	return changedByUser
}

// matches reports whether the file at path, which has mode on disk, is a tree's entry.
func (e *edit) matches(path string, mode gitsafe.Mode, entry gitsafe.Entry, rules *pattern.Attributes) bool {
	sameMode := mode != 0 && mode == entry.Mode
	// Without core.fileMode, the executable bit on disk means nothing.
	modeIsIrrelevant := !e.dir.settings.FileMode && mode.IsFile() && entry.Mode.IsFile()
	if !sameMode && !modeIsIrrelevant {
		return false
	}
	return e.dir.isUnchanged(e.top, e.dir.newDiskFile(path, mode, entry.Hash, rules))
}

// removesAncestorOf reports whether the edit removes a file that stands where path needs a directory.
func (e *edit) removesAncestorOf(path string) bool {
	for ancestor := filepath.Dir(path); ancestor != "."; ancestor = filepath.Dir(ancestor) {
		if e.removed[ancestor] {
			return true
		}
	}
	return false
}

// removesAllBelow reports whether the edit removes every file below a directory.
func (e *edit) removesAllBelow(dir string) bool {
	err := filepath.WalkDir(filepath.Join(e.dir.Path, dir), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relative := strings.TrimPrefix(path, e.dir.Path+"/")
		if !entry.IsDir() && !e.removed[relative] {
			return fs.ErrExist
		}
		return nil
	})
	return err == nil
}

// apply makes changes, and returns the stamps of the files that it wrote. It
// passes over the paths that the user has changed.
func (e *edit) apply(changes []gitsafe.Change) (map[string]gitsafe.Stamp, error) {
	// Removals come first, because a new file may take the name of a directory, or the reverse.
	for _, change := range changes {
		if !isRemoval(change) {
			continue
		}
		if err := e.remove(change); err != nil {
			return nil, e.dir.pathError("write", change.Path, err)
		}
	}
	stamps := map[string]gitsafe.Stamp{}
	for _, change := range changes {
		if isRemoval(change) {
			continue
		}
		if state := e.stateOf(change); state == changedByUser || state == matchesNew {
			continue
		}
		stamp, err := e.replace(change)
		if err != nil {
			return nil, e.dir.pathError("write", change.Path, err)
		}
		stamps[change.Path] = stamp
	}
	return stamps, nil
}

// remove unlinks a file, and then the directories that this leaves empty.
func (e *edit) remove(change gitsafe.Change) error {
	switch e.stateOf(change) {
	case changedByUser:
		return nil
	case matchesOld:
		if err := e.unlink(change.Path); err != nil {
			return err
		}
	default:
		e.removeIfEmpty(change.Path) // It may be a submodule's directory.
	}
	for dir := filepath.Dir(change.Path); dir != "."; dir = filepath.Dir(dir) {
		e.removeIfEmpty(dir)
	}
	return nil
}

func (e *edit) unlink(path string) error {
	parent, err := e.top.OpenParent(path)
	if err != nil {
		return nil // The file has gone with its directory.
	}
	defer parent.Close()
	return parent.Unlink(filepath.Base(path))
}

func (e *edit) removeIfEmpty(dir string) {
	parent, err := e.top.OpenParent(dir)
	if err != nil {
		return
	}
	defer parent.Close()
	_ = parent.Rmdir(filepath.Base(dir))
}

// replace writes the new side of a change. A file appears whole, by a rename.
func (e *edit) replace(change gitsafe.Change) (gitsafe.Stamp, error) {
	parent, err := e.top.CreateParent(change.Path)
	if err != nil {
		return gitsafe.Stamp{}, err
	}
	defer parent.Close()
	name := filepath.Base(change.Path)
	// Below, a removal that makes room may fail: the step that needs the room reports it.
	if change.To.Mode == gitsafe.Submodule {
		_ = parent.Unlink(name)
		return gitsafe.Stamp{}, parent.Mkdir(name)
	}
	_ = parent.Unlink(draftName) // An interrupted edit may have left one.
	file := treeFile{path: change.Path, entry: change.To, conversion: e.dir.conversionOf(change.Path, e.newAttributes)}
	if _, err := e.dir.create(parent, draftName, file); err != nil {
		return gitsafe.Stamp{}, err
	}
	stat, err := parent.Lstat(name)
	if err == nil && dirfd.IsDir(&stat) && e.removesAllBelow(change.Path) {
		_ = parent.RemoveAll(name)
	}
	if err := parent.Rename(draftName, name); err != nil {
		_ = parent.Unlink(draftName)
		return gitsafe.Stamp{}, err
	}
	// The rename has changed the ctime.
	return stampAt(parent, name)
}
