package gitsafe

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

func open(r *gittest.Repo) (*Repo, *Store) {
	repo, err := Discover(r.Dir, r.Env)
	r.Must(err)
	store, err := repo.OpenStore(r.TempDir())
	r.Must(err)
	r.Cleanup(store.Close)
	return repo, store
}

func resolve(r *gittest.Repo, store *Store, revision string) Hash {
	r.Helper()
	h, err := store.Resolve(revision)
	r.Must(err)
	return h
}

// hashOf runs a script that prints an object's name.
func hashOf(r *gittest.Repo, script string, args ...string) Hash {
	r.Helper()
	var h Hash
	r.Must(h.UnmarshalText([]byte(r.Sh(script, args...))))
	return h
}

func TestRevisionsAndAncestry(t *testing.T) {
	r := gittest.New(t)
	r.Sh(`
		commit() { git commit -q --allow-empty -m $1; }
		commit 1; commit 2; git tag -a v1 -m v1
		git switch -qc side -t main; commit 3; commit 4
		git switch -q main; GIT_COMMITTER_DATE='2001-01-01 00:00' commit 5
		git merge -q side -m 6; git gc -q; commit 7`)
	_, store := open(r)
	revisions := []string{
		"HEAD", "@", "v1", "v1^{}", "side", "heads/side~2", "HEAD~^2", "HEAD^^^",
		"main~2^0", "side@{u}", r.Sh("git rev-parse --short side"),
	}
	for _, tip := range revisions {
		r.Want(resolve(r, store, tip).String(), `git rev-parse "$1^{commit}"`, tip)
		for _, known := range revisions[:8] {
			commits, err := store.Between(resolve(r, store, tip), resolve(r, store, known))
			r.Must(err)
			r.Want(fmt.Sprint(len(commits)), `git rev-list --count "$2..$1"`, tip, known)
		}
	}

	tree := r.Sh("git rev-parse HEAD^{tree}")
	for _, bad := range []string{"", "nope", "HEAD~99", "HEAD^3", "../config", "config", "HEAD~x", tree} {
		if _, err := store.Resolve(bad); !errors.As(err, new(*RepoError)) {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestBranchNames(t *testing.T) {
	r := gittest.New(t)
	for _, name := range []string{
		"a", "a/b", "é", "a/-b", "a@b", "$(x)",
		"-a", "HEAD", "a..b", "a/", "/a", "a//b", "a.lock", "a/.b", "a.", "a b", "a@{b", `a\b`, "a\x7f", "",
	} {
		gitAccepts := r.Command(`git check-ref-format --branch "$1"`, name).Run() == nil
		weAccept := CheckBranchName(name) == nil
		if weAccept != gitAccepts {
			t.Errorf("%q: accepted is %v, but for git %v", name, weAccept, gitAccepts)
		}
	}
}

func TestConfigIsReadAsGitReadsIt(t *testing.T) {
	r := gittest.New(t)
	r.Write("../work.inc", "\ufeff[User] Name = \" Two \\\"q\\\" \"\\\r\n words ; comment\r\n[core]autocrlf\r\n")
	r.Write("../.gitconfig", gittest.Config+`
[includeIf "gitdir:~/my*/"]
path = work.inc
[pull]
rebase = merges
[remote "o\"x"]
fetch = ^refs/heads/x
[x]
y = `+"\xe9\n")
	repo, _ := open(r)
	for _, key := range []string{"user.name", "pull.rebase", `remote.o"x.fetch`, "x.y"} {
		r.Want(repo.config.Values[key], `git config "$1"`, key)
	}
	if repo.Settings().AutoCRLF != "true" {
		t.Error(repo.Settings())
	}
}

// addCommit puts an empty commit on main. It tries again if main moves meanwhile.
func addCommit(repo *Repo, store *Store) error {
	for {
		tip, err := store.Resolve("main")
		if err != nil {
			return err
		}
		parent, err := store.Commit(tip)
		if err != nil {
			return err
		}
		next, err := store.WriteCommit(Commit{Tree: parent.Tree, Parents: []Hash{tip}, Message: "taskr"})
		if err != nil {
			return err
		}
		err = repo.UpdateRef(RefUpdate{Name: "refs/heads/main", From: tip, To: next, Store: store})
		conflict, isConflict := errors.AsType[*ConflictError](err)
		if !isConflict || !conflict.Moved {
			return err
		}
	}
}

func TestRefUpdatesBesideGit(t *testing.T) {
	const commitsEach = 25
	r := gittest.New(t)
	r.Commit()

	var writers sync.WaitGroup
	writers.Go(func() {
		r.Sh(`
			added=0
			while [ $added -lt $1 ]; do
				old=$(git rev-parse main)
				new=$(git commit-tree -p $old -m git main^{tree})
				if git update-ref refs/heads/main $new $old 2>/dev/null; then added=$((added + 1)); fi
				git pack-refs --all --prune 2>/dev/null || true
			done`, fmt.Sprint(commitsEach))
	})
	for range 2 {
		repo, store := open(r)
		writers.Go(func() {
			for range commitsEach {
				if err := addCommit(repo, store); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()

	total := fmt.Sprint(1 + 3*commitsEach)
	r.Want("", "git fsck --strict --no-dangling")
	r.Want(total, "git rev-list --count main")
	r.Want(total, "git reflog main | wc -l")
}

func TestDeletingAPackedRefFreesItsName(t *testing.T) {
	r := gittest.New(t)
	r.Commit()
	r.Sh("git branch x/y; git tag -a z -m z; git pack-refs --all")
	repo, store := open(r)
	r.Must(repo.UpdateRef(RefUpdate{Name: "refs/heads/x/y", From: resolve(r, store, "x/y")}))
	r.Want("main\nx\nz", "git branch x; git for-each-ref --format='%(refname:short)'")
}

func TestOnlyADeadTaskrsLocksAreReleased(t *testing.T) {
	r := gittest.New(t)
	repo, _ := open(r)
	lock := func(name string) *fileLock {
		held, err := repo.lock(filepath.Join(repo.GitDir, name))
		r.Must(err)
		return held
	}
	live := lock("live")
	defer live.release()
	// A process that dies closes its files and does nothing else.
	r.Must(lock("dead").backing.Close())
	r.Must(lock("gits").backing.Close())
	r.Sh("rm .git/gits.lock; touch .git/gits.lock")

	repo.ReleaseStaleLocks()
	r.Want(".git/gits.lock .git/live.lock", "echo .git/*.lock")
}
