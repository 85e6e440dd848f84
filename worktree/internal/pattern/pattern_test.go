package pattern

import (
	"strings"
	"testing"
)

func TestManyStarsStayQuick(t *testing.T) {
	for pattern, text := range map[string]string{
		strings.Repeat("*a", 60) + "b": strings.Repeat("a", 250), strings.Repeat("**/", 60) + "b": strings.Repeat("a/", 100) + "c",
		strings.Repeat("**/a/", 30) + "b": strings.Repeat("a/", 100) + "c",
	} {
		if glob(pattern, text) {
			t.Errorf("%s matches", pattern)
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add("[attr]m m text\n\"a b\" m\n!**/[[:alpha:]-]\\ \n", "d/a b")
	f.Fuzz(func(t *testing.T, text, path string) {
		read := func(string) string { return text }
		NewAttributes(text, text, read).Of(path)
		if ignored, found := NewIgnores(text, read).Match(path, File); ignored && !found {
			t.Fatal("ignored by no rule")
		}
		if !strings.ContainsAny(path, `*?[\`) && !glob(path, path) {
			t.Fatalf("%q does not match itself", path)
		}
	})
}
