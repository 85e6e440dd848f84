package confine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/confine/guardtest"
	"github.com/taskr-dev/taskr/confine/internal/stage"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// skipWithout skips a test that needs something, or fails it where skips are forbidden.
func skipWithout(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("TASKR_TEST_NO_SKIPS") != "" {
		t.Fatal("needs", what)
	}
	t.Skip("needs", what)
}

// tempDir is like t.TempDir, but short enough for sockets, and removed whatever modes it holds.
func tempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "confine-")
	check(t, err)
	t.Cleanup(func() { check(t, stage.RemoveAll(dir)) })
	return resolveExisting(dir)
}

// eachIsolation runs a subtest under each isolation.
func eachIsolation(t *testing.T, test func(*testing.T, Isolation)) {
	for _, isolation := range []Isolation{Full, Landlock} {
		t.Run(string(isolation), func(t *testing.T) {
			if _, err := Doctor(t.Context(), isolation); err != nil {
				skipWithout(t, err.Error())
			}
			test(t, isolation)
		})
	}
}

func newPolicy(t testing.TB, isolation Isolation, grants ...Grant) *Policy {
	policy, err := NewPolicy(Request{Isolation: isolation, Grants: grants, Environ: []string{"PATH=/usr/bin:/bin"}})
	check(t, err)
	return policy
}

// newSandbox gives a layout fresh directories, and lets it run the test binary.
func newSandbox(t testing.TB, policy *Policy, layout Layout) *Sandbox {
	dir := tempDir(t)
	layout.Dir = filepath.Join(dir, "work")
	layout.Home = filepath.Join(dir, "home")
	layout.State = filepath.Join(dir, "state")
	layout.Read = append(layout.Read, guardtest.Program(t))
	check(t, os.Mkdir(layout.Dir, 0o700))
	sandbox, err := policy.Sandbox(layout)
	check(t, err)
	return sandbox
}

// sh returns a command that runs a script and stops at its first failure.
func sh(script string, args ...string) Command {
	return Command{Args: append([]string{"sh", "-ec", script, "sh"}, args...)}
}

// combinedOutput runs a command, and returns its stdout and stderr together.
func combinedOutput(t testing.TB, sandbox *Sandbox, command Command) (string, Result) {
	t.Helper()
	var output strings.Builder
	command.Stdout = &output
	command.Stderr = &output
	result, err := sandbox.Run(t.Context(), command)
	check(t, err)
	return output.String(), result
}

// expectOutput checks that a command succeeds and prints exactly want.
func expectOutput(t testing.TB, sandbox *Sandbox, command Command, want string) {
	t.Helper()
	got, result := combinedOutput(t, sandbox, command)
	if got != want || result.ExitCode != 0 {
		t.Errorf("%q gave %q with status %d, want %q", command.Args, got, result.ExitCode, want)
	}
}
