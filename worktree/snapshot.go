package worktree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
)

// Snapshot stores the directory's files and returns their tree. The files of
// tracked count even where they are ignored. A submodule stays at its commit.
func (d *Dir) Snapshot(tracked gitsafe.Hash) (gitsafe.Hash, error) {
	if err := d.track(&d.root, tracked); err != nil {
		return gitsafe.Hash{}, err
	}
	return d.snapshot(false)
}

// SnapshotCheckout is Snapshot for the user's own checkout, whose index says
// what is tracked. It changes nothing there.
func (d *Dir) SnapshotCheckout(head gitsafe.Hash) (gitsafe.Hash, error) {
	var stat unix.Stat_t
	if path := d.Repo.IndexPath(false); unix.Stat(path, &stat) != nil || stampOf(&stat) != d.index {
		index, err := d.Store.ReadIndex(path)
		if err == nil && d.root.Hash.IsZero() {
			err = d.track(&d.root, head)
		}
		if err != nil {
			return gitsafe.Hash{}, err
		}
		d.root.follow(index)
		d.index, d.unsaved = stampOf(&stat), true
	}
	return d.snapshot(true)
}

// Staged returns the tree that git is about to commit.
func (d *Dir) Staged(head gitsafe.Hash) (gitsafe.Hash, error) {
	index, err := d.Store.ReadIndex(d.Repo.IndexPath(true))
	if err != nil {
		return gitsafe.Hash{}, err
	}
	if i := slices.IndexFunc(index, func(e gitsafe.IndexEntry) bool { return e.Stage != 0 }); i >= 0 {
		return gitsafe.Hash{}, &gitsafe.RepoError{Problem: "the index has unmerged entries, such as " + index[i].Name, Remedy: "resolve the conflicts and `git add` the files"}
	}
	root := newNode(gitsafe.Entry{Mode: gitsafe.Dir})
	if err := d.track(&root, head); err != nil {
		return gitsafe.Hash{}, err
	}
	for i := range index {
		index[i].Sparse = true // so that all of it counts with no file on disk
	}
	root.follow(slices.DeleteFunc(index, func(e gitsafe.IndexEntry) bool { return e.Intent }))
	root.keepSparse()
	return d.storeRoot(&root)
}

func (d *Dir) snapshot(checkout bool) (tree gitsafe.Hash, err error) {
	s, err := d.scan(checkout)
	if err != nil {
		return tree, err
	}
	defer s.top.close()
	if err = s.checkLimits(); err == nil {
		err = s.forSuspects(s.store)
	}
	if err == nil {
		tree, err = d.storeRoot(&d.root)
	}
	if err != nil {
		d.load()
		return tree, err
	}
	if s.lostTracked.Load() {
		d.index = gitsafe.Stamp{} // a file that comes back is still tracked
	}
	if !checkout && d.unsaved {
		d.root.each("", func(_ string, kid *node) { kid.set(untracked, false) })
	}
	return tree, d.save()
}

func (s *scan) forSuspects(job func(suspect) error) error {
	workers := newPool()
	for _, file := range s.suspects {
		workers.Go(func() error {
			err := job(file)
			if _, explained := errors.AsType[*Error](err); err != nil && !explained {
				return &fs.PathError{Op: "read", Path: filepath.Join(s.Path, file.path), Err: err}
			}
			return err
		})
	}
	return workers.Wait()
}

func (s *scan) store(file suspect) error {
	mode := file.mode
	if mode.IsFile() && !s.settings.FileMode {
		if mode = gitsafe.Regular; file.Mode.IsFile() && !file.Hash.IsZero() {
			mode = file.Mode
		}
	}
	c := s.conversionOf(s.attributes.Of(file.path))
	if c.opaque != "" && mode.IsFile() && !file.moved && !file.Hash.IsZero() && s.checkout {
		return nil // racy, but the index's word is all there is
	}
	hash, stamp, err := s.digest(s.top, file.path, file.mode, file.Hash, c, true)
	if errors.Is(err, unix.EACCES) && !s.checkout {
		s.top.unlock(file.path)
		hash, stamp, err = s.digest(s.top, file.path, file.mode, file.Hash, c, true)
	}
	if errors.Is(err, unix.ENOENT) {
		err = nil // removed since the scan: a zero hash leaves it out
	}
	file.set(stale, file.is(stale) || hash != file.Hash || mode != file.Mode)
	file.set(racy, isRacy(stamp, s.now))
	file.Mode, file.Hash, file.stamp = mode, hash, stamp
	return err
}

// digest returns the blob for a file that was old and, with keep, stores it.
func (d *Dir) digest(top handle, path string, mode gitsafe.Mode, old gitsafe.Hash, c conversion, keep bool) (hash gitsafe.Hash, stamp gitsafe.Stamp, err error) {
	var content source
	if mode == gitsafe.Symlink {
		c = conversion{}
		content, stamp, err = linkSource(top, path)
	} else {
		file, stat, openErr := top.file(path)
		if openErr != nil {
			return hash, stamp, openErr
		}
		defer file.Close()
		stamp = stampOf(stat)
		content, err = d.clean(file, stat.Size, old, c, keep)
	}
	if err != nil {
		return hash, stamp, err
	}
	if hash, err = content.hash(); err != nil || hash == old || !keep {
		return hash, stamp, err
	}
	if c.opaque != "" {
		return hash, stamp, c.refusal(path)
	}
	hash, err = d.Store.WriteBlob(content.open(), content.size)
	return hash, stamp, err
}

func linkSource(top handle, path string) (source, gitsafe.Stamp, error) {
	parent, err := top.parent(path, false)
	if err != nil {
		return source{}, gitsafe.Stamp{}, err
	}
	defer parent.close()
	var stat unix.Stat_t
	if err := parent.stat(filepath.Base(path), &stat); err != nil {
		return source{}, gitsafe.Stamp{}, err
	}
	text, err := parent.readlink(filepath.Base(path))
	return textSource(text), stampOf(&stat), err
}

func (d *Dir) storeRoot(root *node) (gitsafe.Hash, error) {
	_, err := root.seal(d.Store)
	if err == nil && root.Hash.IsZero() {
		root.Hash, err = d.Store.WriteTree(nil)
	}
	return root.Hash, err
}

// seal stores the trees that have changed or, with no store, forgets their hashes.
func (n *node) seal(store *gitsafe.Store) (changed bool, err error) {
	changed = n.is(stale)
	n.set(stale, false)
	if n.contents == nil {
		return changed, nil
	}
	if n.Mode == gitsafe.Submodule {
		store = nil
	}
	for i := range n.kids {
		below, err := n.kids[i].seal(store)
		if err != nil {
			return false, err
		}
		changed = changed || below
	}
	switch {
	case !changed:
		return false, nil
	case n.Mode == gitsafe.Submodule:
		n.tree = gitsafe.Hash{}
		return true, nil
	}
	var entries []gitsafe.Entry
	for i := range n.kids {
		if !n.kids[i].Hash.IsZero() {
			entries = append(entries, n.kids[i].Entry)
		}
	}
	if n.Hash = (gitsafe.Hash{}); store != nil && len(entries) > 0 {
		n.Hash, err = store.WriteTree(entries)
	}
	return true, err
}

// ChangedSubmodules lists the submodules whose files differed from their commit
// at the last snapshot, which does not hold those changes.
func (d *Dir) ChangedSubmodules() []string {
	var paths []string
	d.root.each("", func(dir string, kid *node) {
		if kid.is(populated) && kid.tree.IsZero() {
			paths = append(paths, dir+kid.Name)
		}
	})
	return paths
}

func (s *scan) checkLimits() error {
	var files, bytes int64
	counts, sizes := map[string]int64{}, map[string]int64{}
	for _, file := range s.suspects {
		if file.Hash.IsZero() || file.stamp != (gitsafe.Stamp{}) && file.moved {
			top, _, _ := strings.Cut(file.path, "/")
			files, bytes, counts[top], sizes[file.path] = files+1, bytes+file.size, counts[top]+1, file.size
		}
	}
	refuse := func(total, limit int64, unit string, by map[string]int64) error {
		names := slices.SortedFunc(maps.Keys(by), func(a, b string) int { return cmp.Compare(by[b], by[a]) })
		names = names[:min(len(names), 5)]
		for i, name := range names {
			names[i] = fmt.Sprintf("%s (%d)", name, by[name])
		}
		return &Error{
			fmt.Sprintf("%s has %d new or changed %s, and the limit is %d; the largest: %s", s.Path, total, unit, limit, strings.Join(names, ", ")),
			"the files are kept: remove or ignore them, or raise limits." + unit + " in your own settings",
		}
	}
	if files > s.Limits.Files {
		return refuse(files, s.Limits.Files, "files", counts)
	}
	if bytes > s.Limits.Bytes {
		return refuse(bytes, s.Limits.Bytes, "bytes", sizes)
	}
	return nil
}
