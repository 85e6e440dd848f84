package odb

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

func FuzzPack(f *testing.F) {
	r := gittest.New(f)
	r.Sh(`for n in 100 110 120; do seq $n >f; git add f; git commit -qm $n; done; git repack -qad`)
	packs, _ := filepath.Glob(r.Dir + "/.git/objects/pack/*.pack")
	data, _ := os.ReadFile(packs[0])
	index, _ := os.ReadFile(strings.TrimSuffix(packs[0], "pack") + "idx")
	f.Add(index, data)
	f.Fuzz(func(t *testing.T, index, data []byte) {
		p := &pack{index: index, data: data}
		if p.check() != nil {
			return
		}
		db := &DB{packs: []*pack{p}}
		for i := range p.count {
			id := plumbing.Hash(p.name(i))
			if kind, content, err := db.Read(id); err == nil && plumbing.ComputeHash(kind, content) != id {
				t.Fatal("wrong bytes for", id)
			}
		}
	})
}

func FuzzPatch(f *testing.F) {
	source := bytes.Repeat([]byte("a line\n"), 30)
	f.Add(source, packfile.DiffDelta(source, append([]byte("new"), source[5:]...)))
	f.Fuzz(func(t *testing.T, source, delta []byte) {
		want, refusal := packfile.PatchDelta(source, delta)
		if got, err := patch(source, delta); err == nil && refusal == nil && !bytes.Equal(got, want) {
			t.Fatalf("got %q, and go-git %q", got, want)
		}
		if got, err := patch(source, packfile.DiffDelta(source, delta)); err != nil || !bytes.Equal(got, delta) {
			t.Fatalf("got %q, %v; want %q", got, err, delta)
		}
	})
}

func FuzzLoose(f *testing.F) {
	var seed strings.Builder
	_ = deflate(&seed, func(w io.Writer) error { _, err := io.WriteString(w, "blob 1\x00x"); return err })
	f.Add(seed.String())
	f.Fuzz(func(t *testing.T, file string) {
		if o, err := newInflater().loose(strings.NewReader(file)); err == nil && o.size < 0 {
			t.Fatal("negative size")
		}
	})
}
