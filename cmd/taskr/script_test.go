package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// Each script below testdata tells one story, which its first comment states.
// The scripts of job, gates, warm, tools, agents and day run under both isolations.
// One that the isolation has no bearing on belongs in commands, landing or settings, and runs once.

func TestJob(t *testing.T)        { scripts(t, "job") }
func TestGates(t *testing.T)      { scripts(t, "gates") }
func TestWarmStarts(t *testing.T) { scripts(t, "warm") }
func TestCommands(t *testing.T)   { scriptsUnder(t, "commands", "full") }
func TestLanding(t *testing.T)    { scriptsUnder(t, "landing", "full") }
func TestRefusals(t *testing.T)   { scriptsUnder(t, "refusals", "landlock") }

func TestSettings(t *testing.T) {
	if offline(t) {
		scriptsUnder(t, "settings", "full")
	}
}

// These are the tests that the table of the host's inputs in docs/security.md names.
func TestInputs(t *testing.T) {
	if offline(t) {
		scriptsUnder(t, "inputs", "full")
	}
}

func TestTools(t *testing.T) {
	if offline(t) {
		scripts(t, "tools")
	}
}

// The agents' own programs reach nothing but the mock.
func TestAgents(t *testing.T) {
	if os.Getenv("TASKR_TEST_AGENTS") == "" {
		gittest.Lacks(t, "the agents' directory in TASKR_TEST_AGENTS; see .ci/install.d")
	}
	if offline(t) {
		scripts(t, "agents")
	}
}

func TestWorkingDay(t *testing.T) {
	if offline(t) {
		scripts(t, "day")
	}
}

func scripts(t *testing.T, dir string) {
	eachIsolation(t, func(t *testing.T, isolation string) { testscript.Run(t, params(t, dir, isolation)) })
}

func scriptsUnder(t *testing.T, dir, isolation string) {
	needIsolation(t, isolation)
	testscript.Run(t, params(t, dir, isolation))
}

// A script starts in a repository that has the files below repo/ committed.
func params(t *testing.T, dir, isolation string) testscript.Params {
	return testscript.Params{
		Dir: "testdata/" + dir, WorkdirRoot: tempDir(t), RequireExplicitExec: true,
		Setup: func(e *testscript.Env) error {
			e.Vars = append(append(e.Vars, environment(e.WorkDir, isolation)...), "AGENTS="+os.Getenv("TASKR_TEST_AGENTS"), "HOST_GOCACHE="+goEnv("GOCACHE"))
			e.Cd, e.Values[testKey{}] = e.WorkDir+"/repo", e.T()
			cmd := exec.Command("sh", "-ec", `mkdir -p home repo; printf %s "$0" >>home/.gitconfig; cd repo; git init -q; git add -A; git commit -q --allow-empty -m first`, gittest.Config)
			cmd.Dir, cmd.Env = e.WorkDir, e.Vars
			return cmd.Run()
		},
		Condition: func(name string) (bool, error) {
			return name == isolation || name == "root" && os.Geteuid() == 0, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"taskr": running("taskr"), "git": running("git"), "sh": running("sh", "-ec"),
			"exits": exits, "await": await, "set": set, "need": need, "serve": serve, "golden": golden,
		},
	}
}

type testKey struct{}

func goEnv(name string) string {
	value, _ := exec.Command("go", "env", name).Output()
	return strings.TrimSpace(string(value))
}

func running(program string, first ...string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if err := ts.Exec(program, append(first[:len(first):len(first)], args...)...); (err != nil) != negated {
			ts.Fatalf("unexpected outcome: %v", err)
		}
	}
}

// exits STATUS PROGRAM ARG...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want status %s, got %v", args[0], err)
	}
}

// await SCRIPT repeats it until it succeeds.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for start := time.Now(); ts.Exec("sh", "-ec", "{ "+args[0]+"\n} >/dev/null 2>&1") != nil; time.Sleep(30 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			ts.Fatalf("it never held")
		}
	}
}

// set NAME SCRIPT puts its output in a variable.
func set(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("sh", "-ec", args[1]))
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// need PROGRAM... skips the script without them, unless skips are forbidden.
func need(ts *testscript.TestScript, _ bool, args []string) {
	for _, program := range args {
		if ts.Exec("sh", "-c", `command -v "$0"`, program) == nil {
			continue
		}
		t, _ := ts.Value(testKey{}).(testscript.T)
		if os.Getenv("TASKR_TEST_NO_SKIPS") != "" {
			ts.Fatalf("needs %s", program)
		}
		t.Skip(fmt.Sprint("needs ", program))
	}
}
