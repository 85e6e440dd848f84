package index

import (
	"slices"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

func encode(entries []Entry) []byte {
	encoder := NewEncoder(len(entries))
	for i := range entries {
		encoder.Add(&entries[i])
	}
	return encoder.Finish()
}

func FuzzDecode(f *testing.F) {
	seed := encode([]Entry{
		{Name: "a/b", Mode: 0o100644, Hash: plumbing.Hash{1}, SkipWorktree: true},
		{Name: "c", Mode: 0o120000, Hash: plumbing.Hash{2}, Stage: 2},
	})
	const bitmap = "\x00\x00\x00\x02\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x03\x00\x00\x00\x00"
	f.Add(seed[:len(seed)-hashSize], []byte(bitmap))
	f.Fuzz(func(t *testing.T, body, bitmaps []byte) {
		noChecksum := make([]byte, hashSize)
		file, err := Decode(slices.Concat(body, noChecksum))
		if err != nil {
			return
		}
		again, err := Decode(encode(file.Entries))
		if err != nil || len(again.Entries) != len(file.Entries) {
			t.Fatal("it does not read back:", err)
		}
		merged, err := mergeSplit(again.Entries, file.Entries, bitmaps)
		if err == nil && !slices.IsSortedFunc(merged, compare) {
			t.Fatal("a merged index is out of order")
		}
	})
}
