package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// A probe is a command that must print the same in a sandbox as in the user's checkout, stderr included.
type probe struct {
	name string
	// needs are programs. Those with a slash lie in $TOOLS, which is off PATH.
	needs string
	// setUp runs in the checkout, in the shell that then runs the probe. What it leaves there is committed.
	setUp, sandbox string
	run            string
	// want is in the output, so that two failures do not count as agreeing.
	want string
	// onlyFull marks a difference that docs/troubleshooting.md lists for isolation landlock.
	onlyFull bool
}

const ownServer = `
import http.server, socket, sys, threading, urllib.request
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self): self.send_response(204); self.end_headers()
    def log_message(*_): pass
for bound, asked in ("0.0.0.0", "0.0.0.0"), ("127.0.0.2", "127.0.0.2"), ("::", "[::]"), ("::1", "[::1]"):
    try:
        http.server.HTTPServer.address_family = socket.AF_INET6 if ":" in bound else socket.AF_INET
        socket.getfqdn = str
        server = http.server.HTTPServer((bound, 0), Handler)
        socket.create_connection((bound, server.server_port)).close()
    except OSError:
        continue # the machine has no IPv6
    threading.Thread(target=server.serve_forever, daemon=True).start()
    status = urllib.request.urlopen(f"http://{asked}:{server.server_port}/").status
    if ":" not in bound or status != 204: print(asked, status)
`

func toolProbes() []probe {
	return []probe{
		{name: "own server", needs: "python3", run: "python3 -c '" + ownServer + "'", want: "0.0.0.0 204\n127.0.0.2 204"},
		{name: "tar", setUp: "touch a; tar --owner=1234 -cf a.tar a", run: "mkdir out; tar -C out -xf a.tar; ls out; rm -r out", want: "a"},
		{name: "node 22", needs: "bin/node", setUp: "PATH=$TOOLS/bin:$PATH", run: `node -e 'process.emitWarning("mine")' 2>&1 | sed 's/:[0-9]*//'`, want: "mine"},
		{name: "java", needs: "java", run: "java -XX:TieredStopAtLevel=1 --version", want: "Runtime", onlyFull: true},
		{
			name: "sibling", setUp: "mkdir ../lib; echo beside >../lib/file", sandbox: `read = ["$PWD/../lib"]`,
			run: "cat ../lib/file", want: "beside", onlyFull: true,
		},
		{
			name: "installed program", setUp: `program ~/go/bin/tool old; PATH=~/go/bin:$PATH`,
			run: `mkdir -p ~/go/bin; echo 'echo new' >~/go/bin/tool; chmod +x ~/go/bin/tool; tool; echo 'echo old' >~/go/bin/tool`, want: "new",
		},
		{
			name: "pip --user", needs: "python3", setUp: `site=$(python3 -m site --user-site); mkdir -p $site; echo 'print("mine")' >$site/mine.py`,
			run: "python3 -Bc 'import mine'", want: "mine",
		},
		{
			name: "gem --user-install", needs: "bin/ruby",
			setUp: `PATH=$TOOLS/bin:$PATH; dir=$(ruby -e 'puts Gem.user_dir'); mkdir -p $dir/specifications $dir/gems/mine-1/lib
				echo 'puts "mine"' >$dir/gems/mine-1/lib/mine.rb
				echo 'Gem::Specification.new { |s| s.name = "mine"; s.version = "1" }' >$dir/specifications/mine-1.gemspec`,
			run: "ruby -rmine -e ''", want: "mine",
		},
		{
			name: "mise", needs: "bin/mise",
			setUp: `PATH=~/.local/share/mise/shims:$TOOLS/bin:$PATH; export MISE_OFFLINE=1; mkdir -p ~/.config/mise
				program ~/.local/share/mise/installs/node/22.1.0/bin/node global
				program ~/.local/share/mise/installs/bun/1.1.0/bin/bun project
				printf '[tools]\nnode = { version = "22.1.0" }\n' >~/.config/mise/config.toml
				printf '[tools]\nbun = "1.1.0"\n[env]\nA = "b"\n' >mise.toml; mise trust -q; mise reshim`,
			sandbox: `env = ["MISE_OFFLINE"]`, run: "node; bun", want: "global\nproject",
		},
		{
			name: "settings of version managers",
			setUp: `mkdir -p ~/.asdf/installs ~/.nvm; echo 'nodejs 22.1.0' >~/.tool-versions; echo 'nvm() { echo nvm; }' >~/.nvm/nvm.sh
				echo 3.3.0 >../.ruby-version; export NVM_DIR=~/.nvm ASDF_GOLANG_VERSION=1.22`,
			run:  `cat ~/.tool-versions; . ~/.nvm/nvm.sh; nvm; echo $ASDF_GOLANG_VERSION ${RBENV_VERSION:-$(cat ../.ruby-version)}`,
			want: "nodejs 22.1.0\nnvm\n1.22 3.3.0",
		},
		{
			name: "uv's indexes", needs: "bin/uv", sandbox: `caches = ["uv"]`,
			setUp: `PATH=$TOOLS/bin:$PATH; mkdir -p ~/.config/uv
				printf '[[index]]\nname = "torch"\nurl = "https://torch.test/"\nexplicit = true\n' >~/.config/uv/uv.toml`,
			run: `uv lock --show-settings | grep -E 'torch|explicit|default:'`, want: "explicit: true",
		},
		{
			name: "npm's settings", needs: "npm", sandbox: `caches = ["npm"]`, setUp: `printf 'registry=https://npm.test/\nlegacy-peer-deps=true\n' >~/.npmrc`,
			run: "npm config get registry legacy-peer-deps", want: "legacy-peer-deps=true",
		},
		{
			name: "yarn with a token for publishing", needs: "yarn", sandbox: `caches = ["yarn"]`,
			setUp: `export NPM_TOKEN=decoy; echo '//npm.test/:_authToken=${NPM_TOKEN}' >.npmrc; echo 'registry "https://yarn.test/"' >~/.yarnrc`,
			run:   "yarn -s config get registry 2>/dev/null", // it warns that it finds no interface but the loopback
			want:  "yarn.test",
		},
	}
}

func gitProbes() []probe {
	return []probe{
		{
			name: "remotes",
			setUp: `git commit -q --allow-empty -m first; git clone -q --bare . ../hub.git; git remote add origin "$PWD/../hub.git"; git fetch -q origin
				git remote set-head origin main; git branch -qu origin/main
				git config --global url.git@git.test:.insteadOf hub:; git remote add fork hub:me/fork.git`,
			run:  "git remote -v; git symbolic-ref refs/remotes/origin/HEAD; git config branch.main.remote; git branch -r",
			want: "origin/HEAD -> origin/main",
		},
		{
			name: "submodules", needs: "git-lfs",
			setUp: `git lfs install --skip-repo >/dev/null; git config --global protocol.file.allow always
				(git init -q ../inner; cd ../inner; echo deep >file; git add -A; git commit -qm inner)
				(git init -q ../lib; cd ../lib; git lfs track '*.bin'; echo large >a.bin; git submodule add ../inner; git add -A; git commit -qm lib) >/dev/null 2>&1
				git submodule -q add "file://$(realpath ../lib)" lib; git submodule -q update --init --recursive`,
			run:  "git submodule status --recursive | cut -c-45; git grep --recurse-submodules deep; cat lib/a.bin; git status -s",
			want: "lib/inner/file:deep\nlarge",
		},
	}
}

func TestBareAndConfinedAgree(t *testing.T) {
	eachIsolation(t, func(t *testing.T, isolation string) {
		for _, p := range slices.Concat(toolProbes(), gitProbes()) {
			if p.onlyFull && isolation != "full" {
				continue
			}
			t.Run(p.name, func(t *testing.T) {
				t.Parallel()
				p.compare(t, isolation)
			})
		}
	})
}

func (p probe) compare(t *testing.T, isolation string) {
	tools := os.Getenv("TASKR_TEST_TOOLS")
	for program := range strings.FieldsSeq(p.needs) {
		if !strings.Contains(program, "/") {
			gittest.Need(t, program)
		} else if tools == "" {
			gittest.Lacks(t, "the directory of further tools in TASKR_TEST_TOOLS; see .ci/install.d")
		}
	}
	r := newRepo(t, isolation)
	r.Env = append(r.Env, "TOOLS="+tools)
	const separator = "\n--- confined\n"
	output := r.Sh(`
		program() { mkdir -p "${1%/*}"; printf '#!/bin/sh\necho %s\n' "$2" >"$1"; chmod +x "$1"; }
		{ `+p.setUp+`
		cat >taskr.toml <<END
[sandbox]
`+p.sandbox+`
END
		git add -A; git commit -qm probe; taskr trust; } >&2
		sh -ec "$1" 2>&1
		printf %s "$2"
		taskr run -- sh -ec "$1" 2>&1 || echo "status $?"`, p.run, separator)
	bare, confined, _ := strings.Cut(output+"\n", separator)
	if bare != confined || !strings.Contains(bare, p.want) {
		t.Errorf("want the same twice, with %q:\n%s", p.want, output)
	}
}
