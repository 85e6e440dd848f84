package confine

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func fixture(t *testing.T, files string) string {
	dir := tempDir(t)
	for _, name := range strings.Fields(files) {
		name, target, isLink := strings.Cut(name, "=>")
		check(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o700))
		if isLink {
			check(t, os.Symlink(target, dir+"/"+name))
		} else {
			check(t, os.WriteFile(dir+"/"+name, []byte("#!/bin/sh\necho ran\n"), 0o700))
		}
	}
	return dir
}

func TestToolchainsAreGrantedAndCredentialsAreNot(t *testing.T) {
	home := fixture(t, `bin/own lib/private .cargo/bin/cargo .cargo/credentials.toml .local/share/keyrings/k .local/bin/tool=>../opt/tool/bin/tool
		.local/opt/tool/bin/tool .local/opt/tool/lib/l node/bin/node node/lib/l node/etc/npmrc repo/.venv/bin/python other/bin/x other/lib/l other/.git/HEAD .ssh/id`)
	path := "/usr/bin:/bin:.:~:~/bin:~/.cargo/bin:~/.local/bin:~/node/bin:~/repo/.venv/bin:~/other/bin:~/.ssh"
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		p, err := NewPolicy(Request{Isolation: isolation, Environ: []string{"HOME=" + home, "PATH=" + strings.ReplaceAll(path, "~", home)}, Checkouts: []string{home + "/repo"}})
		check(t, err)
		want(t, newSandbox(t, p, Layout{}), "ran\nbin/own\n.cargo/bin/cargo\n.local/opt/tool/lib/l\nnode/lib/l\n", sh(`tool; home=$1; shift
			for f; do ! cat "$home/$f" >/dev/null 2>&1 || echo "$f"; done`, home, "bin/own", "lib/private", ".cargo/bin/cargo", ".cargo/credentials.toml",
			".local/share/keyrings/k", ".local/opt/tool/lib/l", "node/lib/l", "node/etc/npmrc", "repo/.venv/bin/python", "other/lib/l", ".ssh/id"))
	})
}

func TestBadGrants(t *testing.T) {
	home := fixture(t, "state/keys/k repo/src/f repo/.git/config alias=>state")
	for _, g := range []Grant{
		{"read", "~", ""}, {"read", "~/state/keys", ""}, {"read", "~/alias", ""}, {"read", "~/repo", ""}, {"write", "~/repo/src", ""},
		{"read", "~/missing", ""}, {"read", "relative", ""}, {"read", "/proc", ""}, {"env", "A=b", ""}, {"env", "GIT_DIR", ""},
		{"network", "https://example.com", ""}, {"network", "example.com:0", ""}, {"network", "a*.example.com", ""}, {"network", "", ""},
	} {
		_, err := NewPolicy(Request{Environ: []string{"HOME=" + home}, Hidden: []string{home + "/state", home + "/repo/.git"}, Checkouts: []string{home + "/repo"}, Grants: []Grant{g}})
		if refusal, ok := errors.AsType[*GrantError](err); !ok || refusal.Hint() == "" {
			t.Errorf("%v gave %v", g, err)
		}
	}
}

func TestExplain(t *testing.T) {
	home := fixture(t, "sdk/it's sdk/lib.so out/f .ssh/id_rsa .aws/config .config/gh/hosts.yml notes")
	p, err := NewPolicy(Request{Environ: []string{"HOME=" + home}})
	check(t, err)
	var fixes []string
	for _, d := range newSandbox(t, p, Layout{}).Explain(strings.ReplaceAll(`cat: ~/sdk/lib.so: No such file or directory
		open "~/sdk/it's": fine
		sh: cannot create ~/out/new: Read-only file system
		cat: ~/.ssh/id_rsa: Permission denied; ~/.aws ~/.config ~ ~/sdk/../.ssh ~/missing /etc/shadow
		touch: cannot touch '~/new': Permission denied`, "~", home)) {
		fixes = append(fixes, strings.ReplaceAll(d.Fix, home, "~"))
	}
	if expected := []string{"taskr allow --read ~/sdk/lib.so", "taskr allow --write ~/out"}; !slices.Equal(fixes, expected) {
		t.Errorf("got %q, want %q", fixes, expected)
	}
	if fix := newDenial("read", "/a b/$(x)'").Fix; fix != `taskr allow --read '/a b/$(x)'\'''` {
		t.Error(fix)
	}
}
