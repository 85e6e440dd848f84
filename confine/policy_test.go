package confine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// makeTree returns a new directory that holds the given entries.
// "NAME=>TARGET" is a symbolic link, and any other is a script that prints "ran".
func makeTree(t *testing.T, entries ...string) string {
	dir := tempDir(t)
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, "=>")
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		if isLink {
			check(t, os.Symlink(target, path))
		} else {
			check(t, os.WriteFile(path, []byte("#!/bin/sh\necho ran\n"), 0o700))
		}
	}
	return dir
}

func TestToolchainsAreGrantedAndCredentialsAreNot(t *testing.T) {
	readable := []string{"bin/own", ".cargo/bin/cargo", ".local/opt/tool/lib/l", "node/lib/l"}
	unreadable := []string{
		"lib/private", ".cargo/credentials.toml", ".local/share/keyrings/k", "node/etc/npmrc",
		"repo/.venv/bin/python", "other/lib/l", ".ssh/id",
	}
	others := []string{
		".local/bin/tool=>../opt/tool/bin/tool", ".local/opt/tool/bin/tool",
		"node/bin/node", "other/bin/x", "other/.git/HEAD",
	}
	home := makeTree(t, slices.Concat(readable, unreadable, others)...)
	const path = "/usr/bin:/bin:.:~:~/bin:~/.cargo/bin:~/.local/bin:~/node/bin:~/repo/.venv/bin:~/other/bin:~/.ssh"

	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		policy, err := NewPolicy(Request{
			Isolation: isolation,
			Environ:   []string{"HOME=" + home, "PATH=" + strings.ReplaceAll(path, "~", home)},
			Checkouts: []string{filepath.Join(home, "repo")},
		})
		check(t, err)
		sandbox := newSandbox(t, policy, Layout{})
		expectOutput(t, sandbox, sh("tool"), "ran\n")

		const listReadable = `home=$1; shift
			for file; do
				if cat "$home/$file" >/dev/null 2>&1; then echo "$file"; fi
			done`
		list := sh(listReadable, slices.Concat([]string{home}, readable, unreadable)...)
		expectOutput(t, sandbox, list, strings.Join(readable, "\n")+"\n")
	})
}

func TestBadGrants(t *testing.T) {
	home := makeTree(t, "state/keys/k", "repo/src/f", "repo/.git/config", "alias=>state", "loop=>loop")
	badValues := map[string][]string{
		"read":    {"~", "~/state/keys", "~/alias", "~/repo", "~/missing", "~/loop", "relative", "/proc"},
		"write":   {"~/repo/src"},
		"env":     {"A=b", "GIT_DIR"},
		"network": {"https://example.com", "example.com:0", "a*.example.com", ""},
		"execute": {"/usr"},
	}
	for kind, values := range badValues {
		for _, value := range values {
			_, err := NewPolicy(Request{
				Environ:   []string{"HOME=" + home},
				Hidden:    []string{filepath.Join(home, "state"), filepath.Join(home, "repo/.git")},
				Checkouts: []string{filepath.Join(home, "repo")},
				Grants:    []Grant{{Kind: kind, Value: value}},
			})
			refusal, refused := errors.AsType[*GrantError](err)
			if !refused || refusal.Hint() == "" {
				t.Errorf("%s %q gave %v, want a GrantError with a hint", kind, value, err)
			}
		}
	}
}

// The digest is inside the keys of stored passes, so the text behind it may never change.
func TestIdentityHashesAFixedText(t *testing.T) {
	home := makeTree(t, "node/bin/node", "node/share/s", "node/lib/l", ".rustup/settings.toml", "ca.pem", "out/f")
	inHome := strings.NewReplacer("~", home).Replace
	policy, err := NewPolicy(Request{
		Environ: strings.Fields(inHome("HOME=~ PATH=~/node/bin TZ=UTC LANG=C TERM=xterm PIP_CERT=~/ca.pem TOKEN=t OTHER=o")),
		Grants: []Grant{
			{Kind: "network", Value: "example.com"},
			{Kind: "write", Value: "~/out"},
			{Kind: "env", Value: "TOKEN"},
		},
	})
	check(t, err)
	// The system directories differ from one machine to the next.
	policy.grants = slices.DeleteFunc(policy.grants, func(g Grant) bool { return g.Origin == originSystem })

	text := inHome(`read "~/node/bin"
read "~/node/lib"
read "~/node/share"
read "~/.rustup/settings.toml"
env "LANG"
env "TZ"
read "~/ca.pem"
env "PIP_CERT"
network "example.com"
write "~/out"
env "TOKEN"
"LANG=C"
"PATH=~/node/bin"
"PIP_CERT=~/ca.pem"
"RUSTUP_HOME=~/.rustup"
"TOKEN=t"
"TZ=UTC"
`)
	got, _ := policy.Identity()
	if want := fmt.Sprintf("%x", sha256.Sum256([]byte(text))); got != want {
		t.Errorf("the digest is not that of\n%s\ngrants: %v\nvariables: %v", text, policy.grants, policy.env)
	}
}

func TestExplain(t *testing.T) {
	home := makeTree(t, "sdk/it's", "sdk/lib.so", "out/f", ".ssh/id_rsa", ".aws/config", ".config/gh/hosts.yml", "notes")
	policy, err := NewPolicy(Request{Environ: []string{"HOME=" + home}})
	check(t, err)
	const output = `cat: ~/sdk/lib.so: No such file or directory
		open "~/sdk/it's": fine
		sh: cannot create ~/out/new: Read-only file system
		cat: ~/.ssh/id_rsa: Permission denied; ~/.aws ~/.config ~ ~/sdk/../.ssh ~/missing /etc/shadow
		touch: cannot touch '~/new': Permission denied`

	var got []string
	for _, denial := range newSandbox(t, policy, Layout{}).Explain(strings.ReplaceAll(output, "~", home)) {
		got = append(got, strings.ReplaceAll(denial.Fix, home, "~"))
	}
	want := []string{"taskr allow --read ~/sdk/lib.so", "taskr allow --write ~/out"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFixIsQuotedForTheShell(t *testing.T) {
	got := newDenial("read", "/a b/$(x)'").Fix
	if want := `taskr allow --read '/a b/$(x)'\'''`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
