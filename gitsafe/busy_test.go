package gitsafe

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// keepBusy repeats a script, whose commands may fail, until stop is called or the test ends.
func keepBusy(r *gittest.Repo, script string) (stop func()) {
	busy := r.Command("set +e; while [ ! -e ../done ]; do " + script + "; done; true")
	r.Must(busy.Start())
	stop = sync.OnceFunc(func() {
		r.Write("../done", "")
		r.Must(busy.Wait())
	})
	r.Cleanup(stop)
	return stop
}

// git locks each worktree's HEAD inside its entry, and removes .git/worktrees when it is empty.
func TestWorktreesComeAndGoBesideGit(t *testing.T) {
	r := gittest.New(t)
	r.Commit()
	r.Write("../work/.git", "")
	repo, _ := open(r)
	view := repo.Linked("t", r.At("../work").Dir)

	stop := keepBusy(r, "git reflog expire $(yes worktrees/taskr.t/HEAD | head -50); git worktree prune")
	for range 600 {
		r.Must(view.Link("refs/heads/main"))
		r.Write(".git/worktrees/taskr.t/logs/HEAD", "")
		r.Must(view.Unlink())
	}
	stop()
	r.Want("1", "git worktree list | wc -l")
}

// git removes the directories of a deleted branch and of its reflog.
func TestBranchesComeAndGoBesideGit(t *testing.T) {
	r := gittest.New(t)
	r.Commit()
	repo, store := open(r)
	head := resolve(r, store, "HEAD")

	stop := keepBusy(r, `yes "start,delete refs/heads/taskr/gits,commit" | head -200 | tr , '\n' | git update-ref --stdin`)
	for range 100 {
		r.Must(repo.UpdateRef(RefUpdate{Name: "refs/heads/taskr/t", To: head}))
		r.Must(repo.UpdateRef(RefUpdate{Name: "refs/heads/taskr/t", From: head}))
	}
	stop()
	r.Want("* main", "git branch")
}

// In a shared repository objects are written, not linked, and git prune deletes unfinished ones that it knows by name.
func TestObjectsAreWrittenBesideGitPrune(t *testing.T) {
	r := gittest.New(t)
	r.Commit()
	r.Sh("git config core.sharedRepository group")
	_, store := open(r)

	keepBusy(r, "git prune")
	for i := range 300 {
		text := fmt.Sprint("work ", i)
		blob, err := store.WriteBlob(strings.NewReader(text), int64(len(text)))
		r.Must(err)
		tree, err := store.WriteTree([]Entry{{"f", Regular, blob}})
		r.Must(err)
		commit, err := store.WriteCommit(Commit{Tree: tree, Message: "m"})
		r.Must(err)
		_, err = store.publish(commit, nil)
		r.Must(err)
	}
}
