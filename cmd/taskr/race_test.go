package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// Under `go test -race` the taskr binary has the race detector too. Each of
// its processes logs to one directory, so a race also counts where no test
// sees the output or the status: in a sandbox, a detached run or a killed one.

func raceDetectorIsOn() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// buildWithRaceLogs builds a program whose processes report their races in the new directory logs.
func buildWithRaceLogs(pkg, program, logs string) error {
	if err := os.Mkdir(logs, 0o755); err != nil {
		return err
	}
	options, err := filepath.Abs("testdata/race/options.c")
	if err != nil {
		return err
	}
	object := logs + ".o"
	compile := exec.Command("cc", "-c", "-fPIC", fmt.Sprintf("-DLOGS=%q", logs), "-o", object, options)
	if output, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", compile, err, output)
	}
	link := fmt.Sprintf("-linkmode=external -extldflags '-no-pie %s -Wl,--defsym=__tsan_default_options=race_options'", object)
	return runGo(".", "CGO_ENABLED=1", "build", "-race", "-ldflags", link, "-o", program, pkg)
}

// reportedRaces returns an error that quotes every log with a race in it.
func reportedRaces(logs string) error {
	entries, err := os.ReadDir(logs)
	if err != nil {
		return err
	}
	var races []error
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(logs, entry.Name()))
		if err != nil {
			return err
		}
		if strings.Contains(string(text), "DATA RACE") {
			races = append(races, fmt.Errorf("a taskr process had a data race:\n%s", text))
		}
	}
	return errors.Join(races...)
}

func TestSilentRaceIsReported(t *testing.T) {
	gittest.Need(t, "cc")
	dir := t.TempDir()
	program := filepath.Join(dir, "racy")
	logs := filepath.Join(dir, "races")
	if err := buildWithRaceLogs("./testdata/race/racy", program, logs); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program)
	cmd.Env = []string{}
	if output, err := cmd.CombinedOutput(); err != nil || len(output) > 0 {
		t.Fatalf("the program was not silent: %v\n%s", err, output)
	}
	if reportedRaces(logs) == nil {
		t.Error("its race went unnoticed")
	}
}
