package worktree

import (
	"testing"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

func TestHiddenEditsAreLeftOutAsByGit(t *testing.T) {
	for _, mark := range []string{"skip-worktree", "assume-unchanged"} {
		r := gittest.New(t)
		r.Sh(`mkdir d; echo 1 | tee edited removed d/edited plain`)
		r.Commit()
		g := newRig(r)
		g.sameAsAdd()
		r.Sh(`git update-index --$1 edited removed d/edited; echo local | tee edited d/edited plain; rm removed`, mark)
		hidden := g.sameAsAdd()
		r.Sh(`git update-index --no-$1 edited removed d/edited`, mark)
		if g.sameAsAdd() == hidden {
			t.Errorf("%s hid nothing", mark)
		}
	}
}

func TestLandKeepsAFileHidden(t *testing.T) {
	r := gittest.New(t)
	r.Sh(`echo 1 | tee a s; git add -A; git commit -qm 1; git switch -qc next; echo 2 | tee a s; git commit -qam 2; git switch -q main
		git update-index --assume-unchanged a; git update-index --skip-worktree s`)
	g := newRig(r)
	update := gitsafe.RefUpdate{Name: "refs/heads/main", From: g.hash("main"), To: g.hash("next")}
	g.Must(Land(g.checkout().Config, update, g.scratch+"/journal"))
	r.Want("h a\nS s\n2\n2", "git ls-files -v; cat a s")
}
