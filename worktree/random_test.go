package worktree

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) path() string {
	var parts []string
	for range 1 + d.IntN(3) {
		parts = append(parts, d.pick("a", "b", "a.c", "a-b", "a0", "x.log", "aux.c", "é", "s p", "t ", "#h", "!n", "[x]", "n\nl", "\xff", `b\s`, "-"))
	}
	return strings.Join(parts, "/")
}

func (d dice) lines(choices ...string) string {
	text := d.pick("", "", "\ufeff")
	for range 1 + d.IntN(4) {
		text += d.pick(choices...) + d.pick("\n", "\n", "\r\n")
	}
	return text
}

// mutate makes one random change below root.
func (d dice) mutate(root string, attributes bool) {
	path := filepath.Join(root, d.path())
	for dir := filepath.Dir(path); dir != root; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
			os.Remove(dir)
		}
	}
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	write := func(path, text string) {
		os.RemoveAll(path)
		_ = os.WriteFile(path, []byte(text), 0o644)
	}
	switch roll := d.IntN(12); {
	case roll == 0:
		os.RemoveAll(path)
	case roll == 1:
		os.RemoveAll(path)
		_ = os.Symlink(d.pick("nowhere", "no/where"), path)
	case roll == 2:
		_ = os.Chmod(path, 0o755)
	case roll == 3:
		_ = os.Rename(filepath.Join(root, d.pick("a", "b", "é")), path)
	case roll <= 5:
		write(filepath.Dir(path)+"/.gitignore", d.lines("*.log", "!x.log", "a/", "/a", "!a", "!a/", "**/b", "a/**", "a/**/", "a/**/b", "*", "!*/", "[!a]", "a[[:digit:]]",
			"?", "??", `t\ `, "t ", `\#h`, "#h", `\!n`, `\[x]`, "[x]", "a*", "*/a.c", "s p", "a[-.]?", "[a-", `b\\s`, "b/*", "**", "/*/"))
	case roll == 6 && attributes:
		// git skips a byte-order mark there only when it reads the file from disk.
		write(filepath.Dir(path)+"/.gitattributes", strings.TrimPrefix(d.lines("* text=auto", "*.c text", "a* eol=crlf", "b -text", "*.log binary", `"s p" text eol=crlf`, "* !eol", "a/** text=auto eol=crlf", "é crlf=input"), "\ufeff"))
	default:
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			// The same size and the same time.
			_ = os.WriteFile(path, []byte(strings.Repeat(d.pick("y", "z"), int(info.Size()))), 0o644)
			_ = os.Chtimes(path, info.ModTime(), info.ModTime())
			return
		}
		write(path, d.pick("", "one\n", "two\r\n", "mixed\r\nends\n", "lone\rcr\r\n", "nul\x00\r\n"))
	}
}

func TestAgreesWithGitOnRandomTrees(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r, d := gittest.New(t), dice{rand.New(rand.NewPCG(seed, 0))}
			r.Sh(`git config core.autocrlf $1; git config core.safecrlf false; echo a0 >.git/info/exclude`, d.pick("false", "false", "true", "input"))
			r.Commit()
			g := newRig(r)
			for round := range 5 {
				// git keeps a file's old blob until its stamp changes, so attributes come only with new files.
				for range 25 {
					d.mutate(r.Dir, round == 0)
				}
				// git compares times by the second, and would miss an edit that taskr sees.
				r.Sh(`git ls-files -s -z | git update-index -z --index-info`)
				tree := g.sameAsAdd()
				g.Must(g.dir().Sync(tree))
				r.Sh(`git add -A 2>/dev/null; git commit -q --allow-empty -m round; rm -rf ../plain; git worktree prune; git worktree add -q --detach ../plain`)
				if got, want := r.At(g.dir().Path).Listing(), r.At("../plain").Listing(); got != want && round == 0 {
					t.Fatalf("checkout:\n%s\ngit's:\n%s", got, want)
				}
				g.sameInTask(d, tree)
			}
		})
	}
}

// sameInTask makes the same changes in a fresh directory of taskr's and of git's.
func (g rig) sameInTask(d dice, tree gitsafe.Hash) {
	g.remove()
	g.Must(g.dir().Sync(tree))
	plain, seed := g.At("../plain"), d.Uint64()
	for _, root := range []string{g.dir().Path, plain.Dir} {
		same := dice{rand.New(rand.NewPCG(seed, 0))}
		for range 10 {
			same.mutate(root, false)
		}
	}
	changed, err := g.dir().Snapshot(tree)
	g.Must(err)
	plain.Want(changed.String(), `git ls-files -s -z | git update-index -z --index-info; git add -A 2>/dev/null; git write-tree`)
	g.Must(g.dir().Sync(tree))
	if drift, err := g.dir().Drift(); err != nil || drift.Tracked {
		g.Fatal(drift, err)
	}
	g.Must(g.dir().Sync(tree))
	g.Want(strings.Join(files(g, tree), "\x00"), `cd "$1"; shift; for f; do if [ -e "$f" ] || [ -L "$f" ]; then printf '%s\0' "$f"; fi; done | head -c -1`, append([]string{g.dir().Path}, files(g, tree)...)...)
}

func files(g rig, tree gitsafe.Hash) (names []string) {
	entries, err := g.store.Files(tree)
	g.Must(err)
	for _, e := range entries {
		names = append(names, "./"+e.Name)
	}
	return names
}
