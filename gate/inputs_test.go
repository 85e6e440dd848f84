package gate

import (
	"fmt"
	"strings"
	"testing"
)

// parseTree reads paths, of which "a->b" is a symbolic link and "a@" a submodule.
func parseTree(text string) ([]File, map[string]Link) {
	var files []File
	links := map[string]Link{}
	for word := range strings.FieldsSeq(text) {
		path, target, isLink := strings.Cut(word, "->")
		path, isSubmodule := strings.CutSuffix(path, "@")
		if isLink || isSubmodule {
			links[path] = Link{Target: target, Submodule: isSubmodule}
		}
		files = append(files, File{Path: path})
	}
	return files, links
}

func TestLinkedInputs(t *testing.T) {
	tests := []struct{ name, pattern, tree, want string }{
		{"a file", "app", "app/c->../lib/c lib/c lib/d", "lib/c"},
		{"a chain", "app", "app/c->../hop hop->lib/c lib/c", "hop lib/c"},
		{"a directory, with its own links", "app/**", "app/l->../lib lib/c lib/d->../e e lib2/f", "e lib/c lib/d"},
		{"a link within the target", "c", "c->now/c now->v1 v1/c v2/c", "now v1/c"},
		{"dots after a link", "c", "c->l/../x l->a/b a/b/f a/x x", "a/x l"},
		{"a pattern through a link", "app/l/*.go", "app/l->../lib lib/a.go lib/b.txt", "app/l lib/a.go"},
		{"a pattern through two", "app/**/*.go", "app/l->../lib lib/m->../more more/a.go more/b", "app/l lib/m more/a.go"},
		{"braces", "{app/l,x}/a.go", "app/l->../lib lib/a.go", "app/l lib/a.go"},
		{"the top", "app/top/*.go", "app/top->.. a.go b", "a.go app/top"},
		{"a link that is no input", "app", "app/c docs/l->../lib lib/c", ""},
		{"a directory without a match", "**/*.go", "a.go l->docs docs/b", ""},
		{"out of the tree", "app", "app/a->/lib/c app/b->../../lib/c lib/c", ""},
		{"a dangling link", "app", "app/a->../gone c", ""},
		{"a loop", "a", "a->b b->a c", "b"},
		{"a link into a submodule", "c", "c->sub/c sub@ other@", "sub"},
		{"a pattern into a submodule", "sub/src/*.c", "sub@ other@", "sub"},
		{"a pattern for any directory", "**/*.c", "a.c sub@", "sub"},
		{"a pattern for the top", "*.c", "a.c sub@", ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var paths []string
			for _, file := range (Gate{Inputs: []string{test.pattern}}).LinkedInputs(parseTree(test.tree)) {
				paths = append(paths, file.Path)
			}
			wantText(t, strings.Join(paths, " "), test.want)
		})
	}
}

func TestAPatternMayMatchOnlyThroughALink(t *testing.T) {
	files, links := parseTree("app/l->../lib lib/a.go")
	unmatched := unmatchedPatterns([]string{"app/l/*.go", "app/l/*.c"}, files, links)
	wantText(t, strings.Join(unmatched, " "), "app/l/*.c")
}

func TestAMazeOfLinksMakesEveryFileAnInput(t *testing.T) {
	tree := "a.go other"
	for i := range 20 {
		tree += fmt.Sprintf(" link%d->.", i)
	}
	if got := len((Gate{Inputs: []string{"**/*.go"}}).LinkedInputs(parseTree(tree))); got != 21 {
		t.Errorf("%d files are inputs", got)
	}
}
