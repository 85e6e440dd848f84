// Package gittest runs real git for taskr's tests.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Lacks skips a test that cannot run here, and says what it needs. With
// TASKR_TEST_NO_SKIPS set, as it is in CI, it fails the test instead.
func Lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("TASKR_TEST_NO_SKIPS") != "" {
		t.Fatal("needs", what)
	}
	t.Skip("needs", what)
}

// Need calls Lacks for a program that is not on PATH.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Lacks(t, program)
		}
	}
}

// EachGit runs a test with the git on PATH, and with the one in TASKR_TEST_NEW_GIT.
func EachGit(t *testing.T, test func(*testing.T)) {
	t.Run("git", test)
	t.Run("new git", func(t *testing.T) {
		dir := os.Getenv("TASKR_TEST_NEW_GIT")
		if dir == "" {
			Lacks(t, "a current git's directory in TASKR_TEST_NEW_GIT")
		}
		t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
		test(t)
	})
}

// Repo is a directory in which git runs with a private HOME and a fixed identity.
type Repo struct {
	testing.TB
	Dir string
	Env []string
}

// New makes an empty repository whose path has a space and a non-ASCII letter.
func New(t testing.TB) *Repo {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	home := &Repo{
		TB:  t,
		Dir: root,
		Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + root, "GIT_CONFIG_NOSYSTEM=1"},
	}
	home.Write(".gitconfig", Config)
	const name = "my répo"
	home.Sh(`git init -q "$1"`, name)
	return home.At(name)
}

// Config is the global configuration of every test.
const Config = `[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
[protocol "file"]
allow = always
[gc]
auto = 0
[maintenance]
auto = false
`

// At returns the same environment in another directory.
func (r *Repo) At(dir string) *Repo {
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(r.Dir, dir)
	}
	return &Repo{TB: r.TB, Dir: dir, Env: r.Env}
}

// Command prepares a script, whose arguments are $1 and so on.
func (r *Repo) Command(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = r.Dir
	cmd.Env = r.Env
	return cmd
}

// Sh runs a script that must succeed, and returns its output without the last newline.
func (r *Repo) Sh(script string, args ...string) string {
	r.Helper()
	var stderr strings.Builder
	cmd := r.Command(script, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		r.Fatalf("%s %q: %v\n%s%s", script, args, err, output, &stderr)
	}
	return strings.TrimSuffix(string(output), "\n")
}

// Want fails the test unless a script prints want.
func (r *Repo) Want(want, script string, args ...string) {
	r.Helper()
	if got := r.Sh(script, args...); got != want {
		r.Fatalf("%s %q:\n got %q\nwant %q", script, args, got, want)
	}
}

// Write creates a file and its directories.
func (r *Repo) Write(name, content string) {
	r.Helper()
	path := filepath.Join(r.Dir, name)
	r.Must(os.MkdirAll(filepath.Dir(path), 0o755))
	r.Must(os.WriteFile(path, []byte(content), 0o644))
}

// Commit commits everything.
func (r *Repo) Commit() {
	r.Helper()
	r.Sh("git add -A; git commit -q --allow-empty -m commit")
}

// Must fails the test on an error.
func (r *Repo) Must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// Listing describes all that lies below the directory, apart from .git: each
// name, kind, executable bit and content. Equal directories have equal listings.
func (r *Repo) Listing() string {
	r.Helper()
	return r.Sh(`{ find . -name .git -prune -o -type f -exec sha1sum {} + -o -type l -printf '%p -> %l\n'
		find . -name .git -prune -o -type f -perm -100 -print -o -type d -printf '%p/\n'; } | LC_ALL=C sort`)
}
