package confine

import (
	"os"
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

func lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("TASKR_TEST_NO_SKIPS") != "" {
		t.Fatal("needs", what)
	}
	t.Skip("needs", what)
}

// tempDir is short enough for sockets, and removed whatever modes it holds.
func tempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "confine-")
	check(t, err)
	t.Cleanup(func() { check(t, stage.RemoveAll(dir)) })
	return settled(dir)
}

func eachIsolation(t *testing.T, test func(*testing.T, Isolation)) {
	for _, isolation := range []Isolation{Full, Landlock} {
		t.Run(string(isolation), func(t *testing.T) {
			if _, err := Doctor(t.Context(), isolation); err != nil {
				lacks(t, err.Error())
			}
			test(t, isolation)
		})
	}
}

func newPolicy(t testing.TB, isolation Isolation, grants ...Grant) *Policy {
	p, err := NewPolicy(Request{Isolation: isolation, Grants: grants, Environ: []string{"PATH=/usr/bin:/bin"}})
	check(t, err)
	return p
}

func newSandbox(t testing.TB, p *Policy, l Layout) *Sandbox {
	dir := tempDir(t)
	l.Dir, l.Home, l.State, l.Read = dir+"/work", dir+"/home", dir+"/state", append(l.Read, guardtest.Program(t))
	check(t, os.Mkdir(l.Dir, 0o700))
	s, err := p.Sandbox(l)
	check(t, err)
	return s
}

func output(t testing.TB, s *Sandbox, c Command) (string, Result) {
	t.Helper()
	var out strings.Builder
	c.Stdout, c.Stderr = &out, &out
	result, err := s.Run(t.Context(), c)
	check(t, err)
	return out.String(), result
}

func sh(script string, args ...string) Command {
	return Command{Args: append([]string{"sh", "-ec", script, "sh"}, args...)}
}

func want(t testing.TB, s *Sandbox, expected string, c Command) {
	t.Helper()
	if got, result := output(t, s, c); got != expected || result.ExitCode != 0 {
		t.Fatalf("%q gave %q with status %d, want %q", c.Args, got, result.ExitCode, expected)
	}
}
