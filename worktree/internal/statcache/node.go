package statcache

import (
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

// Node is what was last known of a file, link, directory or submodule. The zero
// value, whose Mode is zero, stands for nothing at all.
type Node struct {
	Name string
	Mode gitsafe.Mode
	// Hash names a file's blob, a directory's tree or a submodule's commit. It is
	// zero if the content is unknown, and for a directory without files.
	Hash gitsafe.Hash
	// Stamp is the status on disk at the time when the rest was true.
	Stamp gitsafe.Stamp

	// Racy means that a matching Stamp proves nothing. See [IsRacy].
	Racy bool
	// Untracked means that the ignore rules apply. For a directory, ask [Node.IsTracked].
	Untracked bool
	// Sparse means that it belongs in the tree as it is, whatever is on disk. Git
	// hides such a file, and such a directory is missing and holds only those.
	Sparse bool
	// Stale means that its hash or its list of children has changed since its
	// parent's tree was written.
	Stale bool
	// Populated marks a submodule whose files were checked out.
	Populated bool

	// Dir is set for a directory or a submodule, and nil for anything else.
	Dir *Contents
}

// Contents is what a directory or a submodule holds.
type Contents struct {
	// Children are sorted by name.
	Children []Node
	// OtherNames are on disk but not in the tree, such as ignored files. With
	// them, a directory whose stamp is unchanged need not be listed again.
	OtherNames []string
	// SubmoduleTree is the tree that a submodule's files were checked out from.
	// It is zero once they differ from it.
	SubmoduleTree gitsafe.Hash
}

// NewNode returns the node for a tree's entry, with nothing known of the disk.
func NewNode(entry gitsafe.Entry) Node {
	node := Node{Name: entry.Name, Mode: entry.Mode, Hash: entry.Hash}
	if entry.Mode == gitsafe.Dir || entry.Mode == gitsafe.Submodule {
		node.Dir = &Contents{}
	}
	return node
}

// NewRoot returns the node of an empty top directory.
func NewRoot() Node {
	return NewNode(gitsafe.Entry{Mode: gitsafe.Dir})
}

// Entry returns the node as an entry of its parent's tree.
func (n *Node) Entry() gitsafe.Entry {
	return gitsafe.Entry{Name: n.Name, Mode: n.Mode, Hash: n.Hash}
}

// Exists reports whether the node stands for anything.
func (n *Node) Exists() bool {
	return n.Mode != 0
}

// IsCleanFile reports whether the node is a tracked file or link that needs no
// further look as long as its mode and stamp match the disk's.
func (n *Node) IsCleanFile() bool {
	return n.Exists() && n.Dir == nil && n.flags() == 0
}

// IsHidden reports whether the node is a file, link or submodule at which git does not look.
func (n *Node) IsHidden() bool {
	return n.Sparse && n.Mode != gitsafe.Dir
}

// IsTracked reports whether the node is tracked or, for a directory, whether
// anything below it is.
func (n *Node) IsTracked() bool {
	if n.Mode != gitsafe.Dir {
		return !n.Untracked
	}
	for i := range n.Dir.Children {
		if n.Dir.Children[i].IsTracked() {
			return true
		}
	}
	return false
}

// Child returns the child with a name, or nil.
func (n *Node) Child(name string) *Node {
	index, found := n.search(name)
	if !found {
		return nil
	}
	return &n.Dir.Children[index]
}

// search returns the position that a name has, or would have, among the children.
func (n *Node) search(name string) (index int, found bool) {
	return slices.BinarySearchFunc(n.Dir.Children, name, func(child Node, name string) int {
		return strings.Compare(child.Name, name)
	})
}

// Walk visits everything below n, parents first, but does not enter submodules.
// A node's path is its prefix followed by its name, and n's children get the
// prefix that is given here: an empty one, or one that ends in a slash.
func (n *Node) Walk(prefix string, visit func(prefix string, node *Node)) {
	for i := range n.Dir.Children {
		child := &n.Dir.Children[i]
		visit(prefix, child)
		if child.Mode == gitsafe.Dir {
			child.Walk(prefix+child.Name+"/", visit)
		}
	}
}

// KeepOnlySparse is for a node that is not on disk. It drops everything below
// it but the sparse files, and reports whether the node still belongs in the tree.
func (n *Node) KeepOnlySparse() bool {
	if n.Mode != gitsafe.Dir {
		return n.Sparse
	}
	children := n.Dir.Children
	kept := children[:0]
	for i := range children {
		if children[i].KeepOnlySparse() {
			kept = append(kept, children[i])
		}
	}
	if len(kept) < len(children) {
		n.Stale = true
	}
	n.Dir.Children = kept
	n.Sparse = len(kept) > 0
	return n.Sparse
}
