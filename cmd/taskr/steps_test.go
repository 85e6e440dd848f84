package main

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// A step is a command in the life of the task t that a mishap can cut short.
// Its scripts get agentWork as $1.
type step struct {
	name string
	// lackedBy names the release that lacks the command, if one does.
	lackedBy string
	// before leads from an empty repository to the command.
	before string
	args   []string
	// after is what a user does, and may expect, once the command was cut short.
	after string
	// critical are the points between the parts of the command's write order
	// (docs/architecture.md). Every run of the tests kills it at each.
	critical []point
}

// agentWork changes many files, so that each step has a middle. It commits some and leaves the rest.
const agentWork = `for f in d/1*; do echo changed >>$f; done; git commit -qam agent; echo halfway; rm d/2*; echo late >late`

// agentDaemon goes before agentWork, and must not outlive the run.
const agentDaemon = `sleep 1000 & `

// userWork makes 150 files and a gate, and leaves a change of the user's uncommitted.
const userWork = `
	mkdir d
	for i in $(seq 150); do echo $i >d/$i; done
	touch notes
	printf '[gates.test]\nrun = "test -e late"\n' >taskr.toml
	git add -A
	git commit -qm first
	echo mine >notes
`

func steps() []step {
	const passedTask = userWork + `taskr start t -- sh -c "$1"` + "\n"
	return []step{{
		name:   "start",
		before: userWork,
		args:   []string{"start", "t", "--", "sh", "-c", agentDaemon + agentWork},
		after: `
			if taskr show t --json >../shown; then
				grep -E '"state": "(interrupted|passed)"' ../shown
				taskr resume t -- sh -c "test -e late || { $1; }"
			else
				taskr start t -- sh -c "$1"
			fi`,
		critical: []point{
			{"rename .git/refs/heads/taskr/t", 1},
			{"create tasks/t/work/d/*", 75},
			{"rename .git/worktrees/taskr.t/index", 1},
			{"write tasks/t/logs/agent.log", 1},
			{"rename .git/refs/heads/taskr/t", 2},
			{"rename verdicts/*.json", 1},
		},
	}, {
		name:   "snapshot",
		before: userWork + `taskr start t --no-agent; cd "$(taskr path t)"; sh -c "$1"`,
		args:   []string{"diff", "t"},
		critical: []point{
			{"rename .git/refs/heads/taskr/t", 1},
			{"rename .git/worktrees/taskr.t/index", 1},
			{"rename tasks/t/record.json", 1},
		},
	}, {
		name:   "sync",
		before: passedTask + `for f in d/9*; do echo x >>$f; done; git commit -qm moved d`,
		args:   []string{"sync", "t"},
		critical: []point{
			{"rename .git/refs/heads/taskr/t", 1},
			{"write tasks/t/work/d/*", 5},
			{"rename .git/worktrees/taskr.t/index", 1},
		},
	}, {
		name:   "merge",
		before: passedTask,
		args:   []string{"merge", "t"},
		after: `
			taskr list
			test "$(git status --porcelain)" = " M notes"
			if git cat-file -e main:late; then taskr list | grep merged; fi`,
		critical: []point{
			{"rename .git/refs/heads/main", 1},
			{"rename d/*", 30},
			{"rename .git/index", 1},
			{"remove landing.json", 1},
		},
	}, {
		name:     "undo",
		lackedBy: "release1",
		before:   passedTask + `taskr merge t --squash --rm`,
		args:     []string{"undo"},
		after: `
			taskr list
			test "$(git status --porcelain)" = " M notes"
			if git cat-file -e main:late; then taskr undo; fi`,
		critical: []point{
			{"rename .git/refs/heads/main", 1},
			{"rename d/*", 30},
			{"rename landings.json", 1},
		},
	}, {
		name:   "rm",
		before: passedTask,
		args:   []string{"rm", "t"},
		after:  `taskr show t || taskr restore t`,
		critical: []point{
			{"rename removing/*-t", 1},
			{"remove .git/refs/heads/taskr/t", 1},
			{"rename removed/*-t", 1},
		},
	}}
}

func (s step) prepare(r *gittest.Repo) {
	r.Helper()
	r.Sh(s.before, agentWork)
}

// checkRecovery fails the test unless the task can still be landed whole,
// beside the user's own change, and git is in order.
func (s step) checkRecovery(r *gittest.Repo) {
	r.Helper()
	noProcessLeft(r)
	r.Sh(s.after, agentWork)
	r.Sh("taskr merge t")
	r.Want("late\nmine", "cat late notes")
	r.Want("62", "grep -l changed d/* | wc -l")
	r.Want("139", "ls d | wc -l")
	r.Want(" M notes", "git status --porcelain")
	r.Want("", "git fsck --strict --no-dangling --no-progress; find .git -name '*.lock'")
	r.Sh("taskr rm t")
	r.Want("* main\n1", "git branch; git worktree list | wc -l")
}

// noProcessLeft waits for the end of every process whose environment or mounts name the user's state.
func noProcessLeft(r *gittest.Repo) {
	r.Helper()
	deadline := time.Now().Add(10 * time.Second)
	for {
		left := procFilesNaming(r, r.At("../state/repos").Dir)
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			r.Fatal("still there:", left)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func procFilesNaming(r *gittest.Repo, dir string) []string {
	var found []string
	for _, pattern := range []string{"/proc/[0-9]*/environ", "/proc/[0-9]*/mountinfo"} {
		files, err := filepath.Glob(pattern)
		r.Must(err)
		for _, file := range files {
			text, err := os.ReadFile(file) // it fails for a process that has ended, or is another user's
			if err == nil && strings.Contains(string(text), dir) {
				found = append(found, file)
			}
		}
	}
	return found
}
