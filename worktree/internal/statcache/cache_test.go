package statcache

import (
	"bytes"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe"
)

// release1File is what the first release's encoder wrote for everyField.
const release1File = "testdata/release1.stat"

// everyField returns a cache that uses each field and flag of the stored form.
func everyField() Cache {
	submodule := &Contents{
		SubmoduleTree: gitsafe.Hash{7},
		Children:      []Node{{Name: "f", Mode: gitsafe.Regular, Hash: gitsafe.Hash{8}}},
	}
	top := &Contents{
		OtherNames: []string{"a.o", "b.o"},
		Children: []Node{
			{Name: "link", Mode: gitsafe.Symlink, Hash: gitsafe.Hash{2}, Racy: true},
			{Name: "new", Mode: gitsafe.Regular, Hash: gitsafe.Hash{3}, Untracked: true},
			{Name: "run", Mode: gitsafe.Executable, Hash: gitsafe.Hash{4}, Stale: true},
			{Name: "sparse", Mode: gitsafe.Regular, Hash: gitsafe.Hash{5}, Sparse: true},
			{Name: "sub", Mode: gitsafe.Submodule, Hash: gitsafe.Hash{6}, Populated: true, Dir: submodule},
		},
	}
	return Cache{
		IndexStamp: gitsafe.Stamp{Ctime: 1, Mtime: 2, Inode: 3, Size: 4},
		Root: Node{
			Mode:  gitsafe.Dir,
			Hash:  gitsafe.Hash{1},
			Stamp: gitsafe.Stamp{Ctime: 5, Mtime: 6, Inode: 7, Size: 8},
			Dir:   top,
		},
	}
}

func TestStoredFormIsTheFirstReleases(t *testing.T) {
	want := everyField()
	if got := Load(release1File); !reflect.DeepEqual(got, want) {
		t.Errorf("loaded %+v, holding %+v", got, got.Root.Dir)
	}
	stored, err := os.ReadFile(release1File)
	if err != nil {
		t.Fatal(err)
	}
	if got := want.Encode(); !bytes.Equal(got, stored) {
		t.Errorf("encoded %x, want %x", got, stored)
	}
}

func TestDamagedCacheIsEmpty(t *testing.T) {
	cache := everyField()
	whole := cache.Encode()
	for at := range len(whole) - checksumSize {
		flipped := slices.Clone(whole)
		flipped[at] ^= 1
		damaged := map[string][]byte{
			"a flipped bit":              flipped,
			"a cut":                      whole[:at],
			"a cut with a good checksum": appendChecksum(slices.Clone(whole[:at])),
		}
		for damage, data := range damaged {
			if got := decode(data); !reflect.DeepEqual(got, Cache{Root: NewRoot()}) {
				t.Errorf("%s at byte %d gave %+v", damage, at, got)
			}
		}
	}
}

func FuzzStatCache(f *testing.F) {
	seed := everyField()
	whole := seed.Encode()
	f.Add(whole[len(magic) : len(whole)-checksumSize])
	f.Fuzz(func(t *testing.T, body []byte) {
		cache := decode(appendChecksum(append([]byte(magic), body...)))
		if cache.Root.Mode != gitsafe.Dir || len(cache.Root.EncodeIndex()) == 0 {
			t.Fatal("no root")
		}
	})
}
