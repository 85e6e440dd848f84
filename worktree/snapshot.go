package worktree

import (
	"errors"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// Snapshot stores the directory's files and returns their tree. The files of
// the tree tracked count even where they are ignored. A submodule stays at its commit.
func (d *Dir) Snapshot(tracked gitsafe.Hash) (gitsafe.Hash, error) {
	if err := d.track(tracked); err != nil {
		return gitsafe.Hash{}, err
	}
	return d.snapshot(scanOptions{})
}

// SnapshotCheckout is [Dir.Snapshot] for the user's own checkout, whose index
// says what is tracked. Head is the tree of its HEAD. It changes nothing there.
func (d *Dir) SnapshotCheckout(head gitsafe.Hash) (gitsafe.Hash, error) {
	wasCached := !d.cache.Root.Hash.IsZero()
	tree, err := d.snapshotCheckout(head)
	if err != nil || !wasCached || d.isStored(head, tree) {
		return tree, err
	}
	// The cache names objects that only the index or an earlier HEAD kept, and that git has pruned.
	d.cache = statcache.Cache{Root: statcache.NewRoot()}
	return d.snapshotCheckout(head)
}

// isStored reports whether the store has the objects in which a tree differs from
// head. It reads the trees and the start of the first blobs, to notice a damaged store too.
func (d *Dir) isStored(head, tree gitsafe.Hash) bool {
	const maxReadBlobs = 100
	changes, err := d.Store.Diff(head, tree)
	if err != nil {
		return false
	}
	for i, change := range changes {
		if isRemoval(change) || change.To.Mode == gitsafe.Submodule {
			continue
		}
		if !d.Store.Has(change.To.Hash) {
			return false
		}
		if i < maxReadBlobs {
			if err := d.Store.CopyBlob(&shortWriter{room: 64 << 10}, change.To.Hash); err != nil && !errors.Is(err, io.ErrShortWrite) {
				return false
			}
		}
	}
	return true
}

// A shortWriter discards some bytes, and then fails with [io.ErrShortWrite].
type shortWriter struct{ room int }

func (w *shortWriter) Write(data []byte) (int, error) {
	w.room -= len(data)
	if w.room < 0 {
		return 0, io.ErrShortWrite
	}
	return len(data), nil
}

func (d *Dir) snapshotCheckout(head gitsafe.Hash) (gitsafe.Hash, error) {
	if err := d.trackUserIndex(head); err != nil {
		return gitsafe.Hash{}, err
	}
	return d.snapshot(scanOptions{userCheckout: true})
}

// Staged returns the tree that git is about to commit. Head is the tree of HEAD.
func (d *Dir) Staged(head gitsafe.Hash) (gitsafe.Hash, error) {
	index, err := d.Store.ReadIndex(d.Repo.IndexPath(true))
	if err != nil {
		return gitsafe.Hash{}, err
	}
	staged := index[:0]
	for _, entry := range index {
		if entry.Stage != 0 {
			return gitsafe.Hash{}, &gitsafe.RepoError{
				Problem: "the index has unmerged entries, such as " + entry.Name,
				Remedy:  "resolve the conflicts and `git add` the files",
			}
		}
		if !entry.Intent {
			// A sparse file is taken from the index whatever is on disk, as all are here.
			entry.Sparse = true
			staged = append(staged, entry)
		}
	}
	// Starting from head saves writing the trees that have not changed.
	root := statcache.NewRoot()
	if err := root.Track(d.Store, head); err != nil {
		return gitsafe.Hash{}, err
	}
	root.TrackIndex(staged)
	root.KeepOnlySparse()
	return root.WriteTrees(d.Store)
}

// ChangedSubmodules lists the submodules whose files differed from their commit
// at the last snapshot. The snapshot does not hold those changes.
func (d *Dir) ChangedSubmodules() []string {
	var paths []string
	d.cache.Root.Walk("", func(prefix string, node *statcache.Node) {
		if node.Populated && node.Dir.SubmoduleTree.IsZero() {
			paths = append(paths, prefix+node.Name)
		}
	})
	return paths
}

// track makes the files of a tree the tracked ones.
func (d *Dir) track(tree gitsafe.Hash) error {
	if d.cache.Root.Describes(tree) {
		return nil
	}
	d.cacheChanged = true
	d.cache.IndexStamp = gitsafe.Stamp{} // The new nodes do not know what the index hides.
	return d.cache.Root.Track(d.Store, tree)
}

// trackUserIndex makes the files of the checkout's index the tracked ones. It
// reads the index only if that has changed since the last time.
func (d *Dir) trackUserIndex(head gitsafe.Hash) error {
	stamp, isKnown := d.indexStamp()
	if isKnown {
		return nil
	}
	index, err := d.Store.ReadIndex(d.Repo.IndexPath(false))
	if err != nil {
		return err
	}
	index = slices.DeleteFunc(index, func(entry gitsafe.IndexEntry) bool { return d.excluded[entry.Name] })
	if d.cache.Root.Hash.IsZero() {
		// Starting from head saves writing the trees that have not changed.
		if err := d.track(head); err != nil {
			return err
		}
	}
	d.cache.Root.TrackIndex(index)
	d.cache.IndexStamp = stamp
	d.cacheChanged = true
	return nil
}

func (d *Dir) snapshot(options scanOptions) (gitsafe.Hash, error) {
	s, err := d.scan(options)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	defer s.close()
	tree, err := s.storeChanges()
	if err != nil {
		d.loadCache()
		return gitsafe.Hash{}, err
	}
	if s.trackedRemoved.Load() {
		// If the file comes back, only the index still knows that it is tracked.
		d.cache.IndexStamp = gitsafe.Stamp{}
	}
	if !options.userCheckout && d.cacheChanged {
		// With no index to ask, whatever is in a snapshot is tracked from then on.
		d.cache.Root.Walk("", func(_ string, node *statcache.Node) { node.Untracked = false })
	}
	return tree, d.saveCache()
}

// storeChanges stores the blobs of the candidates that have changed, and the trees above them.
func (s *scan) storeChanges() (gitsafe.Hash, error) {
	if err := s.checkLimits(); err != nil {
		return gitsafe.Hash{}, err
	}
	workers := newWorkers()
	for _, c := range s.candidates {
		workers.Go(func() error { return s.storeCandidate(c) })
	}
	if err := workers.Wait(); err != nil {
		return gitsafe.Hash{}, err
	}
	return s.dir.cache.Root.WriteTrees(s.dir.Store)
}

// storeCandidate reads a candidate, stores its blob, and brings its node up to date.
func (s *scan) storeCandidate(c candidate) error {
	file := s.diskFile(c)
	merelyRacy := !c.stampChanged && !c.node.Hash.IsZero()
	if merelyRacy && s.options.userCheckout && file.conversion.unsupported != "" {
		// Git ran the filter for the blob in the index. Without it, no hash could match.
		return nil
	}
	opened, err := file.open(s.top)
	if errors.Is(err, unix.EACCES) && !s.options.userCheckout {
		s.top.MakeAccessible(c.path)
		opened, err = file.open(s.top)
	}
	if errors.Is(err, unix.ENOENT) {
		// It was removed since the scan. A zero hash leaves it out of the tree.
		s.updateNode(c, gitsafe.Hash{}, gitsafe.Stamp{})
		return nil
	}
	if err != nil {
		return s.dir.pathError("read", c.path, err)
	}
	defer opened.close()
	hash, err := s.dir.storeBlob(opened.raw, file)
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal // It names the file already.
	}
	if err != nil {
		return s.dir.pathError("store", c.path, err)
	}
	s.updateNode(c, hash, opened.stamp)
	return nil
}

func (s *scan) updateNode(c candidate, hash gitsafe.Hash, stamp gitsafe.Stamp) {
	node := c.node
	mode := s.modeToStore(c)
	if hash != node.Hash || mode != node.Mode {
		node.Stale = true
	}
	node.Mode = mode
	node.Hash = hash
	node.Stamp = stamp
	node.Racy = statcache.IsRacy(stamp, s.started)
}

// modeToStore obeys core.fileMode. Where that is off the executable bit on disk
// means nothing: a known file keeps its mode, and a new one is not executable.
func (s *scan) modeToStore(c candidate) gitsafe.Mode {
	if s.dir.settings.FileMode || !c.mode.IsFile() {
		return c.mode
	}
	if c.node.Mode.IsFile() && !c.node.Hash.IsZero() {
		return c.node.Mode
	}
	return gitsafe.Regular
}
