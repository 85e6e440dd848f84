package odb

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

func FuzzPack(f *testing.F) {
	r := gittest.New(f)
	r.Sh(`for n in 100 110 120; do seq $n >f; git add f; git commit -qm $n; done; git repack -qad`)
	path := listPacks(filepath.Join(r.Dir, ".git", "objects"))[0]
	data, err := os.ReadFile(path)
	r.Must(err)
	index, err := os.ReadFile(indexPath(path))
	r.Must(err)
	f.Add(index, data)
	f.Fuzz(func(t *testing.T, index, data []byte) {
		p := &pack{index: index, data: data}
		if p.readIndexHeader() != nil {
			return
		}
		db := &DB{packs: []*pack{p}}
		for i := range p.count {
			id := plumbing.Hash(p.name(i))
			kind, err := db.Type(plumbing.AnyObject, id)
			if err != nil {
				continue
			}
			content, err := db.Read(kind, id)
			if err == nil && plumbing.ComputeHash(kind, content) != id {
				t.Fatal("wrong bytes for", id)
			}
		}
	})
}

// deflated returns text as one zlib stream.
func deflated(t testing.TB, text string) string {
	var compressed strings.Builder
	err := deflate(&compressed, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return compressed.String()
}

func TestAnObjectThatIsCutShortIsDamaged(t *testing.T) {
	r := gittest.New(t)
	id := plumbing.ComputeHash(plumbing.BlobObject, []byte("xy"))
	db := Open("", r.Dir)
	defer db.Close()
	for _, text := range []string{"", "blob 2", "blob 2\x00", "blob 2\x00x"} {
		r.Write(loosePath("", id), deflated(t, text))
		if _, err := db.Read(plumbing.BlobObject, id); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzLoose(f *testing.F) {
	f.Add(deflated(f, "blob 1\x00x"))
	f.Fuzz(func(t *testing.T, file string) {
		object, err := openLoose(strings.NewReader(file), newInflater())
		if err == nil && object.size < 0 {
			t.Fatal("negative size")
		}
	})
}
