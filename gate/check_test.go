package gate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// emptyCheckout is a real sandbox around a directory in which every file counts as ignored.
type emptyCheckout struct {
	policy *confine.Policy
	dir    string
}

func (c emptyCheckout) Reset() error              { return os.RemoveAll(c.dir) }
func (c emptyCheckout) Drift() (bool, int, error) { return false, 0, nil }
func (c emptyCheckout) Restore() error            { return nil }

func (c emptyCheckout) Sync() (*confine.Sandbox, error) {
	layout := confine.Layout{
		Dir:   filepath.Join(c.dir, "work"),
		Home:  filepath.Join(c.dir, "home"),
		State: filepath.Join(c.dir, "state"),
	}
	if err := os.MkdirAll(layout.Dir, 0o700); err != nil {
		return nil, err
	}
	return c.policy.Sandbox(layout)
}

func shell(name, script string) Gate {
	return Gate{Name: name, Run: []string{"sh", "-ec", script}}
}

// newRequest asks about "tree1", whose one file is the same in any other tree.
func newRequest(t *testing.T, setup Gate, gates ...Gate) Request {
	t.Helper()
	isolation := confine.Isolation(os.Getenv("TASKR_ISOLATION"))
	if _, err := confine.Doctor(t.Context(), isolation); err != nil {
		gittest.Lacks(t, "a sandbox: "+err.Error())
	}
	policy, err := confine.NewPolicy(confine.Request{Isolation: isolation, Environ: []string{"PATH=/usr/bin:/bin"}})
	must(t, err)
	plan, err := NewPlan(setup, gates)
	must(t, err)
	return inNewCheckout(t, Request{
		Plan:   plan,
		Policy: policy,
		Tree:   "tree1",
		Files:  func() ([]File, error) { return []File{{Path: "file", ID: "1"}}, nil },
		Store:  t.TempDir(),
		Slots:  t.TempDir(),
	})
}

func inNewCheckout(t *testing.T, r Request) Request {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	r.Dir = t.TempDir()
	r.Checkout = emptyCheckout{policy: r.Policy, dir: dir}
	return r
}

// wantVerdict runs a check, and compares a summary of its results.
func wantVerdict(t *testing.T, r Request, want string) {
	t.Helper()
	verdict, err := Check(t.Context(), r)
	must(t, err)
	results := verdict.Gates
	if verdict.Setup != nil {
		results = append([]Result{*verdict.Setup}, results...)
	}
	var summaries []string
	for _, result := range results {
		summary := fmt.Sprintf("%s %s", result.Name, result.Status)
		if result.Clean {
			summary += " clean"
		}
		if result.Cached {
			summary += " cached"
		}
		if result.Flaky {
			summary += " flaky"
		}
		summaries = append(summaries, summary)
	}
	wantText(t, strings.Join(summaries, ", "), want)
}

func TestAWarmPassCountsOnlyInItsCheckout(t *testing.T) {
	r := newRequest(t, Gate{}, shell("a", "true"))
	wantVerdict(t, r, "a passed clean")
	wantVerdict(t, inNewCheckout(t, r), "a passed clean cached")

	r.Tree = "tree2"
	wantVerdict(t, r, "a passed")
	wantVerdict(t, r, "a passed cached")
	wantVerdict(t, inNewCheckout(t, r), "a passed clean")
}

func TestACleanCheckWantsACleanPassOfItsOwnTree(t *testing.T) {
	g := shell("a", "true")
	g.Inputs = []string{"file"}
	r := newRequest(t, Gate{}, g)
	wantVerdict(t, r, "a passed clean")
	r.Tree = "tree2"
	wantVerdict(t, r, "a passed clean cached")
	r.Clean = true
	wantVerdict(t, r, "a passed clean")
	wantVerdict(t, r, "a passed clean cached")
}

func TestAFailureWithdrawsThePassThatItContradicts(t *testing.T) {
	r := newRequest(t, Gate{}, shell("a", "test -e leftover || { touch leftover; false; }"))
	wantVerdict(t, r, "a failed clean")
	wantVerdict(t, r, "a passed")

	afresh := r
	afresh.NoCache = true
	wantVerdict(t, afresh, "a failed clean")
	wantVerdict(t, r, "a passed")
}

func TestANeededGateRunsAgainWhereItsOutputIsMissing(t *testing.T) {
	test := shell("test", "test -e built")
	test.Needs = []string{"build"}
	test.NoCache = true
	r := newRequest(t, shell("", "touch installed"), shell("build", "cp installed built"), test)
	const allRan = "setup passed clean, build passed clean, test passed clean"
	wantVerdict(t, r, allRan)
	wantVerdict(t, r, "build passed clean cached, test passed")
	wantVerdict(t, inNewCheckout(t, r), allRan)

	must(t, os.WriteFile(filepath.Join(r.Dir, "state.json"), []byte("damaged"), 0o600))
	wantVerdict(t, r, allRan)
}

func TestRetries(t *testing.T) {
	g := shell("a", "echo >>runs; test $(wc -l <runs) = 3")
	g.Retries = 1
	wantVerdict(t, newRequest(t, Gate{}, g), "a failed clean")
	g.Retries = 2
	wantVerdict(t, newRequest(t, Gate{}, g), "a passed clean flaky")
}

func TestPrepareRunsSetupUntilItHasPassed(t *testing.T) {
	r := newRequest(t, shell("", "echo >>runs; test $(wc -l <runs) = 2"), shell("a", "true"))
	for call, wantFailure := range []bool{true, false, false} {
		sandbox, failure, err := Prepare(t.Context(), r)
		must(t, err)
		if (failure != nil) != wantFailure || (sandbox == nil) != wantFailure {
			t.Errorf("call %d gave the sandbox %p and the failure %+v", call, sandbox, failure)
		}
	}
	wantVerdict(t, r, "a passed")
}

func TestAGateWaitsForASlot(t *testing.T) {
	r := newRequest(t, Gate{}, shell("a", "true"))
	slot, err := slotDir(r.Slots).lockAnyOf(1)
	must(t, err)
	defer slot.release()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.Report = func(result Result) {
		wantText(t, string(result.Status), string(Waiting))
		cancel()
	}
	if _, err := Check(ctx, r); !errors.Is(err, context.Canceled) {
		t.Errorf("got the error %v", err)
	}

	r.Report = func(Result) { slot.release() }
	wantVerdict(t, r, "a passed")
}
