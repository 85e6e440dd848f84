package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// A release is an earlier taskr whose stored state must still open.
type release struct {
	name   string // also the directory of its scripts in testdata
	commit string
}

// releases are read from testdata/releases, which .ci/ shares.
func releases(t testing.TB) []release {
	text, err := os.ReadFile("testdata/releases")
	if err != nil {
		t.Fatal(err)
	}
	var all []release
	for line := range strings.Lines(string(text)) {
		name, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		all = append(all, release{name: name, commit: commit})
	}
	return all
}

// Stored state holds absolute paths, and the keys of passes depend on the
// machine, so it cannot be a fixture. Each release is built from the history
// instead. In the scripts `old` is that release, and `taskr` is this tree.
func TestStateOfEarlierReleases(t *testing.T) {
	for _, release := range releases(t) {
		t.Run(release.name, func(t *testing.T) {
			old := filepath.Join(buildRevision(t, release.commit), "taskr")
			eachIsolation(t, func(t *testing.T, isolation string) {
				p := params(t, release.name, isolation)
				setup := p.Setup
				p.Setup = func(e *testscript.Env) error {
					e.Setenv("OLD", old)
					return setup(e)
				}
				p.Cmds["old"] = func(ts *testscript.TestScript, negated bool, args []string) {
					if err := ts.Exec(old, args...); (err != nil) != negated {
						ts.Fatalf("unexpected outcome: %v", err)
					}
				}
				p.Cmds["keeps"] = keepsJSON
				testscript.Run(t, p)
			})
		})
	}
}

// revisionSource unpacks a revision of this repository, once for all tests, and returns its directory.
func revisionSource(t testing.TB, revision string) string {
	source := filepath.Join(buildDir(), "source", revision)
	if _, err := os.Stat(source); err == nil {
		return source
	}
	archive := filepath.Join(t.TempDir(), "source.tar")
	output, err := exec.Command("git", "-C", moduleRoot, "archive", "--output", archive, revision).CombinedOutput()
	if err != nil {
		gittest.Lacks(t, fmt.Sprintf("%s in the git history (git fetch --unshallow): %s", revision, output))
	}
	if err := os.MkdirAll(source, 0o755); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command("tar", "-xf", archive, "-C", source).CombinedOutput(); err != nil {
		t.Fatalf("unpack %s: %v\n%s", revision, err, output)
	}
	return source
}

// buildRevision builds a revision's taskr, once for all tests, and returns the directory that holds it.
func buildRevision(t testing.TB, revision string) string {
	dir := filepath.Join(buildDir(), "revisions", revision)
	program := filepath.Join(dir, "taskr")
	if _, err := os.Stat(program); err == nil {
		return dir
	}
	source := revisionSource(t, revision)
	if err := goStatic(source, "list", "-deps", "./cmd/taskr"); err != nil {
		gittest.Lacks(t, fmt.Sprintf("the Go modules of %s: %v", revision, err))
	}
	if err := goStatic(source, "build", "-buildvcs=false", "-o", program, "./cmd/taskr"); err != nil {
		t.Fatal(err)
	}
	return dir
}

// keepsJSON is the script command `keeps FILE`. The JSON on stdout must have
// every value of the JSON in FILE. Its objects may have further fields.
func keepsJSON(ts *testscript.TestScript, _ bool, args []string) {
	var old, now any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &old))
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &now))
	ts.Check(kept("", old, now))
}

// kept returns the first place at which the decoded JSON now lacks a value of old.
func kept(path string, old, now any) error {
	switch old := old.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range old {
			if err := kept(path+"."+name, value, fields[name]); err != nil {
				return err
			}
		}
	case []any:
		items, isArray := now.([]any)
		if !isArray || len(items) != len(old) {
			return fmt.Errorf("%s was %v, and is %v", path, old, now)
		}
		for i, value := range old {
			if err := kept(fmt.Sprintf("%s[%d]", path, i), value, items[i]); err != nil {
				return err
			}
		}
	default:
		if old != now {
			return fmt.Errorf("%s was %v, and is %v", path, old, now)
		}
	}
	return nil
}
