package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/taskr-dev/taskr/cmd/internal/cli"
)

var updateGolden = flag.Bool("update", false, "rewrite the files in testdata/golden with what taskr prints")

// TestGoldenOutput pins whole tables and JSON documents.
func TestGoldenOutput(t *testing.T) { scriptsUnder(t, "output", "full") }

func TestGoldenHelp(t *testing.T) {
	for _, command := range withSubcommands(cli.Command()) {
		words := strings.Fields(command.CommandPath())
		name := strings.Join(words, "-")
		t.Run(name, func(t *testing.T) {
			help, err := exec.Command(binary(), append(words[1:], "--help")...).Output()
			if err != nil {
				t.Fatal(err)
			}
			if err := matchGolden("help/"+name+".txt", string(help)); err != nil {
				t.Error(err)
			}
		})
	}
}

// golden FILE compares the last command's stdout, normalised, with a file in testdata/golden.
func golden(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		ts.Fatalf("usage: golden FILE")
	}
	output := strings.ReplaceAll(ts.ReadFile("stdout"), ts.Getenv("WORK"), "$WORK")
	ts.Check(matchGolden(args[0], normalise(output)))
}

func matchGolden(name, got string) error {
	path := filepath.Join("testdata", "golden", name)
	if *updateGolden {
		return os.WriteFile(path, []byte(got), 0o644)
	}
	const hint = "if the output is right, run: go test ./cmd/taskr -run Golden -update"
	want, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, hint)
	}
	if got != string(want) {
		return fmt.Errorf("%s\n%s", diff.Diff(path, want, "output", []byte(got)), hint)
	}
	return nil
}

// normalise replaces what differs from run to run.
func normalise(output string) string {
	for _, rule := range []struct{ pattern, replacement string }{
		{`/(repos|checkouts|revs)/[^/\s"]+`, "/$1/ID"},
		{`\b[0-9a-f]{64}\b`, "KEY"},
		{`\d{4}-\d\d-\d\dT[\d:.]+Z`, "DATE"},
		{`("duration_ms"|"cpu_ms"|"bytes"): \d+`, "$1: 0"},
		{`\b(\d+ms|\d+s|\d+\.\ds|\d+m\d+s)\b`, "0ms"},
		{`\b\d+\.\d [KMGT]iB\b`, "0.0 KiB"},
		// A column is as wide as the times and paths in it.
		{`(\S)  +`, "$1  "},
		{`\b\d{13}-`, "TIME-"}, // in the ID of a removed task
	} {
		output = regexp.MustCompile(rule.pattern).ReplaceAllString(output, rule.replacement)
	}
	return numberHashes(output)
}

// numberHashes gives equal hashes equal names, so that a golden file still tells a base from a head.
func numberHashes(output string) string {
	const abbreviated = 12
	numbers := map[string]int{}
	return regexp.MustCompile(`\b([0-9a-f]{40}|[0-9a-f]{12})\b`).ReplaceAllStringFunc(output, func(hash string) string {
		prefix := hash[:abbreviated]
		if numbers[prefix] == 0 {
			numbers[prefix] = len(numbers) + 1
		}
		if hash == prefix {
			return fmt.Sprint("SHORT", numbers[prefix])
		}
		return fmt.Sprint("HASH", numbers[prefix])
	})
}
