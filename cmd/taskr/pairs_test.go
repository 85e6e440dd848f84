package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// The tables in this file give the outcome of every pair of commands on the task
// t, which has passed with the file "work". A cell has the exit status of the
// column's command and, after a colon, the state in which the two leave the task.

// taskCommands are what a user can do to a task, by the names that the tables use.
func taskCommands() map[string]string {
	return map[string]string{
		"start":   "taskr start t -- touch other",
		"resume":  "taskr resume t -- touch resumed",
		"exec":    "taskr exec t -- touch executed",
		"gate":    "taskr gate --task t",
		"diff":    "taskr diff t",
		"show":    "taskr show t",
		"sync":    "taskr sync t",
		"merge":   "taskr merge t",
		"stop":    "taskr stop t",
		"rm":      "taskr rm t",
		"restore": "taskr restore t",
		"gc":      "taskr gc",
	}
}

// The column's command runs when the row's has ended.
const oneAfterTheOther = `
	.        start        resume    exec         gate      diff         show         sync         merge     stop         rm      restore      gc
	start    3:passed     0:passed  0:unchecked  0:passed  0:passed     0:passed     0:unchecked  0:merged  0:passed     0:gone  2:passed     0:passed
	resume   3:passed     0:passed  0:unchecked  0:passed  0:passed     0:passed     0:unchecked  0:merged  0:passed     0:gone  2:passed     0:passed
	exec     3:unchecked  0:passed  0:unchecked  0:passed  0:unchecked  0:unchecked  0:unchecked  0:merged  0:unchecked  0:gone  2:unchecked  0:unchecked
	gate     3:passed     0:passed  0:unchecked  0:passed  0:passed     0:passed     0:unchecked  0:merged  0:passed     0:gone  2:passed     0:passed
	sync     3:unchecked  0:passed  0:unchecked  0:passed  0:unchecked  0:unchecked  0:unchecked  0:merged  0:unchecked  0:gone  2:unchecked  0:unchecked
	merge    3:merged     0:passed  0:unchecked  0:merged  0:merged     0:merged     0:merged     0:merged  0:merged     0:gone  2:merged     0:gone
	rm       0:passed     2:gone    2:gone       2:gone    2:gone       2:gone       2:gone       2:gone    2:gone       2:gone  0:passed     0:gone
	gc       3:passed     0:passed  0:unchecked  0:passed  0:passed     0:passed     0:unchecked  0:merged  0:passed     0:gone  2:passed     0:passed`

// The column's command runs while the row's is held up. With "+" it says that it waits for that.
const atTheSameTime = `
	.       start     resume    exec         gate       diff      show      sync      merge     stop           rm        restore   gc
	agent   3:passed  3:passed  0:passed     0:passed   0:passed  0:passed  3:passed  3:passed  0:interrupted  3:passed  2:passed  0:passed
	gates   3:passed  3:passed  0:passed     +0:passed  0:passed  0:passed  3:passed  3:passed  0:interrupted  3:passed  2:passed  0:passed
	exec    3:passed  0:passed  0:unchecked  0:passed   0:passed  0:passed  3:passed  3:passed  0:passed       3:passed  2:passed  0:passed
	gate    3:passed  +0:passed 0:unchecked  +0:passed  0:passed  0:passed  0:unchecked +0:merged 0:passed     3:passed  2:passed  0:passed
	merge   3:merged  3:merged  0:unchecked  +0:merged  0:merged  0:merged  3:merged  +0:merged 0:passed       3:merged  2:merged  0:merged`

// heldCommands stay in the agent, a gate or a command until the test lets them go on.
func heldCommands() map[string]string {
	return map[string]string{
		"agent": `taskr resume t -- sh -c "touch held; $1"`,
		"gates": `taskr resume t -- touch held`,
		"exec":  `taskr exec t -- sh -c "$1"`,
		"gate":  `taskr gate --task t --no-cache`,
		"merge": `taskr merge t`,
	}
}

// holdScript waits for ../hold/go, if it is the first to find ../hold/trap.
func holdScript(r *gittest.Repo) string {
	return fmt.Sprintf("cd %s; if rm trap 2>/dev/null; then timeout 60 sh -c 'until [ -e go ]; do sleep 0.01; done'; fi", filepath.Join(r.Dir, "../hold"))
}

// passedTask makes the task t, and then moves its target on.
func passedTask(t *testing.T) *gittest.Repo {
	r := newRepo(t, "full")
	r.Write("../home/.config/taskr/config.toml", fmt.Sprintf("[sandbox]\nwrite = [%q]\n", filepath.Join(r.Dir, "../hold")))
	r.Write("taskr.toml", fmt.Sprintf("[gates.test]\nrun = %q\n", holdScript(r)))
	r.Commit()
	r.Sh("mkdir ../hold; taskr start t -- touch work; touch later")
	r.Commit()
	return r
}

func eachCell(t *testing.T, table string, test func(t *testing.T, row, column, want string)) {
	lines := strings.Split(strings.TrimSpace(table), "\n")
	columns := strings.Fields(lines[0])
	if len(columns)-1 != len(taskCommands()) {
		t.Fatalf("the table has %d of %d commands", len(columns)-1, len(taskCommands()))
	}
	for _, line := range lines[1:] {
		cells := strings.Fields(line)
		for i := 1; i < len(columns); i++ {
			t.Run(cells[0]+"-"+columns[i], func(t *testing.T) {
				t.Parallel()
				test(t, cells[0], columns[i], cells[i])
			})
		}
	}
}

func TestOneCommandAfterAnother(t *testing.T) {
	eachCell(t, oneAfterTheOther, func(t *testing.T, row, column, want string) {
		r := passedTask(t)
		r.Sh(taskCommands()[row] + " || true")
		output, err := r.Command(taskCommands()[column]).CombinedOutput()
		if got := fmt.Sprintf("%d:%s", exitStatus(t, err), finalState(r)); got != want {
			t.Errorf("got %s, want %s\n%s", got, want, output)
		}
		workSurvives(r)
	})
}

func TestTwoCommandsAtOnce(t *testing.T) {
	eachCell(t, atTheSameTime, func(t *testing.T, row, column, want string) {
		r := passedTask(t)
		r.Sh("touch ../hold/trap")
		first := r.Command(heldCommands()[row], holdScript(r))
		r.Must(first.Start())
		r.Sh(`timeout 60 sh -c 'while [ -e ../hold/trap ]; do sleep 0.01; done'`)

		waited, status := runUntilItWaits(t, r.Command(taskCommands()[column]), func() { r.Sh("touch ../hold/go") })
		r.Sh("touch ../hold/go")
		if err := first.Wait(); err != nil && column != "stop" {
			t.Error("the first command:", err)
		}
		got := fmt.Sprintf("%d:%s", status, finalState(r))
		if waited {
			got = "+" + got
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		workSurvives(r)
	})
}

// runUntilItWaits runs a command to its end, and calls release if it waits for the other.
func runUntilItWaits(t *testing.T, cmd *exec.Cmd, release func()) (waited bool, status int) {
	waitsForTheOther := regexp.MustCompile("waiting for another (taskr that uses the same gate checkout|`taskr merge`)")
	reader, writer := io.Pipe()
	cmd.Stderr = writer
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.Run()
		writer.Close()
	}()
	for lines := bufio.NewScanner(reader); lines.Scan(); {
		t.Log(lines.Text())
		if waitsForTheOther.MatchString(lines.Text()) {
			waited = true
			release()
		}
	}
	return waited, exitStatus(t, <-ended)
}

func exitStatus(t testing.TB, err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		t.Fatal(err)
	}
	return 0
}

func finalState(r *gittest.Repo) string {
	return r.Sh(`taskr show t --json 2>/dev/null | sed -n 's/^  "state": "\(.*\)",$/\1/p' | grep . || echo gone`)
}

// workSurvives checks that the task's first file has landed, is in the task, or can be restored.
func workSurvives(r *gittest.Repo) {
	r.Helper()
	r.Sh(`git cat-file -e main:work || git cat-file -e taskr/t:work || {
		taskr rm t || true
		git for-each-ref --format='%(refname):work' refs/taskr/removed | git cat-file --batch-check | grep blob
	}`)
}
