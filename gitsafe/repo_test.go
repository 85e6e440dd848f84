package gitsafe

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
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

func TestRevisionsAndAncestry(t *testing.T) {
	r := gittest.New(t)
	r.Sh(`c() { git commit -q --allow-empty -m $1; }; c 1; c 2; git tag -a v1 -m v1; git switch -qc side -t main; c 3; c 4
		git switch -q main; GIT_COMMITTER_DATE='2001-01-01 00:00' c 5; git merge -q side -m 6; git gc -q; c 7`)
	_, store := open(r)
	revisions := []string{"HEAD", "@", "v1", "v1^{}", "side", "heads/side~2", "HEAD~^2", "HEAD^^^", "main~2^0", "side@{u}", r.Sh("git rev-parse --short side")}
	for _, a := range revisions {
		r.Want(resolve(r, store, a).String(), `git rev-parse "$1^{commit}"`, a)
		for _, b := range revisions[:8] {
			commits, err := store.Between(resolve(r, store, a), resolve(r, store, b))
			r.Must(err)
			r.Want(fmt.Sprint(len(commits)), `git rev-list --count "$2..$1"`, a, b)
		}
	}
	for _, bad := range []string{"", "nope", "HEAD~99", "HEAD^3", "../config", "config", "HEAD~x", r.Sh("git rev-parse HEAD^{tree}")} {
		if _, err := store.Resolve(bad); !errors.As(err, new(*RepoError)) {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestBranchNames(t *testing.T) {
	r := gittest.New(t)
	for _, name := range []string{"a", "a/b", "é", "a/-b", "a@b", "$(x)", "-a", "HEAD", "a..b", "a/", "/a", "a//b", "a.lock", "a/.b", "a.", "a b", "a@{b", `a\b`, "a\x7f", ""} {
		if byGit := r.Command(`git check-ref-format --branch "$1"`, name).Run(); (CheckBranchName(name) == nil) != (byGit == nil) {
			t.Errorf("%q", name)
		}
	}
}

func TestConfigIsReadAsGitReadsIt(t *testing.T) {
	r := gittest.New(t)
	r.Write("../work.inc", "\ufeff[User] Name = \" Two \\\"q\\\" \"\\\r\n words ; comment\r\n[core]autocrlf\r\n")
	r.Sh(`printf '[includeIf "gitdir:~/my*/"]\npath = work.inc\n[pull]\nrebase = merges\n[remote "o\\"x"]\nfetch = ^refs/heads/x\n[x]\ny = \351\n' >>../.gitconfig`)
	repo, _ := open(r)
	for _, key := range []string{"user.name", "pull.rebase", `remote.o"x.fetch`, "x.y"} {
		r.Want(repo.config.Values[key], `git config "$1"`, key)
	}
	if repo.Settings().AutoCRLF != "true" {
		t.Error(repo.Settings())
	}
}

func TestRefUpdatesBesideGit(t *testing.T) {
	r := gittest.New(t)
	r.Commit()
	repo, _ := open(r)
	const each = 25
	var writers sync.WaitGroup
	writers.Go(func() {
		r.Sh(`i=0; while [ $i -lt $1 ]; do
			old=$(git rev-parse main); ! git update-ref refs/heads/main $(git commit-tree -p $old -m git main^{tree}) $old 2>/dev/null || i=$((i+1))
			git pack-refs --all --prune 2>/dev/null || true; done`, fmt.Sprint(each))
	})
	for range 2 {
		_, store := open(r)
		writers.Go(func() {
			for done := 0; done < each; {
				tip := resolve(r, store, "main")
				c, _ := store.Commit(tip)
				next, err := store.WriteCommit(Commit{Tree: c.Tree, Parents: []Hash{tip}, Message: "taskr"})
				if err = errors.Join(err, repo.UpdateRef(RefUpdate{Name: "refs/heads/main", From: tip, To: next, Store: store})); err == nil {
					done++
				} else if conflict, ok := errors.AsType[*ConflictError](err); !ok || !conflict.Moved {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	r.Want(fmt.Sprint(3*each+1, "\n", 3*each+1), `git fsck --strict --no-dangling; git rev-list --count main; git reflog main | wc -l`)
	r.Sh("git branch x/y; git tag -a z -m z; git pack-refs --all")
	_, store := open(r)
	r.Must(repo.UpdateRef(RefUpdate{Name: "refs/heads/x/y", From: resolve(r, store, "x/y")}))
	r.Want("main\nx\nz", "git branch x; git for-each-ref --format='%(refname:short)'")
}

func TestOnlyADeadTaskrsLocksAreReleased(t *testing.T) {
	r := gittest.New(t)
	repo, _ := open(r)
	dead, err := repo.lock(repo.GitDir + "/dead")
	r.Must(err)
	live, err := repo.lock(repo.GitDir + "/live")
	r.Must(err)
	defer live.release()
	replaced, err := repo.lock(repo.GitDir + "/gits")
	r.Must(err)

	// A process that dies closes its files and does nothing else.
	r.Must(dead.backing.Close())
	r.Must(replaced.backing.Close())
	r.Sh("rm .git/gits.lock; touch .git/gits.lock")
	repo.ReleaseStaleLocks()
	r.Want(".git/gits.lock .git/live.lock", "echo .git/*.lock")
}

func TestDamageIsNamed(t *testing.T) {
	for script, named := range map[string]string{
		`f=$(ls .git/objects/pack/*.pack); chmod u+w $f; printf XXXX | dd of=$f bs=1 seek=2000 conv=notrunc`: ".pack is damaged",
		`f=$(ls .git/objects/pack/*.pack); chmod u+w $f; truncate -s 100 $f`:                                 ".pack is damaged",
		`f=$(ls .git/objects/pack/*.idx); chmod u+w $f; truncate -s 1040 $f`:                                 ".pack is damaged",
		`p() { echo .git/objects/$(git rev-parse HEAD:$1 | sed 's|..|&/|'); }; cp -f $(p b) $(p a)`:          "does not match its hash",
		`echo junk >.git/refs/heads/main`:                                                                    "ref refs/heads/main is damaged",
		`git pack-refs --all; echo junk >>.git/packed-refs`:                                                  "packed-refs is damaged",
		`printf X | dd of=.git/index bs=1 seek=30 conv=notrunc`:                                              "index is damaged",
	} {
		r := gittest.New(t)
		r.Sh(`seq 5000 >big; git add -A; git commit -qm 1; git repack -qad; echo a >a; echo b >b; git add -A; git commit -qm 2; ` + script)
		repo, store := open(r)
		_, err := store.ReadIndex(repo.IndexPath(false))
		head, headErr := store.Resolve("HEAD")
		c, _ := store.Commit(head)
		files, filesErr := store.Files(c.Tree)
		err = errors.Join(err, headErr, filesErr)
		for _, file := range files {
			err = errors.Join(err, store.CopyBlob(io.Discard, file.Hash))
		}
		if !strings.Contains(fmt.Sprint(err), named) {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestImportRefusesWhatFsckWould(t *testing.T) {
	const entry = `e() { printf '%s %s\0' "$1" "$2"; head -c 20 "${3:-blob}"; }; `
	for tree, accepted := range map[string]bool{
		"e 100644 fine": true, "e 100644 .git": false, "e 100644 .GIT": false, "e 100644 ..": false, "e 100644 git~1": false, "e 100644 x/y": false,
		"e 100644 '.git '": false, "e 100644 .g\u200cit": false, "e 120000 .gitmodules": false, "e 100644 b; e 100644 a": false, "e 100644 a; e 120000 a": false,
		"e 0100644 a": false, "e 100664 a": false, "e 40000 wrong-kind": false, "e 100644 missing /etc/passwd": false,
	} {
		r := gittest.New(t)
		var blob, tip Hash
		r.Must(blob.UnmarshalText([]byte(r.Sh("echo x | git hash-object -w --stdin"))))
		r.Write("blob", string(blob[:]))
		r.Must(tip.UnmarshalText([]byte(r.Sh(entry+`t=$({ `+tree+`; } | git hash-object -w -t tree --literally --stdin); c=$(git commit-tree -m m $t)
			printf '%s\n' $c $t $1 | git pack-objects -q --window=0 --stdout >pack; echo $c`, blob.String()))))
		pack, err := os.ReadFile(r.Dir + "/pack")
		r.Must(err)
		_, store := open(gittest.New(t))
		if err := store.Import(strings.NewReader(string(pack)), 1<<20, tip); (err == nil) != accepted {
			t.Errorf("%s: %v", tree, err)
		}
		if err := store.Import(strings.NewReader(string(pack)), 10, tip); !errors.Is(err, ErrTooLarge) {
			t.Errorf("over the limit: %v", err)
		}
	}
}

func TestObjectsSurviveARunningCollector(t *testing.T) {
	r := gittest.New(t)
	r.Commit()
	_, store := open(r)
	head := resolve(r, store, "HEAD")
	blob, _ := store.WriteBlob(strings.NewReader("work"), 4)
	tree, _ := store.WriteTree([]Entry{{"f", Regular, blob}})
	next, _ := store.WriteCommit(Commit{Tree: tree, Parents: []Hash{head}, Message: "m"})
	published, err := store.publish(next, []Hash{head})
	r.Must(err)
	r.Sh("git gc -q --prune=now")
	r.Write(".git/refs/heads/task", next.String()+"\n")
	r.Must(store.repackIfPruned(published))
	r.Want("work", "git fsck --strict; git cat-file blob task:f")
}
