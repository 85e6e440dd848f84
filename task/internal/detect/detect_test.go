package detect

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/taskr-dev/taskr/task/internal/settings"
)

var update = flag.Bool("update", false, "rewrite the settings that the fixtures want")

// files are a project's, by path.
type files map[string]string

func (f files) detect(options Options) *Project {
	read := func(name string) ([]byte, error) {
		text, exists := f[name]
		if !exists {
			return nil, fs.ErrNotExist
		}
		return []byte(text), nil
	}
	return Detect(slices.Collect(maps.Keys(f)), read, options)
}

// suggest returns the settings after the notes, and checks that they read back.
func (f files) suggest(t *testing.T, options Options) string {
	t.Helper()
	p := f.detect(options)
	gaps := p.Audit()
	text := p.Render(Extras{Hosts: p.Hosts, Gaps: gaps})
	if _, err := settings.ParseProject("taskr.toml", text); err != nil {
		t.Errorf("the settings do not read back: %v\n%s", err, text)
	}
	_, body, _ := strings.Cut(string(text), "[sandbox]\n")
	body = strings.Replace(body, " # start warm from your own, which stay unwritten", "", 1)
	return strings.Join(append(gaps.Notes, body), "\n")
}

// A fixture is a project, with the file "want" for its settings. The file "missing" lists programs that are not installed.
func readFixture(t *testing.T, path string) (*txtar.Archive, files) {
	t.Helper()
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	project := files{}
	for _, file := range archive.Files {
		if file.Name != "want" {
			project[file.Name] = string(file.Data)
		}
	}
	return archive, project
}

func fixtures(t *testing.T) []string {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	return paths
}

func TestFixtures(t *testing.T) {
	for _, path := range fixtures(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, project := readFixture(t, path)
			missing := strings.Fields(project["missing"])
			options := Options{Installed: func(program string) bool { return !slices.Contains(missing, program) }}
			got := project.suggest(t, options)
			want := &archive.Files[len(archive.Files)-1]
			if *update {
				want.Data = []byte(got)
				if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if got != string(want.Data) {
				t.Errorf("%s", diff.Diff("want", want.Data, "got", []byte(got)))
			}

			for name, text := range project {
				project[name] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
			}
			if fromWindows := project.suggest(t, options); fromWindows != got {
				t.Errorf("%s", diff.Diff("LF", []byte(got), "CRLF", []byte(fromWindows)))
			}
		})
	}
}

func TestEveryEcosystemHasAFixture(t *testing.T) {
	var tested []string
	for _, path := range fixtures(t) {
		_, project := readFixture(t, path)
		for _, step := range project.detect(Options{}).Steps {
			if step.isTest && !step.part.isRunner() {
				tested = append(tested, step.part.ecosystem.name)
			}
		}
	}
	for _, e := range ecosystems() {
		if !slices.Contains(tested, e.name) {
			t.Errorf("no fixture has a test gate for %s", e.name)
		}
	}
}

// Without a settings file, no change but that of a protected file may add a cache.
func TestOnlyProtectedFilesAddCaches(t *testing.T) {
	for _, path := range fixtures(t) {
		_, project := readFixture(t, path)
		if len(project.detect(Options{Offline: true}).Tools) == 0 {
			continue
		}
		for _, pattern := range FilesThatAddTools(nil) {
			maps.DeleteFunc(project, func(name, _ string) bool { return endsIn(name, strings.TrimPrefix(pattern, "**/")) })
		}
		if tools := project.detect(Options{Offline: true}).Tools; len(tools) > 0 {
			t.Errorf("%s: the other files bring %q", path, tools)
		}
	}
}

func TestOfflinePythonInstallsNothing(t *testing.T) {
	project := files{"pyproject.toml": "[project]\nname = 'a'\ndependencies = ['b']", "src/a.py": "", "tests/test_a.py": ""}
	got := project.suggest(t, Options{Offline: true})
	if strings.Contains(got, "[setup") || !strings.Contains(got, `PYTHONPATH=\"$PWD/src:$PWD\"`) {
		t.Errorf("got:\n%s", got)
	}
}

func TestOddNamesStayText(t *testing.T) {
	const odd = "a b'\"$(x)*[\n[gates.evil]\x1b"
	project := files{
		odd + "/CMakeLists.txt": "add_test()",
		odd + "/x.bats":         "",
		"\xff/go.mod":           "",
		"\xff/a_test.go":        "",
		".gitlab-ci.yml":        "test:\n  script: [\"x\\e[2J\"]",
	}
	got := project.suggest(t, Options{})
	if strings.Contains(got, "\n[gates.evil") || strings.Contains(got, "\x1b") || !strings.Contains(got, `~/build-'a b'\\''`) {
		t.Errorf("got:\n%s", got)
	}
}

// The lines are as the runners print them.
func TestExpectedLines(t *testing.T) {
	for _, test := range []struct{ expect, ran, none string }{
		{expectGo, "ok  \tm\t(cached)", "ok  \tm\t0.002s [no tests to run]"},
		{expectPassed, "test result: ok. 10 passed; 0 failed", "test result: ok. 0 passed; 0 failed"},
		{expectPassed, "=== 1 passed in 0.01s ===", "=== 2 skipped in 0.01s ==="},
		{expectUnittest, "Ran 1 test in 0.000s", "Ran 0 tests in 0.000s"},
		{expectNode, "ℹ pass 3", "# pass 0"},
		{expectBun, " 12 pass", " 0 pass"},
		{expectMocha, "  2 passing (3ms)", "  0 passing (1ms)"},
		{expectMaven, "[INFO] Tests run: 1, Failures: 0", "[INFO] No tests to run."},
		{expectGradle, "> Task :a:test UP-TO-DATE", "> Task :test NO-SOURCE"},
		{expectCTest, "100% tests passed, 0 tests failed out of 19", "No tests were found!!!"},
		{expectMeson, "Ok:                 16  ", "No tests defined."},
		{expectAutotools, "# PASS:  2", "# PASS:  0"},
		{expectRuby, "3 runs, 3 assertions", "0 examples, 0 failures"},
		{expectPHP, "OK (2 tests, 2 assertions)", "No tests executed!"},
		{expectDotnet, "Passed!  - Failed:     0, Passed:     4", "No test is available"},
		{expectElixir, "1 doctest, 1 test, 0 failures", "0 failures"},
		{expectZig, "Build Summary: 3/3 steps succeeded; 2/2 tests passed", "Build Summary: 3/3 steps succeeded"},
	} {
		pattern := regexp.MustCompile(test.expect)
		if !pattern.MatchString(test.ran) || pattern.MatchString(test.none) {
			t.Errorf("%s does not tell %q from %q", test.expect, test.ran, test.none)
		}
	}
}

// Whatever the manifests hold, detection ends, and its settings read back.
func FuzzManifests(f *testing.F) {
	for _, seed := range []string{"", "{", "test:=1", `{"workspaces":["**"],"scripts":{"test":"npm test"}}`, "<module>a</module><module>.</module>", "a: &a [*a]\nrun: x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		project := files{".gitlab-ci.yml": text, "Makefile": text}
		for _, e := range ecosystems() {
			for _, marker := range e.markers {
				project[marker] = text
				project["a/"+marker] = text
			}
		}
		project.suggest(t, Options{})
	})
}

// Every command detects while there is no settings file.
func BenchmarkOffline(b *testing.B) {
	var names []string
	for i := range 80_000 {
		names = append(names, fmt.Sprintf("d%03d/e%02d/file%05d.c", i/1000, i/20%50, i))
	}
	read := func(string) ([]byte, error) { return nil, fs.ErrNotExist }
	for b.Loop() {
		Detect(names, read, Options{Offline: true})
	}
}
