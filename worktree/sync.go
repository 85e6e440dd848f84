package worktree

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
)

// Drift says how a directory differs from its last sync.
type Drift struct {
	// Tracked is set if a tracked file was touched, even if it was then put back.
	Tracked bool
	// Strays counts the further files that are not ignored.
	Strays int
}

// Drift looks at the directory and changes nothing in it.
func (d *Dir) Drift() (Drift, error) {
	s, err := d.scan(false)
	if err != nil {
		return Drift{}, err
	}
	defer s.top.close()
	var strays atomic.Int64
	_ = s.forSuspects(func(file suspect) error {
		var hash gitsafe.Hash
		if !file.moved && !file.Hash.IsZero() {
			hash, _, _ = s.digest(s.top, file.path, file.mode, file.Hash, s.conversionOf(s.attributes.Of(file.path)), false)
		}
		file.set(racy, isRacy(file.stamp, s.now))
		if hash.IsZero() || hash != file.Hash {
			file.Hash = gitsafe.Hash{}
			if file.set(stale, true); file.is(untracked) {
				strays.Add(1)
			} else {
				s.lostTracked.Store(true)
			}
		}
		return nil
	})
	_, err = d.root.seal(nil)
	return Drift{s.lostTracked.Load(), int(strays.Load())}, err
}

// Sync makes the directory hold tree. Only what differs is written. Ignored
// files stay, and others that are not in the tree are removed.
func (d *Dir) Sync(tree gitsafe.Hash) error { return d.sync(tree, false) }

// Restore is Sync that removes nothing but what is in the way.
func (d *Dir) Restore(tree gitsafe.Hash) error { return d.sync(tree, true) }

type syncer struct {
	*Dir
	top        handle
	keepStrays bool
	workers    *pool
	attributes *pattern.Attributes
	ruleFiles  sync.Map // the .gitattributes entries met so far, by path
	newest     atomic.Int64
}

func (d *Dir) sync(tree gitsafe.Hash, keepStrays bool) error {
	if err := os.MkdirAll(d.Path, 0o777); err != nil {
		return err
	}
	if _, err := d.Drift(); err != nil {
		return err
	}
	top, err := openRoot(d.Path)
	if err != nil {
		return err
	}
	defer top.close()
	s := &syncer{Dir: d, top: top, keepStrays: keepStrays, workers: newPool()}
	s.attributes = d.attributes(func(path string) string {
		known, _ := s.ruleFiles.Load(path)
		e, _ := known.(gitsafe.Entry)
		return d.ruleText(e)
	})
	if d.root.Hash != tree {
		d.unsaved = true
		s.workers.Go(func() error { return s.directory(&d.root, "", tree) })
		if err := s.workers.Wait(); err != nil {
			d.load()
			return err
		}
	}
	// Once the clock has ticked, any change to these files shows in their stamps.
	for range 20 {
		if fileClock() > s.newest.Load() {
			break
		}
		time.Sleep(500 * time.Microsecond)
	}
	return d.save()
}

func (s *syncer) directory(n *node, prefix string, tree gitsafe.Hash) error {
	path := cmp.Or(strings.TrimSuffix(prefix, "/"), ".")
	entries, err := s.entriesByName(tree)
	if err != nil {
		return err
	}
	if len(n.kids) > 0 {
		s.top.unlock(path)
	}
	dir, err := s.top.dir(path)
	if err != nil {
		return s.failure(path, err)
	}
	defer dir.close()
	kids := make([]node, len(entries))
	for i, e := range entries {
		if at, found := n.search(e.Name); found && n.kids[at].Mode == e.Mode {
			kids[i], n.kids[at].Mode = n.kids[at], 0
		}
		if e.Name == ".gitattributes" {
			s.ruleFiles.Store(prefix+e.Name, e)
		}
	}
	for i := range n.kids {
		if err := s.discard(dir, &n.kids[i]); err != nil {
			return s.failure(prefix+n.kids[i].Name, err)
		}
	}
	if n.kids, n.stamp = kids, (gitsafe.Stamp{}); n.Mode == gitsafe.Submodule {
		n.tree = tree
	} else {
		n.Hash = tree
	}
	// Directories first, so that idle workers have something to take.
	for _, dirs := range []bool{true, false} {
		for i, e := range entries {
			if (e.Mode == gitsafe.Dir || e.Mode == gitsafe.Submodule) != dirs {
				continue
			}
			if dirs {
				err = s.subdirectory(dir, &kids[i], prefix+e.Name, e)
			} else if kids[i].set(untracked, false); kids[i].Hash != e.Hash {
				err = s.file(dir, &kids[i], prefix+e.Name, e)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *syncer) failure(path string, err error) error {
	return &fs.PathError{Op: "write", Path: filepath.Join(s.Path, path), Err: err}
}

// discard removes what the tree lacks. A directory stays if it has ignored files.
func (s *syncer) discard(dir handle, n *node) error {
	switch {
	case n.Mode == 0, s.keepStrays && !n.tracked():
		return nil
	case n.Mode != gitsafe.Dir:
		return dir.remove(n.Name)
	}
	dir.unlock(n.Name)
	below, err := dir.dir(n.Name)
	if err != nil {
		return err
	}
	defer below.close()
	for i := range n.kids {
		if err := s.discard(below, &n.kids[i]); err != nil {
			return err
		}
	}
	_ = unix.Unlinkat(int(dir), n.Name, unix.AT_REMOVEDIR)
	return nil
}

func (s *syncer) subdirectory(dir handle, n *node, path string, e gitsafe.Entry) error {
	if n.Mode == 0 {
		*n = newNode(gitsafe.Entry{Name: e.Name, Mode: e.Mode})
		err := unix.Mkdirat(int(dir), e.Name, 0o777)
		if errors.Is(err, unix.EEXIST) {
			if err = nil; unix.Unlinkat(int(dir), e.Name, 0) == nil {
				err = unix.Mkdirat(int(dir), e.Name, 0o777)
			}
		}
		if err != nil {
			return s.failure(path, err)
		}
	}
	have, want := n.Hash, e.Hash
	if e.Mode == gitsafe.Submodule {
		commit, err := s.Store.Commit(e.Hash)
		if err != nil {
			s.notice(path, "submodule "+path+" is left empty: its commit is not here, and `git submodule update --init` gets it")
			if err := s.lack(e.Hash.String()); err != nil {
				return err
			}
		}
		n.Hash, have, want = e.Hash, n.tree, commit.Tree
		n.set(untracked, false)
		n.set(populated, err == nil)
		s.attributes.Restart(path + "/")
	}
	if have == want && (!want.IsZero() || len(n.kids) == 0) {
		return nil
	}
	return s.workers.run(func() error { return s.directory(n, path+"/", want) })
}

func (s *syncer) file(dir handle, n *node, path string, e gitsafe.Entry) error {
	c := s.conversionOf(s.attributes.Of(path))
	stamp, err := s.create(dir, e.Name, path, e, c)
	if errors.Is(err, unix.EEXIST) {
		if err = dir.remove(e.Name); err == nil {
			stamp, err = s.create(dir, e.Name, path, e, c)
		}
	}
	if err != nil {
		return s.failure(path, err)
	}
	*n = node{Entry: e, stamp: stamp}
	n.set(racy, isRacy(stamp, stamp.Ctime+1))
	for newest := s.newest.Load(); stamp.Ctime > newest && !s.newest.CompareAndSwap(newest, stamp.Ctime); {
		newest = s.newest.Load()
	}
	return nil
}

// descriptor writes without the set-up of an os.File.
type descriptor int

func (fd descriptor) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n, err := unix.Write(int(fd), rest)
		if err != nil {
			return len(p) - len(rest), err
		}
		rest = rest[n:]
	}
	return len(p), nil
}

// create writes a new file or link. If that fails, nothing of it is left.
func (d *Dir) create(dir handle, name, path string, e gitsafe.Entry, c conversion) (gitsafe.Stamp, error) {
	var stat unix.Stat_t
	if e.Mode == gitsafe.Symlink {
		text, err := d.Store.Blob(e.Hash)
		if err == nil {
			err = unix.Symlinkat(string(text), int(dir), name)
		}
		if err == nil {
			err = dir.stat(name, &stat)
		}
		return stampOf(&stat), err
	}
	permissions := uint32(0o666)
	if e.Mode == gitsafe.Executable {
		permissions = 0o777
	}
	fd, err := unix.Openat(int(dir), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, permissions)
	if err != nil {
		return gitsafe.Stamp{}, err
	}
	if err = errors.Join(d.smudge(descriptor(fd), path, e.Hash, c), unix.Fstat(fd, &stat), unix.Close(fd)); err != nil {
		_ = unix.Unlinkat(int(dir), name, 0)
	}
	return stampOf(&stat), err
}
