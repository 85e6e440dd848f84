package main

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"pgregory.net/rapid"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
	"github.com/taskr-dev/taskr/task"
	"github.com/taskr-dev/taskr/worktree"
)

// TestModel plays random commands of the user, the agent and git against the
// real binary. The commands are in the two other model files, and what must hold is here.
func TestModel(t *testing.T) {
	needIsolation(t, "full")
	needIsolation(t, "landlock")
	setUnlessGiven(t, map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.steps": "12", "rapid.nofailfile": "true"})
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		w.start(t)
		t.Repeat(w.commands())
		w.checkMergedIsTrue()
		w.checkNothingIsLost()
	})
}

func setUnlessGiven(t *testing.T, values map[string]string) {
	flag.Visit(func(given *flag.Flag) { delete(values, given.Name) })
	for name, value := range values {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
}

// modelGate can pass on each of two trees and fail on their merge.
const modelGate = "! { test -e left && test -e right; }"

// A world is a repository, and what the model knows of it. The user's checkout is always on main.
type world struct {
	t    *rapid.T
	repo *gittest.Repo

	// live and removed name the tasks.
	live, removed []string
	// serial makes each new name unique.
	serial int
	// owed has the files and the subjects of commits that were made in tasks and have not landed.
	owed []string
	// abandoned has what the user committed on a detached HEAD and left there. It is theirs to prune.
	abandoned string
	// onMain has every commit that the user has made on main.
	onMain []string
	// lastLanded is the tree of the task that landed last, followed by the commit that it landed as.
	lastLanded string
	// signs says that taskr is told to sign what lands.
	signs bool
}

func newWorld(t *rapid.T) *world {
	root, err := os.MkdirTemp("", "taskr-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := worktree.RemoveAll(root); err != nil {
			t.Error(err)
		}
	})
	isolation := rapid.SampledFrom([]string{"full", "landlock"}).Draw(t, "isolation")
	w := &world{t: t, repo: &gittest.Repo{Dir: root, Env: environment(root, isolation)}}
	w.sh(`
		mkdir -p home repo/dir; printf %s "$1" >home/.gitconfig; cd repo
		printf '[gates.test]\nrun = "%s"\n' "$2" >taskr.toml
		seq 9 >a; seq 9 >dir/b; printf '\0' >logo.png
		git init -q --template=; git add -A; git commit -qm first
		git commit -q --allow-empty -m second; git branch side`, gittest.Config, modelGate)
	w.repo.Dir = filepath.Join(root, "repo")
	if w.signs = rapid.IntRange(0, 3).Draw(t, "signs") == 3; w.signs {
		w.signAll(filepath.Join(root, "key"))
	}
	return w
}

// signAll gives the user a key. Only taskr signs with it, so that their own git stays quick.
func (w *world) signAll(path string) {
	key, err := ssh.MarshalPrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "")
	if err == nil {
		err = os.WriteFile(path, pem.EncodeToMemory(key), 0o600)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	w.sh(`git config gpg.format ssh; git config user.signingKey "$1"`, path)
}

// An outcome is how a command ended.
type outcome struct {
	status         int
	stdout, stderr string
}

func (w *world) run(cmd *exec.Cmd) outcome {
	var stdout, stderr strings.Builder
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.t.Fatal(err)
	}
	return outcome{status: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
}

// sh runs a script that must succeed.
func (w *world) sh(script string, args ...string) string {
	o := w.run(w.repo.Command(script, args...))
	if o.status != 0 {
		w.t.Fatalf("%s %q: %+v", script, args, o)
	}
	return strings.TrimSpace(o.stdout)
}

// taskr runs a command that must exit with one of some statuses.
func (w *world) taskr(allowed []int, args ...string) outcome {
	o := w.run(w.repo.Command(fmt.Sprintf(`GIT_CONFIG_PARAMETERS="'commit.gpgsign'='%t'" exec taskr "$@"`, w.signs), args...))
	w.t.Logf("taskr %.20q: %d\n%s", args, o.status, o.stderr)
	if strings.Contains(o.stderr, "cannot find out") {
		w.t.Fatal("it has not followed the target")
	}
	if !slices.Contains(allowed, o.status) {
		w.t.Fatalf("its status is none of %v:\n%s", allowed, o.stdout)
	}
	return o
}

func decode[T task.Status | []task.Status | []task.Landing | task.Undone](w *world, o outcome) (document T) {
	if err := json.Unmarshal([]byte(o.stdout), &document); err != nil {
		w.t.Fatalf("%v in %+v", err, o)
	}
	return document
}

func (w *world) newName(prefix string) string {
	w.serial++
	return fmt.Sprintf("%s%d.", prefix, w.serial)
}

// checkRun compares the exit status of a start or a resume with the state, and the state with the files.
func (w *world) checkRun(o outcome) {
	status := decode[task.Status](w, o)
	if (o.status == 0) != (status.State == task.Passed) || status.State == task.Interrupted || status.Problem != "" {
		w.t.Fatalf("it exits with %d, as %+v", o.status, status)
	}
	if status.State == task.Passed {
		w.sh(`test "$(git ls-tree "$1" left right | wc -l)" -lt 2`, status.Branch)
	}
}

// A review is what the user saw before a merge.
type review struct {
	status task.Status
	// oldTip is main's, and patched is its tree with the diff applied, if git could apply that.
	oldTip, patched string
}

// review returns false if the diff is refused.
func (w *world) review(name string) (review, bool) {
	diff := w.taskr([]int{0, 3}, "diff", name)
	if diff.status != 0 {
		return review{}, false
	}
	r := review{status: decode[task.Status](w, w.taskr([]int{0}, "show", name, "--json"))}
	apply := w.repo.Command(`
		git rev-parse main; export GIT_INDEX_FILE=../index; git read-tree main
		git apply --cached --allow-empty; git write-tree`)
	apply.Stdin = strings.NewReader(diff.stdout)
	r.oldTip, r.patched, _ = strings.Cut(strings.TrimSpace(w.run(apply).stdout), "\n")
	return r, true
}

// checkMerge compares what a merge did with its exit status and with the review before it.
func (w *world) checkMerge(r review, o outcome) {
	landing := decode[[]task.Landing](w, o)[0]
	newTip, tree, _ := strings.Cut(w.sh(`git rev-parse main main^{tree}`), "\n")
	if landing.Landed != (o.status == 0) || !landing.Landed && newTip != r.oldTip {
		w.t.Fatalf("it exits with %d, and main went from %s to %s: %+v", o.status, r.oldTip, newTip, landing)
	}
	if !landing.Landed {
		w.checkRefusal(r, landing, o)
		return
	}
	if r.status.After != "" {
		w.t.Fatalf("it has landed before its parent: %+v", r.status)
	}
	if landing.Removed {
		w.live = slices.DeleteFunc(w.live, func(name string) bool { return name == landing.Name })
		w.removed = append(w.removed, landing.Name)
	} else if state := w.show(landing.Name).State; state != task.Merged {
		w.t.Fatalf("it has landed, and is %s", state)
	}
	showedItsLanding := r.status.State == task.Merged && w.sh(`git rev-parse "$1^{tree}"`, r.oldTip) == tree
	if tree != r.patched && !showedItsLanding {
		w.t.Fatalf("main plus the diff is %q, but %s landed", r.patched, tree)
	}
	if newTip != r.oldTip {
		w.checkLanded(r)
		w.lastLanded = r.status.Tree.String() + newTip
	}
	w.forgive("main", r.status.Head.String())
}

func (w *world) checkRefusal(r review, landing task.Landing, o outcome) {
	gatesFailed := landing.Verdict != nil && !landing.Verdict.Passed
	if o.status == 1 && !gatesFailed && !strings.Contains(o.stderr, "nothing to merge") {
		w.t.Fatalf("the merge broke: %s", o.stderr)
	}
	blocked := strings.Contains(o.stderr, "it conflicts with") || strings.Contains(o.stderr, "has dropped")
	if blocked && !r.status.IsBlocked() && r.status.State != task.Merged {
		w.t.Fatalf("show did not foresee it: %+v", r.status)
	}
}

// checkLanded looks at main after it has moved.
func (w *world) checkLanded(r review) {
	w.sh(`
		git rev-list --first-parent main | grep -q "$1"
		test -z "$(git status --porcelain)"
		if git grep -a -e '^<<<<<<<' -e '^>>>>>>>'; then exit 1; fi
		`+modelGate, r.oldTip)
	if w.signs {
		w.sh(`git merge-base --is-ancestor main side || git cat-file commit main | grep -q ^gpgsig`)
	}
	// What the user dropped from main may come back only by way of the side branch.
	for commit := range strings.FieldsSeq(w.sh(`git rev-list main --not "$1" side`, r.oldTip)) {
		if slices.Contains(w.onMain, commit) {
			w.t.Fatalf("%s was dropped from main, and is back", commit)
		}
	}
}

// namesInSandbox prints the files, and each commit that a ref, a reflog or a stash names. It walks
// no history: the user may have pruned the part of main on which the agent began a branch of its own.
const namesInSandbox = `ls
	for commit in $(git rev-list --no-walk --ignore-missing --all --reflog); do
		git cat-file commit $commit
		for each in $commit $(git cat-file commit $commit | sed -n 's/^parent //p'); do git ls-tree $each; done
	done 2>/dev/null; true`

// forgive stops expecting what some revisions have: once that has landed, it is the user's to drop.
func (w *world) forgive(revisions ...string) {
	w.settle(w.sh(`git log -m --no-renames --name-only --format=%s "$@" --`, revisions...))
}

func (w *world) settle(found string) {
	w.owed = slices.DeleteFunc(w.owed, func(name string) bool { return strings.Contains(found, name) })
}

// checkNothingIsLost clears everything away, and then looks for all that was made.
func (w *world) checkNothingIsLost() {
	w.taskr([]int{0}, "gc")
	for _, status := range decode[[]task.Status](w, w.taskr([]int{0}, "list", "--json")) {
		w.sh(`cd "$1"; `+userEndsGit, status.Worktree, status.Branch)
		w.taskr([]int{0}, "rm", status.Name)
	}
	w.sh(`git reflog expire --expire=now --all; git prune; git fsck --strict --no-dangling`)
	w.forgive("--all")
	for _, name := range slices.Concat(w.live, w.removed) {
		if len(w.owed) > 0 && w.taskr([]int{0, 2}, "restore", name).status == 0 {
			w.settle(w.taskr([]int{0}, "exec", name, "--", "sh", "-c", namesInSandbox).stdout)
		}
	}
	if len(w.owed) > 0 {
		w.t.Fatalf("these are lost: %v", w.owed)
	}
}
