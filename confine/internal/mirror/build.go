package mirror

import (
	"errors"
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

var errTooLarge = errors.New("cache is too large to mirror")

type limits struct{ entries, bytes int64 }

type builder struct {
	Cache
	draft          string
	most           limits
	entries, bytes atomic.Int64
	workers        errgroup.Group
}

func (c Cache) build(draft string, most limits) error {
	b := &builder{Cache: c, draft: draft, most: most}
	b.workers.SetLimit(runtime.GOMAXPROCS(0))
	b.workers.Go(func() error { return b.directory(".") })
	return b.workers.Wait()
}

func (b *builder) directory(dir string) error {
	entries, err := os.ReadDir(filepath.Join(b.Source, dir))
	if err != nil {
		return unlessOutOfReach(err)
	}
	if b.entries.Add(int64(len(entries))) > b.most.entries {
		return errTooLarge
	}
	for _, entry := range entries {
		if err := b.entry(filepath.Join(dir, entry.Name()), entry.Type()); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) entry(name string, kind fs.FileMode) error {
	from, to := filepath.Join(b.Source, name), filepath.Join(b.draft, name)
	switch {
	case kind&fs.ModeSymlink != 0:
		return b.relink(from, to)
	case b.immutable(name):
		return os.Symlink(from, to)
	case kind.IsRegular():
		return b.copy(from, to)
	case kind.IsDir():
		if err := os.Mkdir(to, 0o700); err != nil {
			return err
		}
		descend := func() error { return b.directory(name) }
		if !b.workers.TryGo(descend) {
			return descend()
		}
	}
	return nil
}

func (b *builder) immutable(name string) bool {
	return slices.ContainsFunc(b.Immutable, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, name)
	})
}

// relink makes a link within the cache lead to the same place in the mirror.
func (b *builder) relink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return unlessOutOfReach(err)
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(from), target)
	}
	if strings.HasPrefix(target, b.Source+"/") {
		if target, err = filepath.Rel(filepath.Dir(from), target); err != nil {
			return err
		}
	}
	return os.Symlink(target, to)
}

// copy keeps the modification time, by which tools decide what is fresh.
func (b *builder) copy(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return unlessOutOfReach(err)
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if b.bytes.Add(info.Size()) > b.most.bytes {
		return errTooLarge
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Close(), os.Chtimes(to, time.Time{}, info.ModTime()))
}

// unlessOutOfReach drops the error for an entry that the user's tool has just
// pruned, or that an earlier sudo left unreadable: it is merely a cache miss.
func unlessOutOfReach(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}
