package gitsafe

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// A stored pass is keyed by a tree's hash, so the bytes of what taskr writes
// must never change. git is the measure of them.

func TestWrittenTreesAreGits(t *testing.T) {
	r := gittest.New(t)
	_, store := open(r)
	blob, err := store.WriteBlob(strings.NewReader("x\n"), 2)
	r.Must(err)
	r.Want(blob.String(), "echo x | git hash-object --stdin")
	empty, err := store.WriteTree(nil)
	r.Must(err)
	r.Want(empty.String(), "git mktree </dev/null")

	// A directory sorts as if its name ended in a slash, and a submodule does not.
	entries := []Entry{
		{"a0", Regular, blob}, {"a", Dir, empty}, {"a.c", Executable, blob},
		{"m.c", Symlink, blob}, {"m", Submodule, Hash{1}},
		{"é \"\n", Regular, blob}, {"\xff", Regular, blob}, {"aux.c", Regular, blob},
	}
	types := map[Mode]string{Regular: "blob", Executable: "blob", Symlink: "blob", Dir: "tree", Submodule: "commit"}
	var listing strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&listing, "%o %s %s\t%s\x00", e.Mode, types[e.Mode], e.Hash, e.Name)
	}
	r.Write("listing", listing.String())
	tree, err := store.WriteTree(entries)
	r.Must(err)
	r.Want(tree.String(), "git mktree -z --missing <listing")
}

func TestWrittenCommitsAreGits(t *testing.T) {
	r := gittest.New(t)
	r.Commit()
	r.Commit()
	r.Env = append(r.Env, "GIT_AUTHOR_NAME= Zoë <the> Author ", "GIT_COMMITTER_EMAIL=other@example.com")
	repo, store := open(r)
	tree := hashOf(r, "git rev-parse HEAD^{tree}")
	history := []Hash{resolve(r, store, "HEAD"), resolve(r, store, "HEAD~")}

	for count := range len(history) + 1 {
		parents := history[:count]
		commit, err := store.WriteCommit(Commit{Tree: tree, Parents: parents, Message: "\nSubject\n\nBödy\x00\n\n"})
		r.Must(err)
		r.Must(repo.UpdateRef(RefUpdate{Name: fmt.Sprint("refs/heads/written", count), To: commit, Store: store}))

		args := []string{commit.String(), tree.String()}
		for _, parent := range parents {
			args = append(args, "-p", parent.String())
		}
		r.Want(commit.String(), `
			export GIT_AUTHOR_DATE="$(git log -1 --format=%aI $1)" GIT_COMMITTER_DATE="$(git log -1 --format=%cI $1)"
			shift
			git commit-tree -m Subject -m Bödy "$@"`, args...)
	}
}
