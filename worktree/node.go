package worktree

import (
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

// A node is what was last known of a file or directory. A directory's hash is
// zero if it is empty or has not been stored.
type node struct {
	gitsafe.Entry
	stamp gitsafe.Stamp
	flags flags
	*contents
}

type contents struct {
	kids []node // by name
	// others are the further names that the directory held when it was stamped.
	others []string
	// tree is what a submodule's kids amount to.
	tree gitsafe.Hash
}

type flags uint8

const (
	racy      flags = 1 << iota // it may change again within its stamp's clock tick
	untracked                   // ignore rules apply to it
	sparse                      // it counts although it is not on disk
	stale                       // its hash or its list of kids has changed since its parent was stored
	populated                   // a submodule whose files were written
)

func (n *node) is(f flags) bool { return n.flags&f != 0 }

func (n *node) set(f flags, on bool) {
	if n.flags &^= f; on {
		n.flags |= f
	}
}

func newNode(e gitsafe.Entry) node {
	n := node{Entry: e}
	if e.Mode == gitsafe.Dir || e.Mode == gitsafe.Submodule {
		n.contents = &contents{}
	}
	return n
}

func (n *node) search(name string) (int, bool) {
	return slices.BinarySearchFunc(n.kids, name, func(kid node, name string) int { return strings.Compare(kid.Name, name) })
}

// each visits everything below n but the insides of submodules.
func (n *node) each(prefix string, visit func(dir string, kid *node)) {
	for i := range n.kids {
		kid := &n.kids[i]
		if visit(prefix, kid); kid.Mode == gitsafe.Dir {
			kid.each(prefix+kid.Name+"/", visit)
		}
	}
}

func (n *node) tracked() bool {
	if n.Mode != gitsafe.Dir {
		return !n.is(untracked)
	}
	return slices.ContainsFunc(n.kids, func(kid node) bool { return kid.tracked() })
}

// encodeIndex returns the index for the tracked files below n.
func (n *node) encodeIndex() []byte {
	var entries []gitsafe.IndexEntry
	n.each("", func(dir string, kid *node) {
		if kid.Mode == gitsafe.Dir || kid.is(untracked) || kid.Hash.IsZero() {
			return
		}
		// A racy stamp is kept: git makes its own judgement from the index's time.
		entries = append(entries, gitsafe.IndexEntry{Entry: gitsafe.Entry{Name: dir + kid.Name, Mode: kid.Mode, Hash: kid.Hash}, Stamp: kid.stamp})
	})
	return gitsafe.EncodeIndex(entries)
}

func (d *Dir) entriesByName(tree gitsafe.Hash) ([]gitsafe.Entry, error) {
	entries, err := d.Store.Tree(tree)
	slices.SortFunc(entries, func(a, b gitsafe.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, err
}

// track makes n describe tree. What it knew of the files that agree stays.
func (d *Dir) track(n *node, tree gitsafe.Hash) error {
	if n.Hash == tree && !tree.IsZero() {
		return nil
	}
	entries, err := d.entriesByName(tree)
	if err != nil {
		return err
	}
	kids := make([]node, len(entries))
	for i, e := range entries {
		kid := &kids[i]
		*kid = newNode(e)
		at, found := n.search(e.Name)
		if found && (n.kids[at].Entry == e || n.kids[at].Mode == e.Mode && kid.contents != nil) {
			*kid = n.kids[at]
		} else if e.Mode == gitsafe.Dir {
			kid.Hash = gitsafe.Hash{}
		}
		if e.Mode == gitsafe.Dir {
			if err := d.track(kid, e.Hash); err != nil {
				return err
			}
		}
		kid.Hash = e.Hash
		kid.set(untracked|stale, false)
	}
	n.Hash, n.kids, n.stamp, d.unsaved = tree, kids, gitsafe.Stamp{}, true
	return nil
}

// follow takes from the user's index which files are tracked, and its stamps where they are newer.
func (n *node) follow(index []gitsafe.IndexEntry) {
	n.each("", func(_ string, kid *node) { kid.flags = kid.flags&^sparse | untracked })
	for _, e := range index {
		kid := n.place(e.Name, e.Mode)
		kid.set(untracked, false)
		kid.set(sparse, e.Sparse)
		if e.Stage == 0 && !e.Intent && (e.Sparse || e.Mode == gitsafe.Submodule || e.Stamp.Ctime >= kid.stamp.Ctime) {
			kid.set(stale, kid.is(stale) || kid.Hash != e.Hash || kid.Mode != e.Mode)
			kid.set(racy, e.Racy && (kid.is(racy) || kid.stamp != e.Stamp || kid.Hash != e.Hash))
			kid.Mode, kid.Hash, kid.stamp = e.Mode, e.Hash, e.Stamp
		}
	}
}

// place finds or makes the node at a path.
func (n *node) place(path string, mode gitsafe.Mode) *node {
	name, rest, nested := strings.Cut(path, "/")
	want := gitsafe.Entry{Name: name, Mode: mode}
	if nested {
		want.Mode = gitsafe.Dir
	}
	i, found := n.search(name)
	if !found {
		n.kids = slices.Insert(n.kids, i, node{})
	}
	if kid := &n.kids[i]; kid.Mode != want.Mode && (!kid.Mode.IsFile() || !want.Mode.IsFile()) {
		*kid, n.stamp = newNode(want), gitsafe.Stamp{}
		n.set(stale, true)
	}
	if nested {
		return n.kids[i].place(rest, mode)
	}
	return &n.kids[i]
}
