package agent

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// files maps names to contents.
type files map[string]string

// A user has a home, in which "project" is their checkout, "keys" is taskr's and "etc" is the machine's.
type user struct {
	// env holds words of the form NAME=value.
	env        string
	files      files
	definition settings.Agent
	model      string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir string, all files) {
	t.Helper()
	for name, content := range all {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(content), 0o600))
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(data)
}

func (u user) host(t *testing.T) Host {
	t.Helper()
	home := symlink.Follow("/", t.TempDir()).End
	write(t, home, u.files)
	env := map[string]string{"HOME": home}
	for _, pair := range strings.Fields(u.env) {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = strings.ReplaceAll(value, "~", home)
	}
	checkout := filepath.Join(home, "project")
	return Host{
		Env:       env,
		Keys:      filepath.Join(home, "keys"),
		Writable:  []string{filepath.Join(home, "granted")},
		Checkouts: []string{checkout},
		Checkout:  checkout,
		system:    filepath.Join(home, "etc"),
	}
}

func (u user) open(t *testing.T, name string, host Host) (*Session, error) {
	t.Helper()
	a, err := Find(name, map[string]settings.Agent{name: u.definition})
	check(t, err)
	return a.Open(host, u.model)
}

// joined is an agent's part of a sandbox.
type joined struct {
	session *Session
	layout  confine.Layout
	state   string
}

// awkwardDir has characters that JSON or TOML must escape.
const awkwardDir = "/a 'b' \"c\" \\d\n<é>"

func (u user) join(t *testing.T, name string, host Host) joined {
	t.Helper()
	session, err := u.open(t, name, host)
	check(t, err)
	j := joined{session: session, state: filepath.Join(t.TempDir(), "state")}
	j.layout = confine.Layout{Dir: awkwardDir, Home: t.TempDir(), Files: files{}}
	check(t, session.Join(&j.layout, j.state))
	return j
}

// inside returns all that the agent can read, as one text.
func (j joined) inside(t *testing.T) string {
	t.Helper()
	text := fmt.Sprint(j.layout.Env, j.layout.Files, j.session.options)
	check(t, filepath.WalkDir(j.state, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text += read(t, path)
		}
		return err
	}))
	return text
}

// outside describes each endpoint's address, key and further headers.
func (j joined) outside() string {
	var words []string
	for _, e := range j.layout.Endpoints {
		words = append(words, e.Upstream.String(), e.Header+"="+e.Value)
		for _, name := range slices.Sorted(maps.Keys(e.Transport.Headers)) {
			words = append(words, name+"="+e.Transport.Headers.Get(name))
		}
	}
	return strings.Join(words, " ")
}
