package statcache

import (
	"fmt"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

// ReadTree returns a tree's entries in the order of a node's children. Git's
// own order differs: it sorts a directory as if its name ended in a slash.
func ReadTree(store *gitsafe.Store, tree gitsafe.Hash) ([]gitsafe.Entry, error) {
	entries, err := store.Tree(tree)
	if err != nil {
		return nil, fmt.Errorf("read tree %s: %w", tree, err)
	}
	slices.SortFunc(entries, func(a, b gitsafe.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

// Describes reports whether a directory's node is known to hold exactly tree.
func (n *Node) Describes(tree gitsafe.Hash) bool {
	return n.Hash == tree && !tree.IsZero()
}

// Track makes a directory's node describe tree, all of whose files are then
// tracked. A file that is the same in both keeps its stamp.
func (n *Node) Track(store *gitsafe.Store, tree gitsafe.Hash) error {
	if n.Describes(tree) {
		return nil
	}
	entries, err := ReadTree(store, tree)
	if err != nil {
		return err
	}
	children := make([]Node, len(entries))
	for i, entry := range entries {
		child := &children[i]
		*child = n.startingPoint(entry)
		if entry.Mode == gitsafe.Dir {
			if err := child.Track(store, entry.Hash); err != nil {
				return err
			}
		}
		child.Hash = entry.Hash
		child.Untracked = false
		child.Stale = false
	}
	n.Hash = tree
	n.Dir.Children = children
	n.Stamp = gitsafe.Stamp{} // The children no longer say which names are on disk.
	return nil
}

// startingPoint returns the child that Track turns into entry: the present one
// if anything that it knows is still of use, and otherwise a new one.
func (n *Node) startingPoint(entry gitsafe.Entry) Node {
	old := n.Child(entry.Name)
	if old != nil && old.Mode == entry.Mode {
		if old.Dir != nil || old.Hash == entry.Hash {
			return *old
		}
	}
	child := NewNode(entry)
	if entry.Mode == gitsafe.Dir {
		child.Hash = gitsafe.Hash{} // It has no children yet.
	}
	return child
}

// WriteTrees stores the tree of every directory in which something is stale,
// and returns the tree of n, which is a root.
func (n *Node) WriteTrees(store *gitsafe.Store) (gitsafe.Hash, error) {
	if _, err := n.rehash(store.WriteTree); err != nil {
		return gitsafe.Hash{}, fmt.Errorf("store a tree: %w", err)
	}
	if n.Hash.IsZero() {
		// Git leaves out an empty directory, unless it is the root.
		empty, err := store.WriteTree(nil)
		if err != nil {
			return gitsafe.Hash{}, fmt.Errorf("store the empty tree: %w", err)
		}
		n.Hash = empty
	}
	return n.Hash, nil
}

// ForgetStaleTrees clears the hash of every directory in which something is
// stale, so that a sync looks into it.
func (n *Node) ForgetStaleTrees() {
	_, _ = n.rehash(unknownTree) // unknownTree never fails.
}

// A treeHasher gives a directory its hash.
type treeHasher func(entries []gitsafe.Entry) (gitsafe.Hash, error)

func unknownTree([]gitsafe.Entry) (gitsafe.Hash, error) {
	return gitsafe.Hash{}, nil
}

// rehash gives a new hash to each directory in which something is stale, from
// the bottom up. It clears the stale marks, and reports whether there were any.
func (n *Node) rehash(hashTree treeHasher) (changed bool, err error) {
	changed = n.Stale
	n.Stale = false
	if n.Dir == nil {
		return changed, nil
	}
	if n.Mode == gitsafe.Submodule {
		hashTree = unknownTree // A submodule's files are never stored.
	}
	for i := range n.Dir.Children {
		childChanged, err := n.Dir.Children[i].rehash(hashTree)
		if err != nil {
			return false, err
		}
		changed = changed || childChanged
	}
	if !changed {
		return false, nil
	}
	if n.Mode == gitsafe.Submodule {
		n.Dir.SubmoduleTree = gitsafe.Hash{}
		return true, nil
	}
	n.Hash = gitsafe.Hash{}
	if entries := n.treeEntries(); len(entries) > 0 {
		n.Hash, err = hashTree(entries)
	}
	return true, err
}

// treeEntries leaves out the children without a hash: empty directories, and
// files that vanished before they were read.
func (n *Node) treeEntries() []gitsafe.Entry {
	var entries []gitsafe.Entry
	for i := range n.Dir.Children {
		if child := &n.Dir.Children[i]; !child.Hash.IsZero() {
			entries = append(entries, child.Entry())
		}
	}
	return entries
}
