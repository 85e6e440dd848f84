package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// roundsVariable is the number of kills in TestKilledThenUsersGit.
const roundsVariable = "TASKR_TEST_KILL_ROUNDS"

// smallRepo has a change of the user's that is not committed.
const smallRepo = `
	mkdir d
	for f in edited committed deleted theirs; do echo $f >d/$f; done
	touch notes
	printf '[gates.test]\nrun = "test -e new/late"\n' >taskr.toml
	git add -A
	git commit -qm first
	echo mine >notes
`

// smallWork commits one change and leaves three. It can be repeated.
const smallWork = `echo changed >d/committed; git commit -qm agent d/committed; echo changed >d/edited; rm -f d/deleted; mkdir -p new; echo late >new/late`

// smallSteps are like steps, with so few files that a round is cheap.
func smallSteps() []step {
	const (
		passed   = smallRepo + `taskr start t -- sh -c "$1"` + "\n"
		diverged = passed + "echo more >>d/theirs; git commit -qm moved d/theirs\n"
		restore  = `taskr show t || taskr restore t`
	)
	return []step{
		{name: "merge", before: passed, args: []string{"merge", "t"}},
		{name: "merge-commit", before: diverged, args: []string{"merge", "t"}},
		{name: "squash", before: passed, args: []string{"merge", "--squash", "t"}},
		{name: "start", before: smallRepo, args: []string{"start", "t", "--", "sh", "-c", smallWork},
			after: `taskr show t || taskr start t --no-agent; taskr exec t -- sh -c "$1"`},
		{name: "snapshot", before: smallRepo + `taskr start t --no-agent; cd "$(taskr path t)"; sh -c "$1"`, args: []string{"diff", "t"}},
		{name: "sync", before: diverged, args: []string{"sync", "t"}},
		{name: "rm", before: passed, args: []string{"rm", "t"}, after: restore},
		{name: "restore", before: passed + "taskr rm t", args: []string{"restore", "t"}, after: restore},
		{name: "gc", before: passed, args: []string{"gc"}},
	}
}

// usersGit are what a user may run in their checkout before they think of taskr
// again. None throws away their change. Each may fail, on a lock of the dead taskr's.
func usersGit() []string {
	const prune = "git reflog expire --expire=now --all; git gc -q --prune=now"
	return []string{
		"git status",
		"git add -A",
		"git reset -q",
		"git checkout -- d",
		"git clean -fdq",
		"git commit -qm mine notes",
		"git add notes; git commit -qm mine",
		"git commit -qam mine",
		"git add -A; git commit -qm mine",
		"git commit -qm mine notes && git reset -q --hard",
		"git stash -q; git stash pop -q",
		"git switch -qc side",
		"git switch -q --detach",
		"git pack-refs --all",
		"git repack -adq",
		"git worktree prune",
		prune,
		"git commit -qam mine; " + prune,
		// Only what is on main from the task: amending the user's own commit would rightly refuse the merge.
		`git log -1 --format=%B | grep -q Taskr-Task && git commit -qa --amend -m mine`,
	}
}

// nextCommands are the taskr commands that come first after a kill. Each may fail if there is no task t.
func nextCommands() []string {
	return []string{"list", "show t", "diff t", "gc", "gate", "sync t", "merge t", "exec t -- true", "rm t"}
}

// Each round kills a command at a point, runs a git command of the user's and
// then one of taskr's, all chosen by the round's number. Nothing may be lost.
func TestKilledThenUsersGit(t *testing.T) {
	wanted := cmp.Or(os.Getenv(roundsVariable), "9")
	rounds, err := strconv.Atoi(wanted)
	if err != nil || rounds < 1 {
		t.Fatalf("%s is %q; want a positive number", roundsVariable, wanted)
	}
	steps := smallSteps()
	isolations := []string{"full", "landlock"}
	stages := len(steps) * len(isolations) // the counts have no common factor, so each pair comes up
	for first := range min(rounds, stages) {
		s := steps[first%len(steps)]
		isolation := isolations[first%len(isolations)]
		t.Run(s.name+"-"+isolation, func(t *testing.T) {
			t.Parallel()
			stage := newStage(t, isolation, s)
			for round := first; round < rounds; round += stages {
				t.Run(strconv.Itoa(round), func(t *testing.T) { stage.play(t, round) })
			}
		})
	}
}

// A stage is a repository that is ready for a step, and can be put back so.
type stage struct {
	step   step
	repo   *gittest.Repo
	points []point
}

func newStage(t *testing.T, isolation string, s step) *stage {
	r := newRepo(t, isolation)
	r.Sh(s.before, smallWork)
	r.Sh(`mkdir -p ../state ../saved; cp -a "$PWD" ../state ../saved`)
	st := &stage{step: s, repo: r}
	st.points = pointsOf(st.reset(t), binary(), s.args...)
	return st
}

func (st *stage) reset(t *testing.T) *gittest.Repo {
	r := &gittest.Repo{TB: t, Dir: st.repo.Dir, Env: st.repo.Env}
	r.At("..").Sh(`chmod -R u+rwx state; rm -rf "$1" state; cp -a saved/* .`, r.Dir)
	return r
}

// kill tries further points if one does not come again, so that every round has its kill.
func (st *stage) kill(t *testing.T, dice *rand.Rand) (*gittest.Repo, point) {
	for range 10 {
		r := st.reset(t)
		at := samplePoints(st.points, 1, dice.Uint64())[0]
		// Few points lie between the move of the branch and the end of a merge, and they matter most.
		if tail := pointsAfter(st.points, "rename .git/refs/heads/main"); len(tail) > 0 && dice.IntN(2) == 0 {
			at = tail[dice.IntN(len(tail))]
		}
		if killAt(r, at, binary(), st.step.args...) {
			return r, at
		}
	}
	t.Fatal("no point came again")
	return nil, point{}
}

func pointsAfter(points []point, change string) []point {
	for i, p := range points {
		if p.change == change {
			return points[i+1:]
		}
	}
	return nil
}

func (st *stage) play(t *testing.T, round int) {
	dice := rand.New(rand.NewPCG(uint64(round), 0))
	git := usersGit()[dice.IntN(len(usersGit()))]
	if dice.IntN(4) > 0 {
		git = "rm -f .git/index.lock; " + git // as git's own message advises
	}
	next := nextCommands()[dice.IntN(len(nextCommands()))]
	r, at := st.kill(t, dice)
	t.Logf("killed at %s; then %s; then taskr %s", at, git, next)

	t.Log(r.Sh(fmt.Sprintf("exec 2>&1; (set +e; %s) || true; taskr %s || true", git, next)))
	r.Sh(`exec >&2
		git switch -q main
		if taskr list | grep -q '^t  *merged'; then git cat-file -e main:new/late; fi
		if ! test "$(git show main:d/committed main:d/edited main:new/late | xargs)" = "changed changed late" || git cat-file -e main:d/deleted; then
			if test "$2" = "rm t"; then taskr show t || taskr restore t || true; fi
			`+st.step.after+`
			taskr merge t
		fi`, smallWork, next)
	r.Want("changed\nchanged\nlate\nmine\ncommitted\nedited\ntheirs", "cat d/committed d/edited new/late notes; git ls-tree --name-only main:d")
	r.Want("", "git status --porcelain | grep -v ' notes$' || true")
	r.Want("", "git fsck --strict --no-dangling --no-progress 2>&1; find .git -name '*.lock'")
}

// Git takes the files that a killed merge had yet to write for changes of the user's.
func TestKilledMergeIsNotUndoneSilently(t *testing.T) {
	const reopened = `taskr list 2>/dev/null | grep '^t  *unchecked.*cut short'; taskr gc; taskr merge t; test "$(cat d/edited new/late | xargs)" = "changed late"`
	for name, c := range map[string]struct{ git, check string }{
		"commit": {"git commit -qam mine", reopened},
		"stash":  {"git stash -q", "taskr list 2>&1 | grep 'refs/stash undoes'"},
		"add":    {"git add -A", `test -z "$(git ls-files | grep draft)"; taskr list; test -z "$(find . -name '*draft')"`},
		"edit":   {"echo mine >>d/edited", "taskr list 2>&1 | grep 'you have changed d/edited'; grep mine d/edited"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRepo(t, "full")
			r.Sh(smallRepo+`taskr start t -- sh -c "$1"`, smallWork)
			if !killAt(r, point{"rename d/edited", 1}, binary(), "merge", "t") {
				t.Fatal("the merge never wrote d/edited")
			}
			r.Sh("rm .git/index.lock; " + c.git)
			r.Sh(c.check)
		})
	}
}
