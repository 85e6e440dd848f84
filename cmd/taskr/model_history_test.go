package main

import (
	"regexp"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/taskr-dev/taskr/task"
)

// These steps of TestModel are about stacks, tries, pull requests and undo.

func (w *world) show(name string) task.Status {
	return decode[task.Status](w, w.taskr([]int{0}, "show", name, "--json"))
}

// runWork starts or resumes a task with a script for its last argument. A task that is held makes nothing.
func (w *world) runWork(t *rapid.T, allowed []int, args func(script string) []string) {
	owed := slices.Clone(w.owed)
	o := w.taskr(allowed, args(w.drawWork(t, agentHabits()))...)
	if o.stdout == "" || decode[task.Status](w, o).Held {
		w.owed = owed
		return
	}
	w.checkRun(o)
}

func (w *world) startAfter(t *rapid.T) {
	parent := w.drawTask(t)
	name := w.newTaskName(t)
	w.endUsersGit(parent)
	w.runWork(t, []int{0, 1, 3}, func(script string) []string {
		return []string{"start", name, "--after", parent, "--json", "--", "sh", "-c", script}
	})
	w.live = append(w.live, name)
}

func (w *world) startTries(t *rapid.T) {
	if len(w.live) > 1 {
		t.Skip("there are enough tasks")
	}
	name := w.newTaskName(t)
	o := w.taskr([]int{0, 1}, "start", name, "-n", "2", "--json", "--", "sh", "-c", w.drawWork(t, agentHabits()))
	ranked := decode[[]task.Status](w, o)
	if len(ranked) != 2 || (o.status == 0) != (ranked[0].State == task.Passed) {
		t.Fatalf("it exits with %d, as %+v", o.status, ranked)
	}
	w.live = append(w.live, name+"-1", name+"-2")
}

func (w *world) syncAll(t *rapid.T) {
	o := w.taskr([]int{0, 3}, "sync", "--all", "--json", "--rebase="+rapid.SampledFrom([]string{"false", "true"}).Draw(t, "rebase"))
	for _, status := range decode[[]task.Status](w, o) {
		if o.status == 0 && (status.IsBlocked() || len(status.Conflicts) > 0) {
			t.Fatalf("it exits with 0, as %+v", status)
		}
	}
}

// propose makes or extends a pull request, which the server may then take.
func (w *world) propose(t *rapid.T) {
	name := w.drawTask(t)
	branch := "pr-" + name
	before := w.sh(`git rev-parse main`)
	oldBranch := w.sh(`git rev-parse -q --verify "$1" || true`, branch)
	strategy := rapid.SampledFrom([]string{"merge", "squash", "rebase"}).Draw(t, "strategy")
	args := []string{"merge", name, "--json", "--new-branch", branch, "--strategy", strategy}
	parent := w.show(name).After
	if parent != "" && w.sh(`git branch --list "pr-$1"`, parent) != "" {
		args = append(args, "--into", "pr-"+parent)
	}
	o := w.taskr([]int{0, 1, 3}, args...)
	if o.status == 1 {
		w.checkBreakage(decode[[]task.Landing](w, o)[0])
	}
	w.sh(`test $(git rev-parse main) = $1`, before)
	if o.status != 0 {
		return
	}
	w.sh(`test -z "$1" || git rev-list --first-parent "$2" | grep -q "$1"`, oldBranch, branch)
	way := rapid.SampledFrom([]string{
		``,
		`git merge --squash $1 && git commit -m "$2"`,
		`git merge --no-ff --no-edit $1`,
	}).Draw(t, "server")
	if way == "" || parent != "" {
		return
	}
	// What the server takes is the user's, whatever main had dropped before.
	w.sh(`{ `+way+`; } || git reset --hard`, branch, w.newName("user"))
	if w.sh(`git rev-parse main`) == before {
		return
	}
	if rapid.Bool().Draw(t, "delete the branch") {
		w.sh(`git branch -D "$1"`, branch)
	}
	status := w.show(name)
	w.forgive("main", status.Branch)
	if w.sh(`git diff --name-only $1 main`, before) != "" && status.State != task.Merged && oldBranch == "" && status.State != task.Interrupted {
		t.Fatalf("main has taken %s, and the task is %+v", branch, status)
	}
}

// undo checks that main goes back, and that the task can give what it had landed once more.
func (w *world) undo(t *rapid.T) {
	const branches = `git rev-parse main --branches='pr-*'; git branch --list --format='%(refname)' 'taskr/*'`
	before := w.sh(`git rev-parse main`)
	branchesBefore := w.sh(branches)
	args := []string{"undo", "--json"}
	if rapid.IntRange(0, 2).Draw(t, "named") == 2 {
		args = append(args, rapid.SampledFrom(slices.Concat(w.live, w.removed)).Draw(t, "task"))
	}
	o := w.taskr([]int{0, 2, 3}, args...)
	if strings.Contains(o.stderr, "its name is another's") {
		t.Fatal("no name has been used twice")
	}
	if o.status != 0 {
		if after := w.sh(branches); after != branchesBefore {
			t.Fatalf("it was refused, and has changed the branches from\n%s\nto\n%s", branchesBefore, after)
		}
		return
	}
	undone := decode[task.Undone](w, o)
	if !slices.Contains(w.live, undone.Name) {
		w.removed = slices.DeleteFunc(w.removed, func(name string) bool { return name == undone.Name })
		w.live = append(w.live, undone.Name)
	}
	if undone.Branch != "main" {
		return
	}
	w.sh(`test $(git rev-parse main) = $1; test -z "$(git status --porcelain)"`, undone.To.String())
	if w.lastLanded != undone.Task.Tree.String()+before {
		return // the task has changed since
	}
	if r, isReviewed := w.review(undone.Name); isReviewed && r.status.After == "" && r.patched != w.sh(`git rev-parse "$1^{tree}"`, before) {
		t.Fatalf("main plus the diff is %q, which is not what was taken back: %+v", r.patched, r.status)
	}
}

// goBack lands more work, and then gives the task the files that it had a commit earlier. That is new work, though main has had it.
func (w *world) goBack(t *rapid.T) {
	name := w.drawTask(t)
	w.resumeTask(t, name)
	w.mergeTask(t, name)
	if !slices.Contains(w.live, name) {
		return
	}
	landed := w.show(name)
	if w.lastLanded != landed.Tree.String()+w.sh(`git rev-parse main`) {
		return
	}
	w.taskr([]int{0, 1}, "resume", name, "--", "git", "read-tree", "-u", "--reset", "HEAD~")
	const mainLacksIt = `git diff -z --name-only --no-renames $1 $2 | xargs -0 -r sh -c 'git diff --quiet $0 main -- "$@" && echo yes' $1 || true`
	if now := w.show(name); now.State == task.Merged && w.sh(mainLacksIt, landed.Tree.String(), now.Tree.String()) != "" {
		t.Fatalf("main lacks its last change: %+v", now)
	}
}

// checkMergedIsTrue compares each task's state with what main has had of the files that only it made.
func (w *world) checkMergedIsTrue() {
	had := w.sh(`git log -m --no-renames --name-only --format= main`)
	for _, status := range decode[[]task.Status](w, w.taskr([]int{0}, "list", "--json")) {
		if status.State != task.Merged {
			continue
		}
		for file := range strings.FieldsSeq(w.sh(`git diff --name-only --no-renames --diff-filter=A $1 $2 -- 'file*'`, status.Base.String(), status.Head.String())) {
			if !strings.Contains(had, file) {
				w.t.Fatalf("main has never had %s of %+v", file, status)
			}
		}
	}
}

// mergeTogether checks what lands without a review of each task, since each lies on those before it.
func (w *world) mergeTogether(t *rapid.T) {
	if len(w.live) < 2 {
		t.Skip("there are too few tasks")
	}
	r := review{oldTip: w.sh(`git rev-parse main`)}
	strategy := rapid.SampledFrom([]string{"merge", "squash", "rebase"}).Draw(t, "strategy")
	o := w.taskr([]int{0, 1, 3}, append([]string{"merge", "--together", "--json", "--strategy", strategy}, w.live...)...)
	landings := decode[[]task.Landing](w, o)
	if isSetAside := func(l task.Landing) bool { return !l.Landed }; slices.ContainsFunc(landings, isSetAside) == (o.status == 0) {
		t.Fatalf("it exits with %d: %+v", o.status, landings)
	}
	if w.sh(`git rev-parse main`) != r.oldTip {
		w.checkLanded(r)
	}
	for _, landing := range landings {
		w.checkBreakage(landing)
		if landing.Landed {
			w.forgive("main", "taskr/"+landing.Name)
		}
	}
}

// checkBreakage fails for an entry that was set aside by an error, and not by a refusal or a gate.
func (w *world) checkBreakage(landing task.Landing) {
	expected := regexp.MustCompile(`^$|cannot land|has nothing that|unresolved conflicts|was left with|in the directory of task|builds on`)
	if !expected.MatchString(landing.Reason) {
		w.t.Fatalf("the merge broke: %+v", landing)
	}
}
