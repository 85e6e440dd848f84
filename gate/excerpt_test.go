package gate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func excerptOf(t *testing.T, log string, maxLines, maxBytes int) string {
	path := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(path, []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	return Excerpt(path, maxLines, maxBytes)
}

// The logs are what the real runners print. Their passing tests, and their failing ones' own output, say "noise".
func TestExcerptLeadsWithFailingTests(t *testing.T) {
	for runner, wants := range map[string][]string{
		"go":         {"--- FAIL: TestSum ", "TestSum/small", "got 3, want 4", "TestPanic", "nil map", "a_test.go:5"},
		"go-verbose": {"--- FAIL: TestSum ", "TestSum/small", "got 3, want 4", "TestPanic", "nil map", "a_test.go:5"},
		"pytest":     {"test_sum", "assert (1 + 2) == 4", "test_a.py:3", "test_key", "KeyError: 'k'"},
		"jest":       {"● sum", "Expected: 4", "Received: 3", "a.test.js:1:55"},
		"vitest":     {"a.test.js > sum", "expected 3 to be 4", "a.test.js:1:55"},
		"cargo":      {"---- sum", "src/lib.rs:1:38", "left: 3", "right: 4"},
		"tap":        {"not ok 1 - sum", "t.js:1:21", "3 !== 4"},
	} {
		data, err := os.ReadFile("testdata/logs/" + runner + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		log := string(data) + strings.Repeat("later output\n", 5000) + "the end\n"
		coloured := strings.ReplaceAll(log, "\n", "\x1b[0m\r\n\x1b[31m")
		for _, log := range []string{log, coloured} {
			excerpt := excerptOf(t, log, 30, 8<<10)
			failures, end, _ := strings.Cut(excerpt, "[…]")
			first, _, _ := strings.Cut(failures, "\n")
			if !strings.Contains(first, wants[0]) || strings.Contains(failures, "\nnoise") || strings.Contains(failures, ": noise") || !strings.Contains(end, "the end") {
				t.Errorf("%s:\n%s", runner, excerpt)
			}
			for _, want := range wants {
				if !strings.Contains(failures, want) {
					t.Errorf("%s lacks %q:\n%s", runner, want, excerpt)
				}
			}
		}
	}
}

func TestExcerptKeepsToItsLimits(t *testing.T) {
	var log strings.Builder
	for i := range 100 {
		fmt.Fprintf(&log, "--- FAIL: Test%d (0.00s)\n%s", i, strings.Repeat("    a_test.go:1: "+strings.Repeat("long ", 200)+"\n", 20))
	}
	excerpt := excerptOf(t, log.String(), 30, 4000)
	if lines := strings.Count(excerpt, "\n"); lines > 32 || len(excerpt) > 4100 {
		t.Errorf("%d lines and %d bytes", lines, len(excerpt))
	}
	if !strings.HasPrefix(excerpt, "--- FAIL: Test0 (0.00s)\n    a_test.go") || !strings.Contains(excerpt, " more]") {
		t.Error(excerpt)
	}
}

func TestExcerptOfOtherLogs(t *testing.T) {
	for log, want := range map[string]string{
		"":                           "",
		"building\n--- FAIL: Test\n": "building\n--- FAIL: Test",
		"1\n2\n3\n4\n":               "2\n3\n4",
	} {
		if got := excerptOf(t, log, 3, 100); got != want {
			t.Errorf("%q gave %q, want %q", log, got, want)
		}
	}
}
