package main

import (
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

const history = `mkdir -p src/deep docs; seq 500 >src/deep/n; echo doc >docs/d; echo one >file; ln -s file link; echo 'echo run' >run; chmod +x run
	echo odd | tee "$(printf 'new\nline')" "$(printf 'tab\t\001')" "$(printf '\377')" 'aux.c' ' ' 'back\slash' >/dev/null
	printf '[gates.test]\nrun = "git diff --quiet HEAD && git log -1 && test -z \\"$(git status --porcelain)\\""\n' >taskr.toml
	git add -A; git commit -qm first; seq 501 >src/deep/n; git commit -qam second; git tag -a v1 -m v1
	`

// Each script leaves a checkout in ../use, or else the test uses the repository itself.
func repositoryKinds() map[string]string {
	return map[string]string{
		"plain":        ``,
		"linked":       `git worktree add -q ../use`,
		"bare":         `git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../use main`,
		"shallow":      `git clone -q --depth 1 "file://$PWD" ../use`,
		"sparse":       `git sparse-checkout set docs`,
		"sparse index": `git sparse-checkout set --sparse-index docs`,
		"alternates":   `git clone -q --shared . ../middle; git clone -q --shared ../middle ../use; echo ../../../middle/.git/objects >../use/.git/objects/info/alternates`,
		"packed":       `git -c repack.useDeltaBaseOffset=false gc -q; echo x >x; git add x; git commit -qm x; git maintenance run --task=loose-objects; git prune-packed; git multi-pack-index write`,
		"index 4":      `git update-index --index-version 4`,
		"split index":  `git config core.splitIndex true; git config splitIndex.maxPercentChange 100; git update-index --split-index; echo x | tee x docs/d; git rm -q aux.c; git add -A; git commit -qm x`,
		"skipHash":     `git config index.skipHash true; touch file; git add file`,
		"partial":      `git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../use`,
		"crlf":         `git config core.autocrlf true; git config core.safecrlf false; rm file; git checkout -q file`,
		"attributes":   `printf '* text=auto\nfile eol=crlf\n' >.gitattributes; git config core.safecrlf false; git add -A; git commit -qm a; rm file; git checkout -q file`,
		"lfs":          `git lfs install --skip-repo; git lfs track 'added' 'big'; seq 9999 >big; git add -A; git commit -qm lfs`,
		"submodules": `git clone -q . ../inner; git clone -q . ../outer; cd ../outer; git submodule -q add "$PWD/../inner" in; git commit -qm in; cd "$OLDPWD"
			git submodule -q add ../outer vendor/out; git submodule -q update --init --recursive; git commit -qm out`,
	}
}

func TestRepositoriesAsTheyAre(t *testing.T) {
	gittest.Need(t, "git-lfs")
	gittest.EachGit(t, func(t *testing.T) {
		for kind, script := range repositoryKinds() {
			t.Run(kind, func(t *testing.T) {
				r := newRepo(t, "full")
				r.Sh(history + script + "\n" + `[ -e ../use ] || ln -s "$PWD" ../use`)
				wholeLife(r.At("../use"))
			})
		}
	})
}

func wholeLife(r *gittest.Repo) {
	const edit = `echo two >>file; echo new >added; echo new >src/new; rm run; echo more >>src/deep/n`
	r.Sh(`git worktree add -q --detach ../plain; cd ../plain; git sparse-checkout disable; git submodule -q update --init --recursive`)
	r.Sh(`taskr gate; taskr start t --no-agent`)
	plain, work := r.At(r.Sh("cd -P ../plain; pwd")), r.At(r.Sh("taskr path t"))
	if got, want := work.Listing(), plain.Listing(); got != want {
		r.Fatalf("checkout:\n%s\ngit's:\n%s", got, want)
	}
	work.Want("", "git status --porcelain")
	r.Want("", `taskr exec t -- sh -ec 'git status --porcelain; git describe >/dev/null'`)
	r.Sh(`taskr resume t -- sh -ec "$1; git add src; git commit -qm agent"`, edit)
	r.Want(plain.Sh(edit+"; git add -A; git write-tree"), "git rev-parse taskr/t^{tree}")
	work.Want("", "git status --porcelain")
	r.Sh(`echo mine >docs/mine; git add docs; git commit -qm mine; taskr merge t; taskr rm t`)
	r.Want("new\nmine", "git status --porcelain; git fsck --strict --no-dangling --no-progress; cat added docs/mine | tr -d '\\r'")
	if r.Sh("git config core.sparseCheckout || true") == "true" {
		r.Sh("test ! -e src")
	}
}

func TestRepositoriesThatNeedAWord(t *testing.T) {
	gittest.Need(t, "git-lfs")
	const crypt = `git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'; echo 'secret filter=rot' >.gitattributes
		echo plain >secret; git add -A; git commit -qm secret; `
	for name, c := range map[string]struct{ script, status, says string }{
		"sha256":   {`git init -q --object-format=sha256 ../x; cd ../x; taskr list`, "2", "only SHA-1"},
		"reftable": {`git config core.repositoryFormatVersion 1; git config extensions.refStorage reftable; taskr list`, "2", "git refs migrate"},
		"partial": {`git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../x; cd ../x
			taskr start t --base HEAD~ --no-agent && exit 9; git fetch -q --refetch --no-filter; taskr start t --base HEAD~ --no-agent`, "0", "git fetch --refetch --no-filter"},
		"lfs":        {`git lfs install --skip-repo; git lfs track big; seq 99 >big; git add -A; git commit -qm l; rm -r .git/lfs; taskr start t --no-agent`, "0", "big stays a pointer"},
		"filter":     {crypt + `taskr start t -- cp secret copy; taskr merge t; grep plain secret; grep cynva copy; taskr gate`, "0", "keep their stored content"},
		"unfiltered": {crypt + `s=0; taskr start t -- sh -c 'echo leak >secret; git commit -qam leak' || s=$?; git cat-file --batch-all-objects --batch | grep -a ^leak || exit $s`, "1", "secret has changed"},
		"submodule": {`git clone -q . ../in; git submodule -q add ../in in; git commit -qm in
			taskr start t --no-gates -- sh -c 'touch x; echo edit >in/file; git -C in config core.fsmonitor "touch /$0"; mv in moved' "$HOME/ran" || true
			git -C "$(taskr path t)" status; taskr rm t; taskr restore t; grep edit "$(taskr path t)/in/file"; test ! -e ~/ran`, "0", "inside the submodule in"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t, "full")
			r.Sh(history)
			cmd := r.Command(c.script)
			if output, _ := cmd.CombinedOutput(); cmd.ProcessState.String() != "exit status "+c.status || !strings.Contains(string(output), c.says) {
				t.Fatalf("%s\n%s", cmd.ProcessState, output)
			}
		})
	}
}

func TestBesideABusyGit(t *testing.T) {
	r := newRepo(t, "full")
	r.Sh(history)
	// git's own commits race with --prune=now, so the busy git takes turns with itself.
	busy := r.Command(`git worktree add -q ../side; cd ../side; while [ ! -e ../done ]; do
		git commit -q --allow-empty -m side; git gc -q --prune=now; git pack-refs --all; git repack -qad; git worktree prune; done 2>/dev/null; true`)
	busy.Args[1] = "-c"
	r.Must(busy.Start())
	defer func() { r.Write("../done", ""); _ = busy.Wait() }()
	r.Sh(`for i in $(seq 8); do taskr start t$i -- sh -ec "echo $i >c$i; git add c$i; git commit -qm c; git log -p >/dev/null; echo $i >s$i"; done
		taskr merge $(seq -f t%g 8); taskr rm $(seq -f t%g 8); touch ../done`)
	_ = busy.Wait()
	r.Want("16", `git fsck --strict --no-dangling --no-progress; git status --porcelain; git archive HEAD | tar t | grep -c '^[cs][1-8]$'`)
}
