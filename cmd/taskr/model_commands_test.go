package main

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/taskr-dev/taskr/task"
)

// commands are the steps of TestModel. One that is listed twice is played twice as often.
func (w *world) commands() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"start":           w.start,
		"start after":     w.startAfter,
		"start tries":     w.startTries,
		"resume":          w.resume,
		"send":            w.send,
		"work by hand":    w.workByHand,
		"sync":            w.sync,
		"sync all":        w.syncAll,
		"propose":         w.propose,
		"merge together":  w.mergeTogether,
		"go back":         w.goBack,
		"undo":            w.undo,
		"merge":           w.merge,
		"merge again":     w.merge,
		"remove, restore": w.removeOrRestore,
		"commit on main":  w.commitOnMain,
		"git on main":     w.gitOnMain,
	}
}

// drawEdit returns a script that changes files. It succeeds whatever files there are.
func (w *world) drawEdit(t *rapid.T) string {
	edit := rapid.SampledFrom([]string{
		`sed -i "%[1]ds/.*/%[2]d/" a`,
		`sed -i "%[1]ds/.*/%[2]d/" dir/b`,
		`printf '\0%[2]d\r\n' >>a`,
		`printf '\0%[2]d' >logo.png`,
		`printf %[2]d >'two wörds'`,
		`rm dir/b`,
		`mv a dir/a`,
		`chmod +x a`,
		`ln -sf target%[2]d link`,
		`rm -r dir; echo %[2]d >dir`,
		`touch left`,
		`touch right`,
	}).Draw(t, "edit")
	w.serial++
	line := rapid.SampledFrom([]int{1, 5, 9}).Draw(t, "line")
	return "{ " + fmt.Sprintf(edit+"; : %[1]d %[2]d", line, w.serial) + "; } 2>/dev/null || true\n"
}

// drawWork returns a script that edits and makes a new file, and then does one of some things with git.
// For that, $commit commits everything.
func (w *world) drawWork(t *rapid.T, habits []string) string {
	file := w.newName("file")
	subject := w.newName("commit")
	habit := rapid.SampledFrom(habits).Draw(t, "habit")
	w.owed = append(w.owed, file)
	if len(habit) > 0 && habit[0] == '$' {
		w.owed = append(w.owed, subject)
	}
	const script = "commit() { git add -A; git commit -qm %s; }; commit=commit\n%secho %[3]s >%[3]s\n{ :; %s\n} || true"
	return fmt.Sprintf(script, subject, w.drawEdit(t), file, habit)
}

// commonHabits are what both an agent and a user do after an edit. Some stop half way.
func commonHabits() []string {
	return []string{
		``,
		`git add -A`,
		`$commit`,
		`git add -A; git rev-parse -q --verify HEAD^2 || git commit -q --amend --no-edit`, // a rebase would drop what a merge has gained
		`$commit; git merge --no-edit main`,
		`$commit; git merge --no-edit main && git checkout HEAD~ -- a`,
		`$commit; git merge --squash main`,
		`$commit; git rebase main`,
		`$commit; git cherry-pick main`,
		`$commit; git bisect start HEAD HEAD~2`,
		`$commit; git switch --detach HEAD~`,
		`git switch --detach; $commit`,
	}
}

func agentHabits() []string {
	return append(commonHabits(),
		`git stash -u`,
		`git stash -u; git merge --ff-only main; git stash pop`,
		`git switch -c "side$$$(git rev-parse HEAD)"; $commit; git switch -`,
		`git switch main && { $commit; git switch -; }`,
		`$commit; git sparse-checkout set elsewhere`,
	)
}

// userEndsGit backs out of whatever git is in the middle of, and returns to the branch $2. It loses no work.
const userEndsGit = `{
	dir=$(git rev-parse --git-dir)
	if [ -e "$dir/rebase-merge" ]; then git rebase --abort; fi
	if [ -e "$dir/BISECT_START" ]; then git bisect reset HEAD; fi
	if [ -e "$dir/CHERRY_PICK_HEAD" ] || [ -n "$(git ls-files -u)" ]; then
		git cherry-pick --quit # the user may have pruned the commit
		git ls-files -z -u | cut -z -f2 | xargs -0 -r rm -f; git add -A; git commit --allow-empty -m 'Resolve by deleting'
	fi
	git grep -z -a -l --untracked -e '^<<<<<<<' | xargs -0 -r rm
	git symbolic-ref -q HEAD || git switch "$2"
} >/dev/null 2>&1
`

func (w *world) drawTask(t *rapid.T) string {
	if len(w.live) == 0 {
		t.Skip("there is no task")
	}
	return rapid.SampledFrom(w.live).Draw(t, "task")
}

func (w *world) newTaskName(t *rapid.T) string {
	if len(w.live) >= 3 {
		t.Skip("there are enough tasks")
	}
	return fmt.Sprintf("t%d", len(w.live)+len(w.removed))
}

func (w *world) start(t *rapid.T) {
	name := w.newTaskName(t)
	base := rapid.SampledFrom([]string{"main", "main", "side"}).Draw(t, "base")
	w.runWork(t, []int{0, 1}, func(script string) []string {
		return []string{"start", name, "--json", "--base", base, "--", "sh", "-c", script}
	})
	w.live = append(w.live, name)
}

func (w *world) resume(t *rapid.T) { w.resumeTask(t, w.drawTask(t)) }

func (w *world) resumeTask(t *rapid.T, name string) {
	w.endUsersGit(name)
	w.runWork(t, []int{0, 1, 3}, func(script string) []string {
		return []string{"resume", name, "--json", "--", "sh", "-c", userEndsGit + script, "sh", "", "taskr/" + name}
	})
}

// send has a script for its message, which the task's command then runs in the background.
func (w *world) send(t *rapid.T) {
	name := w.drawTask(t)
	w.endUsersGit(name)
	const obey = `sed -n 's/^do: //p' | tail -n 1 | sh`
	if w.taskr([]int{0, 1, 3}, "resume", name, "--no-gates", "--", "sh", "-c", obey).status == 3 || w.show(name).Held {
		return
	}
	file := w.newName("file")
	w.taskr([]int{0}, "send", name, "do: echo "+file+" >"+file)
	w.owed = append(w.owed, file)
	o := w.taskr([]int{0, 1, 3}, "wait", name, "--json")
	if status := decode[[]task.Status](w, o)[0]; status.State == task.Running || status.WaitingMessages > 0 {
		t.Fatalf("after the wait it is %+v", status)
	}
}

// endUsersGit returns the task's worktree.
func (w *world) endUsersGit(name string) string {
	dir := w.sh(`taskr path "$1"`, name)
	w.abandoned += w.sh(`cd "$1"; git log --name-only --format=%s HEAD --not --branches; `+userEndsGit, dir, "taskr/"+name)
	return dir
}

func (w *world) workByHand(t *rapid.T) {
	name := w.drawTask(t)
	w.sh(`cd "$1"; `+w.drawWork(t, commonHabits()), w.endUsersGit(name))
}

func (w *world) sync(t *rapid.T) {
	options := rapid.SampledFrom([][]string{nil, nil, {"--rebase"}, {"--from", "side"}, {"--resolved"}, {"--abort"}}).Draw(t, "options")
	allowed := []int{0, 3}
	if slices.Contains(options, "--abort") {
		allowed = append(allowed, 2)
	}
	o := w.taskr(allowed, append([]string{"sync", w.drawTask(t), "--json"}, options...)...)
	if o.stdout == "" {
		return // it was refused
	}
	status := decode[task.Status](w, o)
	if (o.status == 0) != (len(status.Conflicts) == 0) || options == nil && status.IsBlocked() {
		t.Fatalf("it exits with %d, as %+v", o.status, status)
	}
}

func (w *world) merge(t *rapid.T) { w.mergeTask(t, w.drawTask(t)) }

func (w *world) mergeTask(t *rapid.T, name string) {
	options := rapid.SampledFrom([][]string{nil, {"--squash"}, {"--rebase"}, {"-m", "A message"}}).Draw(t, "options")
	args := append([]string{"merge", name, "--json"}, options...)
	r, reviewed := w.review(name)
	if !reviewed {
		w.taskr([]int{3}, args...)
		return
	}
	if rapid.IntRange(0, 3).Draw(t, "rm") == 3 {
		args = append(args, "--rm")
	}
	w.checkMerge(r, w.taskr([]int{0, 1, 3}, args...))
}

func (w *world) removeOrRestore(t *rapid.T) {
	name := rapid.SampledFrom(slices.Concat(w.live, w.removed)).Draw(t, "task")
	isName := func(other string) bool { return other == name }
	if slices.Contains(w.removed, name) {
		// There is nothing to restore of a task that has landed.
		if w.taskr([]int{0, 2}, "restore", name).status == 0 {
			w.removed = slices.DeleteFunc(w.removed, isName)
			w.live = append(w.live, name)
		}
	} else if w.taskr([]int{0, 3}, "rm", name).status == 0 {
		w.live = slices.DeleteFunc(w.live, isName)
		w.removed = append(w.removed, name)
	}
}

func (w *world) commitOnMain(t *rapid.T) {
	amend := rapid.SampledFrom([]string{"", "", "--amend"}).Draw(t, "option")
	script := w.drawEdit(t) + `git add -A; git commit -q --allow-empty $1 -m "$2"; git rev-parse HEAD`
	w.onMain = append(w.onMain, w.sh(script, amend, w.newName("user")))
}

func (w *world) gitOnMain(t *rapid.T) {
	const prune = `git reflog expire --expire=now --all; git gc --prune=now`
	script := rapid.SampledFrom([]string{
		`git reset --hard HEAD~`,
		`git rev-parse HEAD~ && git revert --no-edit -m1 HEAD || git reset --hard`,
		`git switch side; echo $1 >"$1"; git add -A; git commit -m "$1"; git switch main`,
		`git merge --no-edit side || git merge --abort`,
		`git rebase side || git rebase --abort`,
		prune,
	}).Draw(t, "git")
	if script == prune {
		w.settle(w.abandoned)
	}
	w.sh("{ "+script+"; } || true", w.newName("user"))
}
