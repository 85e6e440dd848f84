package gitsafe

import (
	"bytes"
	"fmt"
	"testing"
)

func FuzzTree(f *testing.F) {
	seed, err := encodeTree([]Entry{{"a.c", Executable, Hash{1}}, {"a", Dir, Hash{2}}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if checkTree(data) != nil {
			return
		}
		entries, err := decodeTree(Hash{}, data)
		if err != nil {
			t.Fatal("an accepted tree cannot be read:", err)
		}
		var again bytes.Buffer
		for _, e := range entries {
			fmt.Fprintf(&again, "%o %s\x00%s", e.Mode, e.Name, e.Hash[:])
		}
		if !bytes.Equal(again.Bytes(), data) {
			t.Fatalf("an accepted tree reads back as %q", &again)
		}
	})
}

func FuzzCommit(f *testing.F) {
	const people = "author a <b> 1 +0000\ncommitter a <b> 1 +0000\n"
	f.Add(fmt.Appendf(nil, "tree %s\nparent %s\n%s\nmessage\n", Hash{1}, Hash{2}, people))
	f.Add(fmt.Appendf(nil, "tree %s\n%sparent %s\ngpgsig a\n b\n\nmessage\n", Hash{1}, people, Hash{2}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if checkCommit(data) != nil {
			return
		}
		commit, err := decodeCommit(Hash{}, data)
		if err != nil {
			return
		}
		// As in git, only the leading lines name the tree and the parents.
		leading := fmt.Appendf(nil, "tree %s\n", commit.Tree)
		for _, parent := range commit.Parents {
			leading = fmt.Appendf(leading, "parent %s\n", parent)
		}
		leading = append(leading, "author "...)
		if !bytes.HasPrefix(data, leading) {
			t.Fatalf("an accepted commit reads back as %q", leading)
		}
	})
}
