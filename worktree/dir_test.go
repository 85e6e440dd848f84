package worktree

import (
	"errors"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

func TestHostileDirectory(t *testing.T) {
	r := gittest.New(t)
	r.Sh(`mkdir d e ../decoy; echo tracked | tee d/f e/f f >/dev/null; echo secret >../decoy/f; echo '*' >../decoy/rules`)
	r.Commit()
	g := newRig(r)
	tree, decoy := g.hash("HEAD^{tree}"), r.At("../decoy")
	before := decoy.Listing()
	g.Must(g.dir().Sync(tree))
	work := r.At(g.dir().Path)
	work.Sh(`rm -r d f; ln -s "$1" d; ln -s "$1/rules" .gitignore; mkfifo f .gitattributes; echo new >e/new; chmod 0 e/new e`, decoy.Dir)
	changed, err := g.dir().Snapshot(tree)
	g.Must(err)
	if got := strings.Join(files(g, changed), " "); got != "./.gitignore ./d ./e/f ./e/new" {
		t.Error(got)
	}
	g.Must(g.dir().Sync(tree))
	work.Want("tracked\ntracked", "cat d/f f")
	work.Sh(`rm -r d; ln -s "$1" d; mkdir -p x/y; chmod 0 x/y x`, decoy.Dir)
	if g.dir().Put("d/f", nil, 0o600) == nil {
		t.Error("wrote through a link")
	}
	if g.remove(); decoy.Listing() != before {
		t.Error("the decoy changed")
	}
}

func TestLimitsNameTheLargest(t *testing.T) {
	r := gittest.New(t)
	r.Commit()
	g := newRig(r)
	g.Must(g.dir().Sync(gitsafe.Hash{}))
	r.At(g.dir().Path).Sh(`mkdir -p many a/b/c/d; touch many/1 many/2 many/3; truncate -s 1T huge`)
	for want, limits := range map[string]Limits{"many (3)": {Files: 3}, "huge (1099511627776)": {}, "a/b/c/d… lies too deep": {Depth: 3}} {
		c := g.dir().Config
		c.Limits = limits
		if _, err := Open(c).Snapshot(gitsafe.Hash{}); !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", limits, err)
		}
	}
}

func TestStagedIsWriteTree(t *testing.T) {
	r := gittest.New(t)
	r.Sh(`mkdir d e; touch d/1 d/2 e/1 f`)
	r.Commit()
	r.Sh(`git rm -qr e f; mkdir f; echo 1 >f/new; echo 1 >d/1; git add -A; echo 2 >d/1; touch later; git add -N later`)
	g := newRig(r)
	tree, err := g.checkout().Staged(g.hash("HEAD^{tree}"))
	g.Must(err)
	r.Want(tree.String(), "git write-tree")
}

func TestLand(t *testing.T) {
	for edits, refused := range map[string]bool{
		"true": false, "echo mine >other; echo mine >untracked": false, "echo mine >other; git add other": false, "echo 2 >changed": false, "rm changed": false,
		"echo mine >changed": true, "echo mine >changed; git add changed; echo 1 >changed": true, "echo mine >added": true, "echo mine >removed": true,
		"echo added >.git/info/exclude; echo mine >added": true, "touch dir/mine": true, "ln -s .. new": true, "chmod +x changed": true,
	} {
		r := gittest.New(t)
		r.Sh(`mkdir dir; echo 1 | tee changed removed other file dir/f; git add -A; git commit -qm 1; git switch -qc next
			rm -r removed file dir; mkdir file new; echo 2 | tee changed added file/f dir new/f; git add -A; git commit -qm 2; git switch -q main; ` + edits)
		g := newRig(r)
		state := func() string { return r.Listing() + r.Sh("git rev-parse HEAD; git status -s") }
		before, mine := state(), r.Sh("git status -s -- other untracked")
		err := Land(g.checkout().Config, gitsafe.RefUpdate{Name: "refs/heads/main", From: g.hash("main"), To: g.hash("next")}, g.scratch+"/journal")
		if refused {
			if !errors.As(err, new(*gitsafe.ConflictError)) || state() != before {
				t.Errorf("%s: %v", edits, err)
			}
			continue
		}
		g.Must(err)
		r.Want(mine, "test $(git rev-parse main) = $(git rev-parse next); git status -s")
	}
}
