package worktree

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
)

// A scan brings the nodes in line with the disk by status alone, and collects
// the files whose content is in doubt.
type scan struct {
	*Dir
	top        handle
	checkout   bool // the user's own: nested repositories count, and modes are not ours to mend
	now        int64
	ignores    *pattern.Ignores
	attributes *pattern.Attributes
	workers    *pool

	touched, lostTracked atomic.Bool
	mu                   sync.Mutex
	suspects             []suspect
	ignored              []string
}

type suspect struct {
	*node
	path  string
	size  int64
	mode  gitsafe.Mode
	moved bool // its stamp differs
}

func (d *Dir) newScan(top handle) *scan {
	return &scan{
		Dir: d, top: top, now: fileClock(), workers: newPool(),
		ignores: pattern.NewIgnores(d.settings.Excludes, top.text), attributes: d.attributes(top.text),
	}
}

func (d *Dir) scan(checkout bool) (*scan, error) {
	top, err := openRoot(d.Path)
	if err != nil {
		return nil, err
	}
	s := d.newScan(top)
	s.checkout = checkout
	s.workers.Go(func() error { return s.directory(&d.root, ".", "") })
	if err := s.workers.Wait(); err != nil {
		top.close()
		d.load()
		return nil, err
	}
	d.unsaved = d.unsaved || s.touched.Load() || len(s.suspects) > 0
	return s, nil
}

func (s *scan) directory(n *node, path string, prefix string) error {
	if strings.Count(prefix, "/") > s.Limits.Depth || len(path) > unix.PathMax-unix.NAME_MAX-2 {
		return &Error{fmt.Sprintf("%.200s… lies too deep (the limit is %d directories)", path, s.Limits.Depth), "remove or ignore it, or raise limits.depth in your own settings"}
	}
	dir, names, err := s.list(n, path)
	if errors.Is(err, unix.EACCES) && !s.checkout {
		s.top.unlock(path)
		dir, names, err = s.list(n, path)
	}
	// As git does, pass over a directory of somebody else's, such as a container's volume.
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) && s.checkout && !n.tracked() {
		n.kids, n.others, n.stamp = nil, nil, gitsafe.Stamp{}
		n.set(stale, !n.Hash.IsZero())
		return nil
	} else if err != nil {
		return &fs.PathError{Op: "read", Path: path, Err: err}
	}
	doubts, err := s.compare(n, dir, names, prefix)
	dir.close()
	if err != nil {
		return err
	}
	s.mu.Lock()
	for _, doubt := range doubts {
		i, _ := n.search(doubt.path)
		doubt.node, doubt.path = &n.kids[i], prefix+doubt.path
		s.suspects = append(s.suspects, doubt)
	}
	s.mu.Unlock()
	return s.descend(n, prefix)
}

func (s *scan) descend(n *node, prefix string) error {
	for i := range n.kids {
		kid := &n.kids[i]
		if kid.Mode != gitsafe.Dir && !kid.is(populated) || kid.is(sparse) {
			continue
		}
		below := prefix + kid.Name + "/"
		if kid.is(populated) {
			s.ignores.Restart(below)
			s.attributes.Restart(below)
		}
		if err := s.workers.run(func() error { return s.directory(kid, strings.TrimSuffix(below, "/"), below) }); err != nil {
			return err
		}
	}
	return nil
}

// list spares reading a directory whose stamp says that it has the same names.
func (s *scan) list(n *node, path string) (handle, []string, error) {
	dir, err := s.top.dir(path)
	if err != nil {
		return -1, nil, err
	}
	var stat unix.Stat_t
	var names []string
	if err = dir.stat(".", &stat); err == nil && stampOf(&stat) == n.stamp && !n.is(racy) {
		names = append(make([]string, 0, len(n.kids)+len(n.others)), n.others...)
		for i := range n.kids {
			names = append(names, n.kids[i].Name)
		}
		if len(n.others) > 0 {
			slices.Sort(names)
		}
	} else if err == nil {
		names, err = dir.names()
		n.stamp = stampOf(&stat)
		n.set(racy, isRacy(n.stamp, s.now))
		s.touched.Store(true)
	}
	if err != nil {
		dir.close()
	}
	return dir, names, err
}

// compare replaces n's kids by what the directory holds.
func (s *scan) compare(n *node, dir handle, names []string, prefix string) (doubts []suspect, err error) {
	old, kids := n.kids, make([]node, 0, len(n.kids))
	gone := func(kid *node) {
		if kid.keepSparse() {
			kids = append(kids, *kid)
		} else {
			s.drop(n, kid)
		}
	}
	n.others = nil
	var stat unix.Stat_t
	for _, name := range names {
		for ; len(old) > 0 && old[0].Name < name; old = old[1:] {
			gone(&old[0])
		}
		var kid node
		if len(old) > 0 && old[0].Name == name {
			kid, old = old[0], old[1:]
		}
		if name == ".git" {
			continue
		}
		if err := dir.stat(name, &stat); errors.Is(err, unix.ENOENT) {
			gone(&kid)
			continue
		} else if err != nil {
			return nil, &fs.PathError{Op: "stat", Path: prefix + name, Err: err}
		}
		mode := modeOf(&stat)
		if mode != 0 && kid.Mode == mode && kid.flags == 0 && kid.contents == nil && kid.stamp == stampOf(&stat) {
			kids = append(kids, kid)
			continue
		}
		if keep, err := s.admit(n, &kid, name, mode, prefix); err != nil {
			return nil, err
		} else if !keep {
			n.others = append(n.others, name)
			continue
		}
		if moved := kid.stamp != stampOf(&stat); kid.contents == nil && (moved || kid.is(racy) || kid.Hash.IsZero()) {
			doubts = append(doubts, suspect{path: name, size: stat.Size, mode: mode, moved: moved})
		}
		kids = append(kids, kid)
	}
	for i := range old {
		gone(&old[i])
	}
	n.kids = kids
	return doubts, nil
}

func (s *scan) drop(parent, kid *node) {
	if kid.Mode != 0 {
		parent.set(stale, true)
		s.touched.Store(true)
		if kid.tracked() {
			s.lostTracked.Store(true)
		}
	}
}

// admit decides whether a name belongs in the tree, and makes kid its node.
func (s *scan) admit(parent, kid *node, name string, mode gitsafe.Mode, prefix string) (bool, error) {
	path := prefix + name
	tracked := kid.Mode != 0 && kid.tracked() && (kid.contents != nil) == (mode == gitsafe.Dir)
	if mode == 0 || !tracked && s.excluded(path, mode == gitsafe.Dir) && !s.forced(path, mode == gitsafe.Dir) {
		s.drop(parent, kid)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ignored = append(s.ignored, path)
		return false, nil
	}
	e := gitsafe.Entry{Name: name, Mode: mode}
	if mode == gitsafe.Dir && tracked && kid.Mode == gitsafe.Submodule {
		e = kid.Entry
	}
	if s.checkout && mode == gitsafe.Dir && (!tracked || kid.Mode == gitsafe.Submodule) {
		if head, nested := gitsafe.SubmoduleHead(s.Path + "/" + path); nested && !head.IsZero() {
			e.Mode, e.Hash = gitsafe.Submodule, head
		}
	}
	if !e.Storable() {
		return false, &Error{fmt.Sprintf("git cannot store %q", path), "rename, remove or ignore it"}
	}
	if kid.Mode == 0 || (kid.contents != nil) != (mode == gitsafe.Dir) || kid.contents != nil && kid.Mode != e.Mode {
		s.drop(parent, kid)
		*kid = newNode(e)
		kid.set(untracked, mode != gitsafe.Dir || e.Mode == gitsafe.Submodule)
		kid.set(stale, e.Mode == gitsafe.Submodule)
		s.touched.Store(true)
	} else if e.Mode == gitsafe.Submodule && kid.Hash != e.Hash {
		kid.Hash = e.Hash
		kid.set(stale, true)
		s.touched.Store(true)
	}
	kid.set(sparse, false)
	return true, nil
}

// excluded asks of the directories above too, since one with tracked files is entered although it is ignored.
func (s *scan) excluded(path string, isDir bool) bool {
	for {
		if ignored, _ := s.ignores.Match(path, isDir); ignored {
			return true
		}
		end := strings.LastIndexByte(path, '/')
		if end < 0 {
			return false
		}
		path, isDir = path[:end], true
	}
}

// keepSparse prunes a node that is not on disk to the part that counts nonetheless.
func (n *node) keepSparse() bool {
	if n.Mode == gitsafe.Dir {
		kept := n.kids[:0]
		for i := range n.kids {
			if n.kids[i].keepSparse() {
				kept = append(kept, n.kids[i])
			}
		}
		n.set(stale, n.is(stale) || len(kept) < len(n.kids))
		n.set(sparse, len(kept) > 0)
		n.kids = kept
	}
	return n.is(sparse)
}
