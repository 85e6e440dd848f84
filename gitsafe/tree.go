package gitsafe

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/taskr-dev/taskr/gitsafe/internal/odb"
)

// emptyTree is the tree without entries, which git knows without storing it.
var emptyTree = Hash(plumbing.NewHash("4b825dc642cb6eb9a060e54bf8d69288fbee4904"))

// Tree returns a tree's entries in the order in which they are stored: git's
// order, except in some very old trees. The zero hash is the empty tree.
func (s *Store) Tree(h Hash) ([]Entry, error) {
	if h.IsZero() || h == emptyTree {
		return nil, nil
	}
	data, err := s.read(plumbing.TreeObject, h)
	if err != nil {
		return nil, err
	}
	entries, err := decodeTree(h, data)
	if err != nil {
		return nil, fmt.Errorf("tree %s: %w", h, err)
	}
	return entries, nil
}

// decodeTree parses a tree. It accepts the odd modes and order of old history,
// but no name that is unsafe to check out.
func decodeTree(h Hash, data []byte) ([]Entry, error) {
	var tree object.Tree
	if err := tree.Decode(odb.Loaded(plumbing.TreeObject, h.id(), data)); err != nil {
		return nil, err
	}
	entries := make([]Entry, len(tree.Entries))
	for i, e := range tree.Entries {
		entries[i] = Entry{Name: e.Name, Mode: Mode(e.Mode), Hash: Hash(e.Hash)}
		if !entries[i].Storable() {
			return nil, refusedEntry(e.Name)
		}
	}
	correctExecutables(entries, data)
	return entries, nil
}

func refusedEntry(name string) error { return fmt.Errorf("git refuses its entry %q", name) }

// correctExecutables mends the modes that go-git decoded from data. Early git
// stored all permission bits. go-git calls a file executable if anybody may
// execute it, but git does so only if its owner may.
func correctExecutables(entries []Entry, data []byte) {
	for i := range entries {
		// An entry is the mode in octal, a space, the name, a zero byte and the hash.
		e := &entries[i]
		space := bytes.IndexByte(data, ' ')
		if e.Mode == Executable {
			ownerDigit := data[space-3] - '0'
			if ownerDigit&1 == 0 {
				e.Mode = Regular
			}
		}
		data = data[space+1+len(e.Name)+1+len(e.Hash):]
	}
}

// newTree returns go-git's form of a tree.
func newTree(entries []Entry) *object.Tree {
	tree := &object.Tree{Entries: make([]object.TreeEntry, len(entries))}
	for i, e := range entries {
		tree.Entries[i] = object.TreeEntry{Name: e.Name, Mode: filemode.FileMode(e.Mode), Hash: e.Hash.id()}
	}
	return tree
}

// WriteTree sorts entries and stores them.
func (s *Store) WriteTree(entries []Entry) (Hash, error) {
	slices.SortFunc(entries, Compare)
	if err := checkEntries(entries); err != nil {
		return Hash{}, fmt.Errorf("new tree: %w", err)
	}
	return s.write(newTree(entries))
}

// Lookup returns the entry at a path, whose mode is zero if there is none.
func (s *Store) Lookup(tree Hash, path string) (Entry, error) {
	found := Entry{Mode: Dir, Hash: tree}
	for name := range strings.SplitSeq(path, "/") {
		if found.Mode != Dir {
			return Entry{}, nil
		}
		entries, err := s.Tree(found.Hash)
		if err != nil {
			return Entry{}, err
		}
		i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
		if i < 0 {
			return Entry{}, nil
		}
		found = entries[i]
	}
	return found, nil
}
