package worktree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// Two kinds of content are withheld from every snapshot: the files that
// Config.Exclude and Config.ExcludeBlobs name, and edits that the user has hidden
// from git with `git update-index --skip-worktree` or `--assume-unchanged`.

// excludeByContent reports whether a file has the bytes of an excluded blob, and notes its path if so.
func (s *scan) excludeByContent(path string, mode gitsafe.Mode, size int64) bool {
	if !mode.IsFile() || !s.dir.excludedSizes[size] {
		return false
	}
	file := diskFile{path: path, mode: mode}
	opened, err := file.open(s.top)
	if errors.Is(err, unix.EACCES) && !s.options.userCheckout {
		s.top.MakeAccessible(path)
		opened, err = file.open(s.top)
	}
	if err != nil {
		return false // Nor can it be stored, and that step reports why.
	}
	defer opened.close()
	hash, err := opened.raw.blobHash()
	if err != nil || !s.dir.isExcludedBlob(hash) {
		return false
	}
	s.dir.excludedByContent.Store(path, true)
	return true
}

func (d *Dir) isExcludedBlob(hash gitsafe.Hash) bool {
	_, found := d.ExcludeBlobs[hash]
	return found
}

// ExcludedByContent lists the files that Config.ExcludeBlobs has kept out since [Open], sorted.
func (d *Dir) ExcludedByContent() []string {
	var paths []string
	for key := range d.excludedByContent.Range {
		if path, ok := key.(string); ok {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Hidden lists the tracked files whose state on disk the last snapshot passed over, sorted.
func (d *Dir) Hidden() []string {
	var paths []string
	d.cache.Root.Walk("", func(prefix string, node *statcache.Node) {
		if node.IsHidden() {
			paths = append(paths, prefix+node.Name)
		}
	})
	slices.Sort(paths)
	return paths
}

// indexStamp returns the stamp of the host's index, and whether the cache has seen that very index.
func (d *Dir) indexStamp() (stamp gitsafe.Stamp, isKnown bool) {
	var stat unix.Stat_t
	if err := unix.Stat(d.Repo.IndexPath(false), &stat); err != nil {
		return gitsafe.Stamp{}, false // A new repository has no index yet.
	}
	stamp = statcache.StampOf(&stat)
	return stamp, stamp == d.cache.IndexStamp
}

// hideAsHostIndexDoes hides the files that the user's git hides in a linked
// worktree. What a sparse checkout has taken off the disk is not among them.
func (d *Dir) hideAsHostIndexDoes(entries func() []gitsafe.IndexEntry) {
	stamp, isKnown := d.indexStamp()
	if isKnown {
		return
	}
	hidden := map[string]bool{}
	for _, entry := range entries() {
		isSkippedOnDisk := entry.Sparse && d.exists(entry.Name)
		if entry.AssumeUnchanged || isSkippedOnDisk {
			hidden[entry.Name] = true
		}
	}
	d.cache.Root.Walk("", func(prefix string, node *statcache.Node) {
		node.Sparse = len(hidden) > 0 && hidden[prefix+node.Name]
	})
	d.cache.IndexStamp = stamp
	d.cacheChanged = true
}

// unhideMissing lets a sync write the hidden files that are not on disk.
func (d *Dir) unhideMissing() {
	d.cache.Root.Walk("", func(prefix string, node *statcache.Node) {
		node.Sparse = node.IsHidden() && d.exists(prefix+node.Name)
	})
}

func (d *Dir) exists(path string) bool {
	_, err := os.Lstat(filepath.Join(d.Path, path))
	return err == nil
}

// keepHidden carries the marks that hide a file over from the host's index to new entries.
func (d *Dir) keepHidden(entries []gitsafe.IndexEntry) {
	hidden := d.Hidden()
	if len(hidden) == 0 {
		return
	}
	marked := map[string]gitsafe.IndexEntry{}
	for _, old := range d.hostIndex() {
		if _, isHidden := slices.BinarySearch(hidden, old.Name); isHidden {
			marked[old.Name] = old
		}
	}
	for i := range entries {
		old := marked[entries[i].Name]
		entries[i].Sparse = old.Sparse
		entries[i].AssumeUnchanged = old.AssumeUnchanged
	}
}

// CheckWithheld refuses commits that add an excluded file or change a hidden one.
func (d *Dir) CheckWithheld(commits []gitsafe.Hash) error {
	hidden := d.Hidden()
	if len(hidden) == 0 && len(d.Exclude) == 0 && len(d.ExcludeBlobs) == 0 {
		return nil
	}
	for _, hash := range commits {
		changes, err := d.ownChanges(hash)
		if err != nil {
			return fmt.Errorf("list the changes of %s: %w", hash, err)
		}
		for _, change := range changes {
			_, isHidden := slices.BinarySearch(hidden, change.Path)
			isExcluded := d.excluded[change.Path] || d.isExcludedBlob(change.To.Hash)
			switch {
			case isRemoval(change):
			case change.From.Mode == 0 && isExcluded:
				return &Error{Problem: fmt.Sprintf("%.12s adds %q, which is a copy of your own file", hash, change.Path)}
			case isHidden:
				return &Error{Problem: fmt.Sprintf("%.12s changes %q, whose edits you have hidden from git", hash, change.Path)}
			}
		}
	}
	return nil
}

// ownChanges returns what a commit changes in its first parent, unless it has that from another parent.
func (d *Dir) ownChanges(hash gitsafe.Hash) ([]gitsafe.Change, error) {
	commit, err := d.Store.Commit(hash)
	if err != nil {
		return nil, err
	}
	if len(commit.Parents) == 0 {
		return d.Store.Diff(gitsafe.Hash{}, commit.Tree)
	}
	var own []gitsafe.Change
	for i, hash := range commit.Parents {
		parent, err := d.Store.Commit(hash)
		if err != nil {
			return nil, err
		}
		changes, err := d.Store.Diff(parent.Tree, commit.Tree)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			own = changes
		}
		differs := map[string]bool{}
		for _, change := range changes {
			differs[change.Path] = true
		}
		own = slices.DeleteFunc(own, func(change gitsafe.Change) bool { return !differs[change.Path] })
	}
	return own, nil
}
