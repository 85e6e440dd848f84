package gitsafe

import (
	"bytes"
	"slices"
	"testing"
)

func FuzzTree(f *testing.F) {
	f.Add(encodeTree([]Entry{{"a.c", Regular, Hash{1}}, {"a", Dir, Hash{2}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if entries, _ := parseTree(data); checkTree(data) == nil && !bytes.Equal(encodeTree(entries), data) {
			t.Fatal("an accepted tree reads back differently")
		}
	})
}

func FuzzIndex(f *testing.F) {
	index := EncodeIndex([]IndexEntry{{Entry: Entry{"a/b", Regular, Hash{1}}, Sparse: true}, {Entry: Entry{"c", Symlink, Hash{2}}}})
	f.Add(index[:len(index)-len(Hash{})], []byte("\x00\x00\x00\x02\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x03\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data, bitmaps []byte) {
		entries, _, err := parseIndex(append(slices.Clone(data), make([]byte, len(Hash{}))...))
		if err != nil {
			return
		}
		_, _ = joinSplit(slices.Clone(entries), slices.Clone(entries), bitmaps)
		if again, _, err := parseIndex(EncodeIndex(entries)); err != nil || len(again) != len(entries) {
			t.Fatal("it does not read back:", err)
		}
	})
}

func FuzzText(f *testing.F) {
	f.Add("tree " + Hash{1}.String() + "\nparent " + Hash{2}.String() + "\nauthor a <b> 1 +0000\ncommitter a <b> 1 +0000\n\nm\n")
	f.Add("# pack-refs\n" + Hash{1}.String() + " refs/tags/v\n^" + Hash{2}.String() + "\n")
	check := commitChecker()
	f.Fuzz(func(t *testing.T, text string) {
		if c := parseCommit(text); check([]byte(text)) == nil && text[5:45] != c.Tree.String() {
			t.Fatal("an accepted commit has another tree")
		}
		if refs, _ := parsePackedRefs(text, ""); len(refs) > len(text)/40 {
			t.Fatal("more refs than lines")
		}
	})
}
