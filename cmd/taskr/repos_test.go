package main

import (
	"strings"
	"sync"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// newRepoWithHistory has two commits, a tag, files with awkward names, and a
// gate that passes only where git sees a clean checkout.
func newRepoWithHistory(t *testing.T) *gittest.Repo {
	r := newRepo(t, "full")
	r.Write("taskr.toml", "[gates.test]\n"+`run = 'git diff --quiet HEAD && git log -1 && test -z "$(git status --porcelain)"'`)
	for _, name := range []string{"new\nline", "tab\t\x01", "\xff", "aux.c", " ", `back\slash`} {
		r.Write(name, "odd\n")
	}
	r.Sh(`
		mkdir -p src/deep docs
		seq 500 >src/deep/n
		echo doc >docs/d
		echo one >file
		ln -s file link
		echo 'echo run' >run
		chmod +x run
		git add -A
		git commit -qm first
		seq 501 >src/deep/n
		git commit -qam second
		git tag -a v1 -m v1`)
	return r
}

// repositoryKinds are scripts that turn the repository into each kind. One
// that leaves a checkout in ../use has the test go on there.
func repositoryKinds() map[string]string {
	return map[string]string{
		"plain":        ``,
		"linked":       `git worktree add -q ../use`,
		"bare":         `git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../use main`,
		"shallow":      `git clone -q --depth 1 "file://$PWD" ../use`,
		"partial":      `git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../use`,
		"sparse":       `git sparse-checkout set docs`,
		"sparse index": `git sparse-checkout set --sparse-index docs`,
		"index 4":      `git update-index --index-version 4`,
		"skipHash":     `git config index.skipHash true; touch file; git add file`,
		"split index": `
			git config core.splitIndex true
			git config splitIndex.maxPercentChange 100
			git update-index --split-index
			echo x | tee x docs/d
			git rm -q aux.c
			git add -A; git commit -qm x`,
		"alternates": `
			git clone -q --shared . ../middle
			git clone -q --shared ../middle ../use
			echo ../../../middle/.git/objects >../use/.git/objects/info/alternates`,
		"packed": `
			git -c repack.useDeltaBaseOffset=false gc -q
			echo x >x; git add x; git commit -qm x
			git maintenance run --task=loose-objects
			git prune-packed
			git multi-pack-index write`,
		"crlf": `
			git config core.autocrlf true
			git config core.safecrlf false
			rm file; git checkout -q file`,
		"attributes": `
			printf '* text=auto\nfile eol=crlf\n' >.gitattributes
			git config core.safecrlf false
			git add -A; git commit -qm attributes
			rm file; git checkout -q file`,
		"lfs": `
			git lfs install --skip-repo
			git lfs track added big
			seq 9999 >big
			git add -A; git commit -qm lfs`,
		"submodules": `
			git clone -q . ../inner
			git clone -q . ../outer
			git -C ../outer submodule -q add "$PWD/../inner" in
			git -C ../outer commit -qm in
			git submodule -q add ../outer vendor/out
			git submodule -q update --init --recursive
			git commit -qm out`,
	}
}

func TestRepositoriesAsTheyAre(t *testing.T) {
	gittest.EachGit(t, func(t *testing.T) {
		for kind, script := range repositoryKinds() {
			t.Run(kind, func(t *testing.T) {
				if kind == "lfs" {
					gittest.Need(t, "git-lfs")
				}
				r := newRepoWithHistory(t)
				r.Sh(script)
				r.Sh(`[ -e ../use ] || ln -s "$PWD" ../use`)
				checkWholeLife(r.At("../use"))
			})
		}
	})
}

// checkWholeLife takes a task from start to rm, and compares it with a worktree of git's own.
func checkWholeLife(r *gittest.Repo) {
	r.Sh(`
		git worktree add -q --detach ../plain
		git -C ../plain sparse-checkout disable
		git -C ../plain submodule -q update --init --recursive`)
	plain := r.At(r.Sh("cd -P ../plain; pwd"))

	// The checkout is git's, and git finds it clean from outside and from inside.
	r.Sh("taskr gate; taskr start t --no-agent")
	work := r.At(r.Sh("taskr path t"))
	if got, want := work.Listing(), plain.Listing(); got != want {
		r.Fatalf("checkout:\n%s\ngit's:\n%s", got, want)
	}
	work.Want("", "git status --porcelain")
	r.Want("", `taskr exec t -- sh -ec 'git status --porcelain; git describe >/dev/null'`)

	// The snapshot of an edit, of which the agent commits a part, is git's.
	const edit = `echo two >>file; echo new >added; echo new >src/new; rm run; echo more >>src/deep/n`
	r.Sh(`taskr resume t -- sh -ec "$1; git add src; git commit -qm agent"`, edit)
	gitsTree := plain.Sh(edit + "; git add -A; git write-tree")
	r.Want(gitsTree, "git rev-parse taskr/t^{tree}")
	work.Want("", "git status --porcelain")

	// It lands on a target that has moved, and a sparse checkout stays sparse.
	r.Sh("echo mine >docs/mine; git add docs; git commit -qm mine")
	r.Sh("taskr merge t; taskr rm t")
	r.Want("", "git status --porcelain; git fsck --strict --no-dangling --no-progress")
	r.Want("new\nmine", `cat added docs/mine | tr -d '\r'`)
	if r.Sh("git config core.sparseCheckout || true") == "true" {
		r.Sh("test ! -e src")
	}
}

// What taskr cannot do in a repository, it says.
func TestRepositoriesThatNeedAWord(t *testing.T) {
	const encryptedFile = `
		git config filter.rot.clean 'tr a-z n-za-m'
		git config filter.rot.smudge 'tr a-z n-za-m'
		echo 'secret filter=rot' >.gitattributes
		echo plain >secret
		git add -A; git commit -qm secret`
	tests := []struct {
		name   string
		needs  []string
		script string
		status int
		says   string
	}{{
		name:   "sha256",
		script: `git init -q --object-format=sha256 ../x; cd ../x; taskr list`,
		status: 2,
		says:   "only SHA-1",
	}, {
		name:   "reftable",
		script: `git config core.repositoryFormatVersion 1; git config extensions.refStorage reftable; taskr list`,
		status: 2,
		says:   "git refs migrate",
	}, {
		name: "a partial clone works after the fetch that taskr names",
		script: `
			git config uploadpack.allowFilter true
			git clone -q --filter=blob:none "file://$PWD" ../x
			cd ../x
			if taskr start t --base HEAD~ --no-agent; then exit 9; fi
			git fetch -q --refetch --no-filter
			taskr start t --base HEAD~ --no-agent`,
		says: "git fetch --refetch --no-filter",
	}, {
		name:  "a missing LFS object",
		needs: []string{"git-lfs"},
		script: `
			git lfs install --skip-repo
			git lfs track big
			seq 99 >big
			git add -A; git commit -qm lfs
			rm -r .git/lfs
			taskr start t --no-agent`,
		says: "big stays a pointer",
	}, {
		name: "a filtered file is checked out as it is stored",
		script: encryptedFile + `
			taskr start t -- cp secret copy
			taskr merge t
			grep plain secret
			grep cynva copy
			taskr gate`,
		says: "keep their stored content",
	}, {
		name: "a change to a filtered file never enters the repository",
		script: encryptedFile + `
			status=0
			taskr start t -- sh -c 'echo leak >secret; git commit -qam leak' || status=$?
			if git cat-file --batch-all-objects --batch | grep -a ^leak; then exit 9; fi
			exit $status`,
		status: 1,
		says:   "secret has changed",
	}, {
		name: "an edit in a submodule is kept, and its config runs nothing",
		script: `
			git clone -q . ../in
			git submodule -q add ../in in
			git commit -qm in
			agent='touch x; echo edit >in/file; git -C in config core.fsmonitor "touch /$0"; mv in moved'
			taskr start t --no-gates -- sh -c "$agent" "$HOME/ran" || true
			git -C "$(taskr path t)" status
			taskr rm t
			taskr restore t
			grep edit "$(taskr path t)/in/file"
			test ! -e ~/ran`,
		says: "inside the submodule in",
	}}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			gittest.Need(t, test.needs...)
			cmd := newRepoWithHistory(t).Command(test.script)
			output, err := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != test.status || !strings.Contains(string(output), test.says) {
				t.Fatalf("want status %d and %q, got %v:\n%s", test.status, test.says, err, output)
			}
		})
	}
}

func TestBesideABusyGit(t *testing.T) {
	r := newRepoWithHistory(t)
	// git's own commits race with --prune=now, so the busy git takes turns with itself.
	// Its commands may fail on a lock that taskr holds.
	busy := r.Command(`
		git worktree add -q ../side
		cd ../side
		set +e
		while [ ! -e ../done ]; do
			git commit -q --allow-empty -m side
			git gc -q --prune=now
			git pack-refs --all
			git repack -qad
			git worktree prune
		done
		true`)
	r.Must(busy.Start())
	stopGit := sync.OnceFunc(func() {
		r.Write("../done", "")
		r.Must(busy.Wait())
	})
	defer stopGit()

	r.Sh(`
		for i in $(seq 8); do
			taskr start t$i -- sh -ec "echo $i >c$i; git add c$i; git commit -qm c; git log -p >/dev/null; echo $i >s$i"
		done
		taskr merge $(seq -f t%g 8)
		taskr rm $(seq -f t%g 8)`)
	stopGit()
	r.Want("", "git fsck --strict --no-dangling --no-progress; git status --porcelain")
	r.Want("16", `git archive HEAD | tar t | grep -c '^[cs][1-8]$'`)
}
