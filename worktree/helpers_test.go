package worktree

import (
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// rig is a real repository, opened by taskr.
type rig struct {
	*gittest.Repo
	repo    *gitsafe.Repo
	store   *gitsafe.Store
	scratch string
	notices *strings.Builder
}

func newRig(r *gittest.Repo) rig {
	g := rig{Repo: r, scratch: r.TempDir(), notices: &strings.Builder{}}
	var err error
	g.repo, err = gitsafe.Discover(r.Dir, r.Env)
	r.Must(err)
	g.store, err = g.repo.OpenStore(g.scratch + "/objects")
	r.Must(err)
	r.Cleanup(g.store.Close)
	return g
}

func (g rig) hash(revision string) (h gitsafe.Hash) {
	g.Must(h.UnmarshalText([]byte(g.Sh(`git rev-parse "$1"`, revision))))
	return h
}

// dir opens a directory of taskr's anew, as each command does.
func (g rig) dir() *Dir {
	return Open(Config{Repo: g.repo, Store: g.store, Path: g.scratch + "/work", Meta: g.scratch + "/meta", Notice: func(text string) { g.notices.WriteString(text) }})
}

func (g rig) checkout() *Dir {
	return Open(Config{Repo: g.repo, Store: g.store, Path: g.Dir, Meta: g.scratch + "/checkout"})
}

// sameAsAdd compares a snapshot of the checkout with git's, on a copy of the index.
func (g rig) sameAsAdd() gitsafe.Hash {
	g.Helper()
	tree, err := g.checkout().SnapshotCheckout(g.hash("HEAD^{tree}"))
	g.Must(err)
	g.Want(tree.String(), `index=$(git rev-parse --git-path index); cp -p "$index" "$index.copy"; export GIT_INDEX_FILE=$index.copy
		git add -A 2>/dev/null; git write-tree`)
	return tree
}

func (g rig) remove() {
	g.Must(RemoveAll(g.scratch + "/meta"))
	g.Must(RemoveAll(g.scratch + "/work"))
}
