package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
	"github.com/taskr-dev/taskr/worktree"
)

// opener returns a function that opens ../ours from nothing, as each command does, and HEAD's tree.
func opener(r *gittest.Repo) (open func() *worktree.Dir, tree gitsafe.Hash) {
	r.Must(tree.UnmarshalText([]byte(r.Sh("git rev-parse HEAD^{tree}"))))
	return func() *worktree.Dir {
		repo, err := gitsafe.Discover(r.Dir, r.Env)
		r.Must(err)
		store, err := repo.OpenStore(r.At("../objects").Dir)
		r.Must(err)
		r.Cleanup(store.Close)
		return worktree.Open(worktree.Config{Repo: repo, Store: store, Path: r.At("../ours").Dir, Meta: r.At("../meta").Dir})
	}, tree
}

// Old trees are moved aside instead of removed: ext4 is slow to reuse inodes that were just freed.
const aside = `for d in ours meta theirs; do [ ! -e ../$d ] || mv ../$d $(mktemp -d -p ..); done; git worktree prune; sync; `

func BenchmarkLargeRepository(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	r := largeRepo(b)
	open, tree := opener(r)
	b.Run("start", func(b *testing.B) {
		race(b, r, contender{name: "taskr", before: aside, script: "exec taskr start t$1 --no-agent"},
			contender{name: "git", before: aside, script: "exec git worktree add -q -b b$1 ../theirs"})
	})
	b.Run("checkout", func(b *testing.B) {
		const empty = aside + "git worktree add -q --detach --no-checkout ../theirs"
		race(b, r, contender{name: "taskr", before: aside, run: func() { r.Must(open().Sync(tree)) }},
			contender{name: "git", before: empty, args: strings.Fields("git -C ../theirs reset -q --hard")},
			contender{name: "workers", before: empty, args: strings.Fields("git -C ../theirs -c checkout.workers=2 reset -q --hard")})
	})
	b.Run("snapshot", func(b *testing.B) {
		r.Sh(aside + `git worktree add -q --detach ../theirs; git ls-files -s | grep ^100644 | cut -f2 | grep -v '"' | shuf -n 10 --random-source=.git/index >../changed`)
		r.Must(open().Sync(tree))
		r.Sh("sleep 1; git -C ../theirs status")
		const change = `while read -r f; do echo $1 >>"../%s/$f"; done <../changed`
		race(b, r, contender{name: "taskr", before: fmt.Sprintf(change, "ours"), run: func() {
			var err error
			tree, err = open().Snapshot(tree)
			r.Must(err)
		}}, contender{name: "git", before: fmt.Sprintf(change, "theirs"), script: "cd ../theirs; git add -A && git write-tree"})
		r.Want(tree.String(), "git -C ../theirs write-tree")
	})
	b.Run("cached gate", func(b *testing.B) {
		r.Write("taskr.toml", "[gates.test]\nrun = 'true'\n")
		r.Sh("git add -f taskr.toml; git commit -qm gate; sleep 1; git status")
		race(b, r, contender{name: "taskr", args: taskr("gate")}, contender{name: "git", args: strings.Fields("git status")})
	})
}

func BenchmarkHugeFile(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	r := newRepo(b, "full")
	r.Sh("head -c 500000000 /dev/urandom >huge; git -c core.compression=1 -c core.bigFileThreshold=1m add huge; git commit -qm huge")
	open, tree := opener(r)
	for b.Loop() {
		r.Must(open().Sync(tree))
		r.Sh("echo more >>../ours/huge")
		_, err := open().Snapshot(tree)
		r.Must(err)
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	b.ReportMetric(float64(stats.HeapSys)/1e6, "heap-MB")
}

// Both sides are taskr: with ten times as much, and with as much.
func BenchmarkTenTimes(b *testing.B) {
	b.Setenv("TASKR_BENCH_MEMORY", "1")
	for _, c := range []struct {
		name, fill, command string
		n                   int
	}{
		{"files", `for d in $(seq $(($1 / 100))); do mkdir $d; seq -f "$d %g" 100 | split -l 1 - $d/; done; git add -A; git commit -qm f; git gc -q`, "start t$1 -- touch x", 7000},
		{"refs", `seq -f 'create refs/tags/v%g HEAD' $1 | git update-ref --stdin; git pack-refs --all`, "start t$1 -- touch x", 10000},
		{"tasks", `for i in $(seq $1); do taskr start t$i --no-agent; done`, "list", 50},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := newRepo(b, "full")
			var all []contender
			for _, n := range []string{fmt.Sprint(10 * c.n), fmt.Sprint(c.n)} {
				r.Sh(`git init -q ../$1; cd ../$1; printf '[gates.test]\nrun = "true"\n' >taskr.toml; git add -A; git commit -qm first; `+c.fill, n)
				all = append(all, contender{name: n, before: "sync", script: "cd ../" + n + "; exec taskr " + c.command})
			}
			race(b, r, all...)
		})
	}
}

func BenchmarkBatch(b *testing.B) {
	r := newRepo(b, "full")
	r.Write("taskr.toml", "[gates.test]\nrun = 'grep -rq changed d*'\n")
	r.Sh(`for d in $(seq 20); do mkdir d$d; seq -f "$d %g" 5000 | split -l 100 - d$d/; done; git add -A; git commit -qm first; git gc -q`)
	race(b, r, contender{
		name: "taskr", before: `for i in $(seq 50); do printf '[[task]]\nname = "%s"\nrun = "echo changed >d9/%s"\n' $1-$i $1-$i; done >../batch.toml; sync`,
		args: taskr("batch ../batch.toml -j 2"),
	}, contender{name: "loop", before: "sync", script: `seq -f $1-%g 50 | xargs -P 2 -I N sh -ec 'until git worktree add -q -B wN ../wN; do :; done; cd ../wN
		sh -c "echo changed >d9/N"; git add -A; git commit -qm N; sh -c "grep -rq changed d*"'`})
}
