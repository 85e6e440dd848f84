package statcache

import (
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

// EncodeIndex returns a git index of the tracked files below n.
func (n *Node) EncodeIndex() []byte { return gitsafe.EncodeIndex(n.IndexEntries()) }

// IndexEntries lists the tracked files below n.
func (n *Node) IndexEntries() []gitsafe.IndexEntry {
	var entries []gitsafe.IndexEntry
	n.Walk("", func(prefix string, node *Node) {
		if node.Mode == gitsafe.Dir || node.Untracked || node.Hash.IsZero() {
			return
		}
		entry := node.Entry()
		entry.Name = prefix + node.Name
		// A racy stamp is written too: git judges that itself, by the index's time.
		entries = append(entries, gitsafe.IndexEntry{Entry: entry, Stamp: node.Stamp})
	})
	return entries
}

// hides reports whether git takes an entry as it is, without a look at the disk.
func hides(entry *gitsafe.IndexEntry) bool { return entry.Sparse || entry.AssumeUnchanged }

// TrackIndex makes exactly the files of a git index tracked. Where git has seen
// a file more recently than the cache has, the node takes git's hash and stamp.
func (n *Node) TrackIndex(index []gitsafe.IndexEntry) {
	n.Walk("", func(_ string, node *Node) {
		node.Untracked = true
		node.Sparse = false
	})
	for i := range index {
		entry := &index[i]
		node := n.findOrAdd(entry.Name, entry.Mode)
		node.Untracked = false
		node.Sparse = hides(entry)
		if knowsBetter(entry, node) {
			node.copyFrom(entry)
		}
	}
}

// knowsBetter reports whether an index entry says more about a file than its node does.
func knowsBetter(entry *gitsafe.IndexEntry, node *Node) bool {
	if entry.Stage != 0 || entry.Intent {
		// Neither a side of a conflict nor `git add -N` has the file's hash.
		return false
	}
	hasNoFile := hides(entry) || entry.Mode == gitsafe.Submodule
	return hasNoFile || entry.Stamp.Ctime >= node.Stamp.Ctime
}

func (n *Node) copyFrom(entry *gitsafe.IndexEntry) {
	if n.Hash != entry.Hash || n.Mode != entry.Mode {
		n.Stale = true
	}
	// What is racy to git may have been read by a scan since, and found the same.
	confirmed := !n.Racy && n.Stamp == entry.Stamp && n.Hash == entry.Hash
	n.Racy = entry.Racy && !confirmed
	n.Mode = entry.Mode
	n.Hash = entry.Hash
	n.Stamp = entry.Stamp
}

// findOrAdd returns the node at a path. It adds the nodes that are missing on
// the way, and replaces those of another kind.
func (n *Node) findOrAdd(path string, mode gitsafe.Mode) *Node {
	name, rest, nested := strings.Cut(path, "/")
	if nested {
		return n.findOrAddChild(name, gitsafe.Dir).findOrAdd(rest, mode)
	}
	return n.findOrAddChild(name, mode)
}

func (n *Node) findOrAddChild(name string, mode gitsafe.Mode) *Node {
	index, found := n.search(name)
	if !found {
		n.Dir.Children = slices.Insert(n.Dir.Children, index, Node{})
	}
	child := &n.Dir.Children[index]
	bothFiles := child.Mode.IsFile() && mode.IsFile()
	if child.Mode != mode && !bothFiles {
		*child = NewNode(gitsafe.Entry{Name: name, Mode: mode})
		n.Stamp = gitsafe.Stamp{} // The children no longer say which names are on disk.
		n.Stale = true
	}
	return child
}
