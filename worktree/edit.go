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

// Apply makes in the files the changes that lead from one tree to another, for
// the paths that wanted accepts. It leaves the index alone. It returns the paths
// that it skipped because they have changed since from. If a file is to become a
// directory or the reverse, and something is in the way of that, it changes nothing.
func (d *Dir) Apply(from, to gitsafe.Hash, wanted func(path string) bool) (skipped []string, err error) {
	e, err := d.openEdit(from, to)
	if err != nil {
		return nil, err
	}
	defer e.close()
	changes, skipped := e.choose(wanted)
	if err := e.checkRoom(wanted, changes); err != nil {
		return nil, err
	}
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

// checkRoom returns a [gitsafe.ConflictError] if the chosen changes do not remove all
// that is in the way of a wanted file. From then on, only their removals count.
func (e *edit) checkRoom(wanted func(path string) bool, chosen []gitsafe.Change) error {
	e.removed = map[string]bool{}
	for _, change := range chosen {
		e.removed[change.Path] = isRemoval(change)
	}
	for _, change := range e.changes {
		needsRoom := !isRemoval(change) && change.To.Mode != gitsafe.Submodule
		if !needsRoom || !wanted(change.Path) {
			continue
		}
		if obstacles := e.obstaclesTo(change.Path); len(obstacles) > 0 {
			return &gitsafe.ConflictError{
				Problem: fmt.Sprintf("nothing is applied: the new file %s has files of yours in its way: %s", gitsafe.JoinPaths([]string{change.Path}), listPaths(obstacles)),
				Remedy:  "move them, and run the command again",
			}
		}
	}
	return nil
}

// obstaclesTo lists the files that stay although they lie above or below a path.
func (e *edit) obstaclesTo(path string) []string {
	for dir := path; dir != "."; dir = filepath.Dir(dir) {
		parent, err := e.top.OpenParent(dir)
		if err != nil {
			continue
		}
		stat, err := parent.Lstat(filepath.Base(dir))
		parent.Close()
		switch {
		case err != nil:
		case dir == path && dirfd.IsDir(&stat):
			return e.stayingBelow(dir)
		case dir != path && !dirfd.IsDir(&stat) && !e.removed[dir]:
			return []string{dir}
		}
		break
	}
	return nil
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
	// draftPath is where a new file waits for its rename, out of git's sight. It is
	// empty once that place has proved useless.
	draftPath string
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
		draftPath:     filepath.Join(d.Repo.GitDir, applyDraftName),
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
func (e *edit) removesAllBelow(dir string) bool { return len(e.stayingBelow(dir)) == 0 }

// stayingBelow lists the files below a directory that the edit does not remove, and what cannot be read there.
func (e *edit) stayingBelow(dir string) []string {
	var staying []string
	_ = filepath.WalkDir(filepath.Join(e.dir.Path, dir), func(path string, entry fs.DirEntry, err error) error {
		relative := strings.TrimPrefix(path, e.dir.Path+"/")
		if err != nil || (!entry.IsDir() && !e.removed[relative]) {
			staying = append(staying, relative)
		}
		return nil
	})
	return staying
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
