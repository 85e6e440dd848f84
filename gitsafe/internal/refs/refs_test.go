package refs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

func FuzzPacked(f *testing.F) {
	f.Add(fmt.Sprintf("# pack-refs\n%s refs/tags/v\n^%s\n", plumbing.Hash{1}, plumbing.Hash{2}))
	f.Fuzz(func(t *testing.T, text string) {
		// The error does not matter: the refs before a damaged line must be right too.
		_ = parsePacked(text, "", func(name plumbing.ReferenceName, id plumbing.Hash) {
			if !strings.Contains(text, " "+name.String()) || !strings.Contains(strings.ToLower(text), id.String()) {
				t.Fatalf("there is no ref %q at %s", name, id)
			}
		})
	})
}
