package main

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// newProjects clones the repository that a variable names.
func newProjects(b *testing.B, variable string) builds {
	origin := os.Getenv(variable)
	if origin == "" {
		b.Skip("needs a repository in", variable)
	}
	return newClones(b, origin)
}

// devLoop compares a gate with the bare command, and with the other runners that are installed.
func devLoop(b *testing.B, all builds, test, editedFile string) {
	all.shareGoCaches()
	all.write("taskr.toml", fmt.Sprintf("[sandbox]\ncaches = ['go']\n[gates.test]\nrun = '%s'\n", test))
	all.write("lefthook.yml", fmt.Sprintf("test:\n  commands:\n    test:\n      run: %s\n", test))
	all.write("Taskfile.yml", fmt.Sprintf("version: 3\ntasks:\n  test:\n    sources: ['**/*.go']\n    cmds: ['%s']\n", test))
	all.sh("echo .task >>.git/info/exclude; git add -A; git commit -qm runners; taskr trust; sleep 1; git status; " + test)

	sides := func(before string, baseline side) []side {
		sides := []side{{name: "taskr", command: "taskr gate test"}, baseline}
		if _, err := exec.LookPath("lefthook"); err == nil {
			sides = append(sides, side{name: "lefthook", command: "lefthook run test --force --no-auto-install"})
		}
		if _, err := exec.LookPath("task"); err == nil {
			sides = append(sides, side{name: "task", command: "task test"})
		}
		for i := range sides {
			sides[i].before = before
		}
		return sides
	}
	b.Run("edit", func(b *testing.B) {
		// With the shell's process id, no side finds another's edit in the Go cache.
		edit := `echo "var _, _ = $1, $$" >>` + editedFile
		compare(b, all, sides(edit, side{name: "bare", command: test})...)
	})
	b.Run("unchanged", func(b *testing.B) {
		compare(b, all, sides("", side{name: "git-status", command: "git status"})...)
	})
}

func BenchmarkGoProject(b *testing.B) {
	all := newProjects(b, "TASKR_BENCH_GO")
	devLoop(b, all, "go test ./...", all[0].Sh("ls *.go | grep -v _ | head -1"))
	b.Run("first test", func(b *testing.B) {
		compare(b, all,
			side{name: "taskr", before: "taskr start t$1 --no-agent", script: "exec taskr exec t$1 -- go test ./..."},
			side{name: "worktree", before: "git worktree add -q ../w$1", script: "cd ../w$1; exec go test ./..."})
		reportDisk(b, all[0])
	})
}

func BenchmarkLargeGoProject(b *testing.B) {
	all := newLargeRepos(b)
	all.write("small/go.mod", "module small\n\ngo 1.22\n")
	all.write("small/small.go", "package small\n")
	all.write("small/small_test.go", connectingTest("small", 8000))
	devLoop(b, all, "go test -C small -count=1", "small/small.go")
}

func BenchmarkPnpmInstall(b *testing.B) {
	const install = "pnpm install --offline --frozen-lockfile --ignore-scripts"
	all := newProjects(b, "TASKR_BENCH_PNPM")
	all.write("taskr.toml", "[sandbox]\ncaches = ['pnpm']\n")
	all.sh(`echo "store-dir=$1/.local/share/pnpm/store" >~/.npmrc; taskr trust`, os.Getenv("HOME"))
	compare(b, all,
		side{name: "taskr", before: "taskr start t$1 --no-agent; sync", script: "exec taskr exec t$1 -- " + install},
		side{name: "worktree", before: "git worktree add -q ../w$1; sync", script: "cd ../w$1; exec " + install})
	reportDisk(b, all[0])
}

// reportDisk reports what the second task and the second worktree add to the
// first. du counts a file with several hard links only where it first meets it.
func reportDisk(b *testing.B, in build) {
	const kibOfLine = `du -sk "$(taskr path t1)/.." ../w1 "$(taskr path t2)/.." ../w2 | sed -n $1p | cut -f1`
	b.ReportMetric(in.number(kibOfLine, "3")/1024, "task-MiB")
	b.ReportMetric(in.number(kibOfLine, "4")/1024, "worktree-MiB")
}
