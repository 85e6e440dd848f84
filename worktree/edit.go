package worktree

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
)

// draftName is a file's name until it is whole.
const draftName = ".taskr-draft"

// An edit carries the difference of two trees into the user's checkout. It
// replaces only what is as one of the trees has it, so it can be repeated.
type edit struct {
	*Dir
	top           handle
	changes       []gitsafe.Change
	removed       map[string]bool
	before, after *pattern.Attributes
	index         map[string]gitsafe.IndexEntry
}

func (d *Dir) newEdit(from, to gitsafe.Hash) (*edit, error) {
	changes, err := d.Store.Diff(from, to)
	if err != nil {
		return nil, err
	}
	e := &edit{Dir: d, changes: changes, removed: map[string]bool{}, before: d.attributesIn(from), after: d.attributesIn(to)}
	for _, c := range changes {
		e.removed[c.Path] = c.To.Mode == 0
	}
	e.top, err = openRoot(d.Path)
	return e, err
}

type state int

const (
	foreign state = iota // neither tree accounts for it
	absent
	asBefore
	asAfter
)

func (e *edit) stateOf(c gitsafe.Change) state {
	dir, err := e.top.parent(c.Path, false)
	if err != nil {
		for above := filepath.Dir(c.Path); above != "." && !errors.Is(err, unix.ENOENT); above = filepath.Dir(above) {
			if e.removed[above] {
				return absent
			}
		}
		if errors.Is(err, unix.ENOENT) || c.To.Mode == 0 {
			return absent
		}
		return foreign
	}
	defer dir.close()
	var stat unix.Stat_t
	if dir.stat(filepath.Base(c.Path), &stat) != nil {
		return absent
	}
	if isDir(&stat) {
		switch {
		case c.To.Mode == gitsafe.Submodule, c.To.Mode == 0:
			return asAfter
		case e.emptied(c.Path):
			return absent
		}
		return foreign
	}
	if known := e.index[c.Path]; known.Stamp == stampOf(&stat) && !known.Racy && known.Hash == c.From.Hash {
		return asBefore
	}
	switch {
	case e.holds(c.Path, modeOf(&stat), c.To, e.after):
		return asAfter
	case e.holds(c.Path, modeOf(&stat), c.From, e.before):
		return asBefore
	}
	return foreign
}

func (e *edit) holds(path string, mode gitsafe.Mode, want gitsafe.Entry, rules *pattern.Attributes) bool {
	if mode == 0 || mode != want.Mode && (e.settings.FileMode || !mode.IsFile() || !want.Mode.IsFile()) {
		return false
	}
	hash, _, err := e.digest(e.top, path, mode, want.Hash, e.conversionOf(rules.Of(path)), false)
	return err == nil && hash == want.Hash
}

// emptied reports whether the edit removes every file below a directory.
func (e *edit) emptied(dir string) bool {
	return filepath.WalkDir(filepath.Join(e.Path, dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !e.removed[strings.TrimPrefix(path, e.Path+"/")] {
			return fs.ErrExist
		}
		return err
	}) == nil
}

// carry makes the changes, removals first, and returns the stamps of the files that it wrote.
func (e *edit) carry(changes []gitsafe.Change) (map[string]gitsafe.Stamp, error) {
	stamps := map[string]gitsafe.Stamp{}
	for _, removals := range []bool{true, false} {
		for _, c := range changes {
			if (c.To.Mode == 0) != removals {
				continue
			}
			var err error
			switch state := e.stateOf(c); {
			case state == foreign:
			case removals:
				err = e.remove(c.Path, state == asBefore)
			case state != asAfter:
				stamps[c.Path], err = e.replace(c)
			}
			if err != nil {
				return nil, &fs.PathError{Op: "write", Path: filepath.Join(e.Path, c.Path), Err: err}
			}
		}
	}
	return stamps, nil
}

// remove unlinks a file, and then the directories that are left empty.
func (e *edit) remove(path string, unlink bool) error {
	for first := true; path != "."; path, first = filepath.Dir(path), false {
		dir, err := e.top.parent(path, false)
		if err != nil {
			continue
		}
		if first && unlink {
			err = unix.Unlinkat(int(dir), filepath.Base(path), 0)
		} else {
			_ = unix.Unlinkat(int(dir), filepath.Base(path), unix.AT_REMOVEDIR)
		}
		if dir.close(); err != nil {
			return err
		}
	}
	return nil
}

func (e *edit) replace(c gitsafe.Change) (gitsafe.Stamp, error) {
	dir, err := e.top.parent(c.Path, true)
	if err != nil {
		return gitsafe.Stamp{}, err
	}
	defer dir.close()
	name := filepath.Base(c.Path)
	if c.To.Mode == gitsafe.Submodule {
		_ = unix.Unlinkat(int(dir), name, 0)
		return gitsafe.Stamp{}, unix.Mkdirat(int(dir), name, 0o777)
	}
	_ = unix.Unlinkat(int(dir), draftName, 0)
	if _, err := e.create(dir, draftName, c.Path, c.To, e.conversionOf(e.after.Of(c.Path))); err != nil {
		return gitsafe.Stamp{}, err
	}
	var stat unix.Stat_t
	if dir.stat(name, &stat) == nil && isDir(&stat) && e.emptied(c.Path) {
		_ = dir.remove(name)
	}
	if err := unix.Renameat(int(dir), draftName, int(dir), name); err != nil {
		_ = unix.Unlinkat(int(dir), draftName, 0)
		return gitsafe.Stamp{}, err
	}
	err = dir.stat(name, &stat)
	return stampOf(&stat), err
}

// Apply carries the difference of two trees into the files, and leaves the index
// alone. It returns the paths that it skipped because they are no longer as in from.
// Only the paths that are wanted count.
func (d *Dir) Apply(from, to gitsafe.Hash, wanted func(path string) bool) (skipped []string, err error) {
	e, err := d.newEdit(from, to)
	if err != nil {
		return nil, err
	}
	defer e.top.close()
	_, err = e.carry(slices.DeleteFunc(e.changes, func(c gitsafe.Change) bool {
		if !wanted(c.Path) {
			return true
		}
		state := e.stateOf(c)
		changed := state == foreign || state == absent && c.From.Mode != 0 && c.To.Mode != 0
		if changed {
			skipped = append(skipped, c.Path)
		}
		return changed
	}))
	return skipped, err
}
