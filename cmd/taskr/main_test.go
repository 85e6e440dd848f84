package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// The tests run the real binary. TestMain builds it into a directory:
//
//	full/taskr      the binary
//	landlock/taskr  a link to the test binary, which takes kernel features away and executes full/taskr
//	races/          the race detector's logs, under `go test -race`
//
// A test puts the directory that is named after its isolation first on PATH.
const buildVariable = "TASKR_TEST_BUILD"

// moduleRoot is relative to this package's directory, in which tests run.
const moduleRoot = "../.."

func buildDir() string { return os.Getenv(buildVariable) }

func binary() string { return filepath.Join(buildDir(), "full", "taskr") }

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "taskr" {
		log.Fatal(execWithout(strings.Fields(os.Getenv(denyVariable))))
	}
	// If the tests were started with these ignored, as by nohup, taskr must not inherit that.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	if buildDir() != "" { // a test has started this binary again; see offline
		os.Exit(m.Run())
	}
	status, err := buildAndRun(m)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

func buildAndRun(m *testing.M) (status int, err error) {
	dir, err := os.MkdirTemp("", "taskr-build-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	if err := os.Setenv(buildVariable, dir); err != nil {
		return 0, err
	}
	if err := linkSelf(filepath.Join(dir, "landlock", "taskr")); err != nil {
		return 0, err
	}
	if !raceDetectorIsOn() {
		if err := goStatic(".", "build", "-o", binary(), "."); err != nil {
			return 0, err
		}
		return m.Run(), nil
	}

	logs := filepath.Join(dir, "races")
	if err := buildWithRaceLogs(".", binary(), logs); err != nil {
		return 0, err
	}
	status = m.Run()
	return status, reportedRaces(logs)
}

// linkSelf makes a symbolic link to the test binary.
func linkSelf(link string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return err
	}
	return os.Symlink(self, link)
}

// goStatic runs the go command in dir without cgo, as a release is built.
func goStatic(dir string, args ...string) error { return runGo(dir, "CGO_ENABLED=0", args...) }

func runGo(dir, variable string, args ...string) error {
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), variable)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
