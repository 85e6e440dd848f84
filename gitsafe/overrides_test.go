package gitsafe_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// Each setting runs the project's script in an ordinary checkout, and not in a linked one.
func TestDisableCommands(t *testing.T) {
	probes := []struct{ key, value, command string }{
		{"hook.lint.command", "./run", "git hook run pre-commit --ignore-missing; git hook run --allow-unknown-hook-name custom --ignore-missing"},
		{"filter.Mine.clean", "./run", "git add a"},
		{"filter.Mine.smudge", "./run", "git checkout a"},
		{"filter.Mine.process", "./run", "git add a"},
		{"filter.lfs.clean", "./run", "echo 'a filter=lfs' >>.gitattributes; git add a"},
		{"diff.Mine.command", "by-name", "git diff"},
		{"diff.Mine.textconv", "by-name", "git diff"},
		{"merge.Mine.driver", "by-name", "git checkout a; git merge other"},
		{"diff.external", "sh run", "git diff"},
		{"core.pager", "./run", "script -qc 'git log' /dev/null"},
		{"pager.log", "./run", "script -qc 'git log' /dev/null"},
		{"interactive.diffFilter", "./run", "echo q | TERM=xterm script -qc 'git add -p' /dev/null"},
		{"gpg.ssh.program", "./run", "git -c gpg.format=ssh -c user.signingKey=key commit -aS -m signed"},
		{"gpg.ssh.defaultKeyCommand", "./run", "git -c gpg.format=ssh commit -aS -m signed"},
		{"mergetool.mine.cmd", "./run", "echo other >a; git commit -qam other; git merge other; git mergetool -y -t mine"},
		{"core.editor", "./run", "git commit -a"},
		{"sequence.editor", "./run", "git checkout a; git rebase -i HEAD~"},
		{"gpg.program", "./run", "git commit -aS -m signed"},
		{"core.sshCommand", "./run", "git ls-remote nowhere:repo"},
		{"core.askPass", "./run", "echo url=https://example.invalid | git credential fill"},
		{"credential.helper", "!./run", "echo url=https://example.invalid | git credential fill"},
		{"trailer.by.cmd", "./run", "git commit -am text --trailer by=me"},
		{"difftool.mine.cmd", "./run", "git difftool -yt mine"},
		{"tar.mine.command", "./run", "git archive --format=mine HEAD"},
	}
	gittest.Need(t, "script")
	gittest.EachGit(t, func(t *testing.T) {
		r, linked, repo := checkoutsWithScript(t)
		hasConfiguredHooks := strings.Contains(r.Sh("git hook -h 2>&1 || true"), "git hook list")
		ran := func(in *gittest.Repo, command string) bool {
			in.Sh(`GIT_CONFIG_GLOBAL=/dev/null git reset -q --hard start; echo edit >>a; rm -f "$HOME/ran"`)
			_ = in.Command("set +e; " + command).Run() // the script is no real driver, so git may fail
			return in.Sh(`ls "$HOME/ran" 2>/dev/null || true`) != ""
		}
		for _, probe := range probes {
			if strings.HasPrefix(probe.key, "hook.") && !hasConfiguredHooks {
				continue
			}
			r.Write("../more", "")
			r.Sh(`git config -f ../more "$1" "$2"`, probe.key, probe.value)
			if strings.HasPrefix(probe.key, "hook.") {
				r.Sh("for event in pre-commit custom; do git config -f ../more --add hook.lint.event $event; done")
			}
			r.Must(repo.DisableCommands())
			if !ran(r, probe.command) {
				t.Errorf("%s: the probe does not work", probe.key)
			}
			if ran(linked, probe.command) {
				t.Errorf("%s ran in the linked worktree", probe.key)
			}
		}
	})
}

// Without its drivers git still adds, compares and merges the files.
func TestGitWorksWithoutDrivers(t *testing.T) {
	gittest.EachGit(t, func(t *testing.T) {
		r, linked, repo := checkoutsWithScript(t)
		// This include's condition holds only in the linked worktree.
		r.Sh("git config --global includeIf.onbranch:task.path drivers; git config --global core.pager delta")
		r.Write("../drivers", `
			[filter "Mine"]
			clean = false
			required = true
			[diff "Mine"]
			command = false
			textconv = false
			[merge "Mine"]
			driver = exit 1`)
		r.Must(repo.DisableCommands())
		linked.Sh("git merge -q --no-edit other; echo edit >>a; git add a")
		linked.Want("ours\n1\n2\n3\ntheirs\nedit", "git show :a")
		linked.Want("+edit", "git diff --cached | tail -n 1")
		linked.Want("+edit", "git diff --cached --no-ext-diff | tail -n 1")
		linked.Want("delta", "git config core.pager")
	})
}

// checkoutsWithScript makes a repository and a linked worktree. Their file a has the
// drivers Mine, and their script ./run leaves ~/ran. The user's configuration includes ~/more.
func checkoutsWithScript(t *testing.T) (r, linked *gittest.Repo, repo *gitsafe.Repo) {
	r = gittest.New(t)
	r.Write("run", "#!/bin/sh\ntouch \"$HOME/ran\"\nexit 1\n")
	r.Write(".gitattributes", "a filter=Mine diff=Mine merge=Mine\n")
	r.Write("../bin/by-name", "#!/bin/sh\nexec ./run\n")
	r.Write("../bin/ssh", "#!/bin/sh\nexit 1\n")
	r.Write("../bin/gpg", "#!/bin/sh\nexit 1\n")
	r.Env = append(r.Env, "PATH="+filepath.Join(r.Dir, "../bin")+":"+os.Getenv("PATH"), "EDITOR=false", "PAGER=cat", "GIT_TERMINAL_PROMPT=0")
	r.Sh(`
		chmod +x run ../bin/*
		git config --global include.path more
		seq 3 >a; git add -A; git commit -qm first
		git switch -qc other; echo theirs >>a; git commit -qam theirs
		git switch -q main; sed -i 1iours a; git commit -qam ours
		git tag start; git branch task`)
	repo, err := gitsafe.Discover(r.Dir, r.Env)
	r.Must(err)
	linked = r.At("../linked")
	view := repo.Linked("task", linked.Dir)
	r.Must(view.Link("refs/heads/task"))
	linked.Write(".git", "gitdir: "+view.GitDir+"\n")
	linked.Sh("git reset -q --hard")
	return r, linked, repo
}
