package gate

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskr-dev/taskr/confine"
)

// keyInputs is everything from which the key of the gate "test" is made.
type keyInputs struct {
	setup, build, test Gate
	files              []File
	policy             confine.Request
	request            Request
}

func newKeyInputs(t *testing.T) *keyInputs {
	return &keyInputs{
		build: Gate{Name: "build", Run: []string{"make"}, Inputs: []string{"src"}},
		test: Gate{
			Name:     "test",
			Run:      []string{"make", "a<b"},
			Needs:    []string{"build"},
			Inputs:   []string{"src"},
			Timeout:  time.Minute,
			Dir:      "src",
			Env:      map[string]string{"A": "1"},
			NoCache:  true,
			Services: []confine.Service{{Name: "db", Args: []string{"db"}}},
			On:       []Occasion{OnMerge},
			Base:     true,
			Retries:  2,
		},
		files:   []File{{".gitattributes", "1"}, {"README", "1"}, {"src/a.go", "1"}},
		policy:  confine.Request{Environ: []string{"PATH=/usr/bin:/bin"}},
		request: Request{Tree: "tree1", Base: "base1", Dir: t.TempDir(), Context: map[string]string{"a copied file": "copy1"}},
	}
}

func (in *keyInputs) newCheck(t *testing.T) *check {
	t.Helper()
	request := in.request
	var err error
	request.Plan, err = NewPlan(in.setup, []Gate{in.build, in.test})
	must(t, err)
	request.Policy, err = confine.NewPolicy(in.policy)
	must(t, err)
	request.Files = func() ([]File, error) { return in.files, nil }
	return newCheck(request)
}

// plan returns the job of the gate "test", and saves the state as if it had run.
func (in *keyInputs) plan(t *testing.T) *job {
	t.Helper()
	c := in.newCheck(t)
	must(t, c.planJobs())
	test := c.jobs[len(c.jobs)-1]
	c.state.noteRun(test, in.request.Tree)
	must(t, c.state.saveIfChanged())
	return test
}

// edit makes a new tree, which differs in the given files.
func (in *keyInputs) edit(paths ...string) {
	in.request.Tree += "+"
	in.request.Changed = func(string) []string { return paths }
	for _, path := range paths {
		in.files = append(in.files, File{Path: path, ID: "2"})
	}
}

// If this fails, every stored pass has stopped counting.
func TestKeysAreTheFirstReleases(t *testing.T) {
	parts := newKeyInputs(t).plan(t).parts
	// These depend on the machine.
	parts.set(toolchainPart, "x")
	parts.set(grantsPart, "x")
	parts["build"] = "x"
	// The first release's code computed this from the same inputs.
	wantText(t, digest(parts), "51e87d84dcefe57a262f41eea5ced4b96b5176a4f38bf7e72593278a72798310")
}

func TestWhatChangesAKey(t *testing.T) {
	const sameKey = "no pass is stored"
	tests := []struct {
		name   string
		change func(*keyInputs)
		reason string
	}{
		{"nothing", func(*keyInputs) {}, sameKey},
		{"a file that is no input", func(in *keyInputs) { in.edit("README") }, sameKey},
		{"the occasions", func(in *keyInputs) { in.test.On = nil }, sameKey},
		{"the names in the logs", func(in *keyInputs) { in.request.Rename = [2]string{"/a", "/b"} }, sameKey},
		{"an input", func(in *keyInputs) { in.edit("README", "src/a.go") }, "changed: src/a.go, build"},
		{"several inputs", func(in *keyInputs) { in.edit("src/b.go", "src/c.go") }, "changed: src/b.go and 1 more, build"},
		{"attributes", func(in *keyInputs) { in.edit(".gitattributes") }, "changed: its inputs, build"},
		{"the name of an input", func(in *keyInputs) {
			in.edit()
			in.files[2].Path = "src/b.go"
		}, "changed: its inputs, build"},
		{"the command", func(in *keyInputs) { in.test.Run = []string{"make", "a>b"} }, "changed: its definition"},
		{"a needed gate", func(in *keyInputs) { in.build.Retries = 1 }, "changed: build"},
		{"setup", func(in *keyInputs) { in.setup.Run = []string{"true"} }, "changed: build, setup"},
		{"the base", func(in *keyInputs) { in.request.Base = "base2" }, "changed: the base"},
		{"the context", func(in *keyInputs) { in.request.Context["a copied file"] = "copy2" }, "changed: a copied file, build"},
		{"the isolation", func(in *keyInputs) { in.policy.Isolation = confine.Landlock }, "changed: build, the isolation"},
		{"a grant", func(in *keyInputs) {
			in.policy.Grants = []confine.Grant{{Kind: "env", Value: "TOKEN"}}
		}, "changed: build, the sandbox's grants"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			in := newKeyInputs(t)
			in.test.NoCache = false
			before := in.plan(t)
			test.change(in)
			after := in.plan(t)
			wantText(t, after.result.Reason, test.reason)
			if same := before.key == after.key; same != (test.reason == sameKey) {
				t.Errorf("the key was %s, and is %s", before.key, after.key)
			}
		})
	}
}

func TestDefinitionHasAllThatShapesARun(t *testing.T) {
	full := newKeyInputs(t).test
	full.Staged = true
	full.Role = AsSetup
	full.Expect = "ok"
	full.Fix = []string{"mend"}
	full.Description = "text"
	full.Share = true
	full.Memory = 1 << 30
	full.Warm = []string{"build"}
	for field := range reflect.TypeFor[Gate]().Fields() {
		without := full
		reflect.ValueOf(&without).Elem().FieldByIndex(field.Index).SetZero()
		counts := without.definitionDigest() != full.definitionDigest()
		if counts == slices.Contains([]string{"On", "Role", "Fix", "Description", "Warm"}, field.Name) {
			t.Errorf("%s counts: %v", field.Name, counts)
		}
	}
}

func TestTheBaseCountsOnlyForGatesThatSeeIt(t *testing.T) {
	in := newKeyInputs(t)
	in.test.Base = false
	before := in.plan(t)
	in.request.Base = "base2"
	wantText(t, in.plan(t).key, before.key)
}

func TestAReplacedProgramChangesTheKey(t *testing.T) {
	bin := filepath.Join(t.TempDir(), "bin")
	must(t, os.Mkdir(bin, 0o700))
	in := newKeyInputs(t)
	in.policy.Environ = []string{"PATH=" + bin}
	in.test = Gate{Name: "test", Run: []string{"sh", "-c", "cd src&&(linter --all)"}}
	must(t, os.WriteFile(filepath.Join(bin, "linter"), []byte("old"), 0o700))
	in.plan(t)
	must(t, os.WriteFile(filepath.Join(bin, "linter"), []byte("newer"), 0o700))
	wantText(t, in.plan(t).result.Reason, "changed: a toolchain")
}

func TestAnUnchangedTreeIsNotListedAgain(t *testing.T) {
	in := newKeyInputs(t)
	first := in.plan(t)
	in.files = nil
	wantText(t, in.plan(t).key, first.key)
}

func TestAPatternMustMatchSomething(t *testing.T) {
	in := newKeyInputs(t)
	in.test.Inputs = []string{"src", "*.go"}
	err := in.newCheck(t).planJobs()
	fault, ok := errors.AsType[*Error](err)
	if !ok || fault.Field != "inputs" {
		t.Fatalf("got %v", err)
	}
	wantText(t, fault.Error(), `test: the inputs pattern "*.go" matches no file`)
}

func TestNoPartCanBeTakenForAGate(t *testing.T) {
	for _, names := range partNames {
		if isValidName(names.stored) {
			t.Errorf("a gate can be named %q", names.stored)
		}
	}
}

func TestInputPatterns(t *testing.T) {
	paths := []string{"a.go", "src/b.go", "src/deep/c.txt", "srcs/d.go"}
	for pattern, want := range map[string]string{
		"src":          "src/b.go src/deep/c.txt",
		"./src/":       "src/b.go src/deep/c.txt",
		"*.go":         "a.go",
		"**/*.go":      "a.go src/b.go srcs/d.go",
		"**/*.{c,txt}": "src/deep/c.txt",
		"src/*":        "src/b.go",
	} {
		var read []string
		for _, path := range paths {
			if (Gate{Inputs: []string{pattern}}).Reads(path) {
				read = append(read, path)
			}
		}
		if got := strings.Join(read, " "); got != want {
			t.Errorf("%s reads %q, want %q", pattern, got, want)
		}
	}
}
