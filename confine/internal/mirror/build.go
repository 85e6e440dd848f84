package mirror

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sync/errgroup"
)

// The limits of one mirror.
const (
	maxEntries     = 250_000
	maxCopiedBytes = 1 << 30
)

var errTooLarge = errors.New("cache is too large to mirror")

// A builder fills one mirror, several directories at a time.
// Its methods take names that are relative to the cache.
type builder struct {
	cache       Cache
	draft       string
	entries     atomic.Int64
	copiedBytes atomic.Int64
	workers     errgroup.Group
}

// build mirrors the cache into the empty directory draft.
func (c Cache) build(draft string) error {
	b := &builder{cache: c, draft: draft}
	b.workers.SetLimit(runtime.GOMAXPROCS(0))
	b.workers.Go(func() error { return b.mirrorEntries(".") })
	return b.workers.Wait()
}

func (b *builder) mirrorEntries(dir string) error {
	entries, err := os.ReadDir(filepath.Join(b.cache.Source, dir))
	if err != nil {
		return ignoreCacheMiss(err)
	}
	total := b.entries.Add(int64(len(entries)))
	if total > maxEntries {
		return errTooLarge
	}
	for _, entry := range entries {
		if err := b.mirrorEntry(filepath.Join(dir, entry.Name()), entry.Type()); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) mirrorEntry(name string, kind fs.FileMode) error {
	from := filepath.Join(b.cache.Source, name)
	to := filepath.Join(b.draft, name)
	switch {
	case kind&fs.ModeSymlink != 0:
		return b.copyLink(from, to)
	case b.isImmutable(name):
		return os.Symlink(from, to)
	case kind.IsRegular():
		return b.copyFile(from, to)
	case kind.IsDir():
		if err := os.Mkdir(to, 0o700); err != nil {
			return err
		}
		return b.descend(name)
	default:
		return nil // sockets, pipes and devices are left out
	}
}

// descend gives a directory to an idle worker, or else mirrors it here.
// Waiting for a worker would deadlock once all of them were waiting.
func (b *builder) descend(dir string) error {
	started := b.workers.TryGo(func() error { return b.mirrorEntries(dir) })
	if started {
		return nil
	}
	return b.mirrorEntries(dir)
}

func (b *builder) isImmutable(name string) bool {
	return slices.ContainsFunc(b.cache.Immutable, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, name)
	})
}

// copyLink copies a symbolic link. One that leads to a place in the cache will
// lead to the same place in the mirror. Any other keeps its destination.
func (b *builder) copyLink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return ignoreCacheMiss(err)
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(from), target)
	}
	if !strings.HasPrefix(target, b.cache.Source+"/") {
		return os.Symlink(target, to)
	}
	relative, err := filepath.Rel(filepath.Dir(from), target)
	if err != nil {
		return fmt.Errorf("copy the link %s: %w", from, err)
	}
	return os.Symlink(relative, to)
}

// copyFile keeps the modification time, by which tools decide what is fresh.
func (b *builder) copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return ignoreCacheMiss(err)
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	total := b.copiedBytes.Add(info.Size())
	if total > maxCopiedBytes {
		return errTooLarge
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, source); err != nil {
		file.Close()
		return fmt.Errorf("copy %s: %w", from, err)
	}
	if err := file.Close(); err != nil {
		return err
	}
	return os.Chtimes(to, time.Time{}, info.ModTime())
}

// ignoreCacheMiss drops the error for an entry that the user's tool has just
// pruned, or that an earlier sudo left unreadable. The mirror does without it.
func ignoreCacheMiss(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}
