package confine

import (
	"os"
	"path/filepath"
	"testing"
)

func TestHostAndSandboxesShareAnOverlay(t *testing.T) {
	if _, err := Doctor(t.Context(), Full); err != nil {
		skipWithout(t, err.Error())
	}
	dir := tempDir(t)
	lower := filepath.Join(dir, "lower")
	layout := Layout{Dir: filepath.Join(dir, "work"), Home: filepath.Join(dir, "home"), State: filepath.Join(dir, "state")}
	check(t, os.Mkdir(lower, 0o700))
	check(t, os.Mkdir(layout.Dir, 0o700))
	check(t, os.WriteFile(filepath.Join(lower, "file"), []byte("lower\n"), 0o600))

	policy := newPolicy(t, Full)
	overlays, err := policy.Mount(Overlay{Dir: layout.Dir, Lower: lower, Scratch: filepath.Join(dir, "scratch")})
	check(t, err)
	defer overlays.Close()
	layout.Overlays = overlays
	layout.Alias = "/elsewhere/work"
	layout.HomeAlias = "/elsewhere/home"
	sandbox, err := policy.Sandbox(layout)
	check(t, err)

	onHost := filepath.Join(overlays.Path(layout.Dir), "file")
	expectOutput(t, sandbox, sh(`cat file; echo first >file; echo $PWD ~; touch ~/x`), "lower\n/elsewhere/work /elsewhere/home\n")
	expectContent(t, onHost, "first\n")
	check(t, os.WriteFile(onHost, []byte("host\n"), 0o600))
	expectOutput(t, sandbox, sh(`cat file; rm file; test ! -e "$1"`, lower), "host\n")
	expectContent(t, filepath.Join(lower, "file"), "lower\n")
	expectContent(t, filepath.Join(layout.Home, "x"), "")

	// The sandbox inherits no descriptor of the mount, or of the process that holds it.
	expectOutput(t, sandbox, sh(`ls /proc/$$/fd`), "0\n1\n2\n")
}

func expectContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}
