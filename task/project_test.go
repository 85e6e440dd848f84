package task_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
	"github.com/taskr-dev/taskr/task"
)

// openWithTask returns a project that has the task t, which passed with the file "work".
func openWithTask(t *testing.T) (*task.Project, *gittest.Repo) {
	if _, err := confine.Doctor(t.Context(), confine.Full); err != nil {
		gittest.Lacks(t, "isolation full: "+err.Error())
	}
	r := gittest.New(t)
	r.Write("taskr.toml", "[gates.test]\nrun = 'test -e work'\n")
	r.Commit()
	r.Must(os.Mkdir(filepath.Join(r.Dir, "../home"), 0o700))
	environ := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(r.Dir, "../home")}
	r.Write("../home/.gitconfig", gittest.Config)
	project, err := task.Open(task.Options{Dir: r.Dir, Environ: environ})
	r.Must(err)
	status, err := project.Start(t.Context(), "t", task.StartOptions{Work: task.Work{Command: []string{"touch", "work"}}})
	r.Must(err)
	if status.State != task.Passed {
		t.Fatalf("the task is %s: %s", status.State, status.Reason)
	}
	return project, r
}

func TestKeptProjectDropsARevokedGrant(t *testing.T) {
	project, r := openWithTask(t)
	const userSettings = "../home/.config/taskr/config.toml"
	r.Write("../decoys/key", "decoy")
	decoys := filepath.Join(r.Dir, "../decoys")
	canRead := func() bool {
		result, err := project.Exec(t.Context(), "t", task.ExecOptions{Args: []string{"cat", filepath.Join(decoys, "key")}})
		r.Must(err)
		return result.ExitCode == 0
	}

	r.Write(userSettings, fmt.Sprintf("[sandbox]\nread = [%q]\n", decoys))
	if !canRead() {
		t.Fatal("a new grant does not count")
	}
	r.Write(userSettings, "")
	if canRead() {
		t.Fatal("a revoked grant still counts")
	}
}

func TestKeptProjectMergesByTheCurrentGates(t *testing.T) {
	project, r := openWithTask(t)
	r.Write("taskr.toml", "[gates.test]\nrun = 'test ! -e work'\n")
	landings, err := project.Merge(t.Context(), []string{"t"}, task.MergeOptions{})
	r.Must(err)
	if landings[0].Landed || landings[0].Verdict == nil {
		t.Fatalf("got %+v, want it set aside by its gate", landings[0])
	}
}

// writerFunc is a type whose values panic when they are compared.
type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestExecTakesWritersThatCannotBeCompared(t *testing.T) {
	project, r := openWithTask(t)
	var mu sync.Mutex
	var stdout, stderr strings.Builder
	into := func(w io.Writer) writerFunc {
		return func(p []byte) (int, error) {
			mu.Lock()
			defer mu.Unlock()
			return w.Write(p)
		}
	}
	_, err := project.Exec(t.Context(), "t", task.ExecOptions{Args: []string{"sh", "-c", "echo out; echo err >&2"}, Stdout: into(&stdout), Stderr: into(&stderr)})
	r.Must(err)
	if stdout.String() != "out\n" || stderr.String() != "err\n" {
		t.Fatalf("stdout %q, stderr %q", &stdout, &stderr)
	}
}

func TestCancelledCallsChangeNothing(t *testing.T) {
	project, r := openWithTask(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantCancelled := func(call string, err error) {
		t.Helper()
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v, want it cancelled", call, err)
		}
	}

	_, err := project.ShowContext(ctx, "t")
	wantCancelled("ShowContext", err)
	_, err = project.ListContext(ctx)
	wantCancelled("ListContext", err)
	_, err = project.GCContext(ctx, task.GCOptions{})
	wantCancelled("GCContext", err)
	_, err = project.RemoveContext(ctx, "t")
	wantCancelled("RemoveContext", err)
	r.Sh("git cat-file -e taskr/t:work")

	_, err = project.Remove("t")
	r.Must(err)
	_, err = project.RestoreContext(ctx, "t")
	wantCancelled("RestoreContext", err)
	r.Want("", "git branch --list 'taskr/*'")
}
