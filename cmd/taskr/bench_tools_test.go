package main

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// project clones the repository that a variable names.
func project(b *testing.B, variable string) *gittest.Repo {
	if os.Getenv(variable) == "" {
		b.Skip("needs a repository in", variable)
	}
	r := newRepo(b, "full")
	r.Sh(`rm -r .git; git clone -q "$1" .`, os.Getenv(variable))
	return r
}

// devLoop compares a gate with the bare command, and with the other runners that are installed.
func devLoop(b *testing.B, r *gittest.Repo, test, edited string) {
	r.Write("taskr.toml", "[sandbox]\ncaches = ['go']\n[gates.test]\nrun = '"+test+"'\n")
	r.Write("lefthook.yml", "test:\n  commands:\n    test:\n      run: "+test+"\n")
	r.Write("Taskfile.yml", "version: 3\ntasks:\n  test:\n    sources: ['**/*.go']\n    cmds: ['"+test+"']\n")
	r.Sh("echo .task >>.git/info/exclude; git add -A; git commit -qm runners; taskr trust; sleep 1; git status; " + test)
	sides := func(before string, second contender) []contender {
		all := []contender{{name: "taskr", before: before, args: taskr("gate test")}, second}
		all = also(all, contender{name: "lefthook", before: before, args: strings.Fields("lefthook run test --force --no-auto-install")})
		return also(all, contender{name: "task", before: before, args: strings.Fields("task test")})
	}
	b.Run("edit", func(b *testing.B) {
		edit := `echo "var _, _ = $1, $$" >>` + edited
		race(b, r, sides(edit, contender{name: "bare", before: edit, args: strings.Fields(test)})...)
	})
	b.Run("unchanged", func(b *testing.B) {
		race(b, r, sides("", contender{name: "git-status", args: strings.Fields("git status")})...)
	})
}

func BenchmarkGoProject(b *testing.B) {
	r := project(b, "TASKR_BENCH_GO")
	withGo(r)
	devLoop(b, r, "go test ./...", r.Sh("ls *.go | grep -v _ | head -1"))
	b.Run("first test", func(b *testing.B) {
		race(b, r, contender{name: "taskr", before: "taskr start t$1 --no-agent", script: "exec taskr exec t$1 -- go test ./..."},
			contender{name: "worktree", before: "git worktree add -q ../w$1", script: "cd ../w$1; exec go test ./..."})
		reportDisk(b, r)
	})
}

func BenchmarkLargeGoProject(b *testing.B) {
	r := largeRepo(b)
	withGo(r)
	r.Write("small/go.mod", "module small\n\ngo 1.22\n")
	r.Write("small/small.go", "package small\n")
	r.Write("small/small_test.go", strings.Replace(strings.Replace(thousandConnections, "package m", "package small", 1), "1000", "8000", 1))
	devLoop(b, r, "go test -C small -count=1", "small/small.go")
}

func BenchmarkPnpmInstall(b *testing.B) {
	r := project(b, "TASKR_BENCH_PNPM")
	const install = "pnpm install --offline --frozen-lockfile --ignore-scripts"
	home, _ := os.UserHomeDir()
	r.Write("taskr.toml", "[sandbox]\ncaches = ['pnpm']\n")
	r.Sh(`echo "store-dir=$1/.local/share/pnpm/store" >~/.npmrc; taskr trust`, home)
	race(b, r, contender{name: "taskr", before: "taskr start t$1 --no-agent; sync", script: "exec taskr exec t$1 -- " + install},
		contender{name: "worktree", before: "git worktree add -q ../w$1; sync", script: "cd ../w$1; exec " + install})
	reportDisk(b, r)
}

// reportDisk counts what the second task and the second worktree add to the first.
func reportDisk(b *testing.B, r *gittest.Repo) {
	sizes := strings.Fields(r.Sh(`du -sk "$(taskr path t1)/.." ../w1 "$(taskr path t2)/.." ../w2 | cut -f1`))
	for i, name := range []string{"task-MiB", "worktree-MiB"} {
		kib, _ := strconv.ParseFloat(sizes[2+i], 64)
		b.ReportMetric(kib/1024, name)
	}
}
