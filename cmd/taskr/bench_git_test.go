package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

const trivialGate = "[gates.test]\nrun = 'true'\n"

// addWorktreeOnce builds the program in testdata/bench against each build's
// source. It puts the tree of HEAD in ../tree, and in $TREE for the scripts.
func (all builds) addWorktreeOnce() {
	for _, each := range all {
		text, err := os.ReadFile("testdata/bench/worktree_test.go")
		each.Must(err)
		const dir = "cmd/taskr/testdata/bench"
		if each.source != moduleRoot {
			each.At(each.source).Write(filepath.Join(dir, "worktree_test.go"), string(text))
		}
		each.Must(goStatic(each.source, "test", "-c", "-o", filepath.Join(each.bin, "worktree-once"), "./"+dir))
		each.Env = append(each.Env, "TREE="+each.Sh("git rev-parse HEAD^{tree} | tee ../tree"))
	}
}

// moveAside clears the way for a new checkout. It removes nothing, because ext4 is slow to reuse inodes that were just freed.
const moveAside = `
	for d in ours meta theirs; do [ ! -e ../$d ] || mv ../$d $(mktemp -d -p ..); done
	git worktree prune
	sync
`

func BenchmarkLargeRepository(b *testing.B) {
	all := newLargeRepos(b)
	all.addWorktreeOnce()

	b.Run("start", func(b *testing.B) {
		compare(b, all,
			side{name: "taskr", before: moveAside, script: "exec taskr start t$1 --no-agent"},
			side{name: "git", before: moveAside, script: "exec git worktree add -q -b b$1 ../theirs"})
	})

	b.Run("checkout", func(b *testing.B) {
		const emptyWorktree = moveAside + "git worktree add -q --detach --no-checkout ../theirs"
		compare(b, all,
			side{name: "taskr", before: moveAside, script: "exec worktree-once checkout $TREE"},
			side{name: "git", before: emptyWorktree, script: "exec git -C ../theirs reset -q --hard"},
			side{name: "workers", before: emptyWorktree, script: "exec git -C ../theirs -c checkout.workers=2 reset -q --hard"})
	})

	b.Run("snapshot", func(b *testing.B) {
		all.sh(moveAside + `
			git ls-files -s | grep ^100644 | cut -f2 | grep -v '"' >../files
			shuf -n 10 --random-source=../files ../files >../changed
			worktree-once checkout $TREE`)
		all[0].Sh("git worktree add -q --detach ../theirs; sleep 1; git -C ../theirs status")
		change := func(dir string) string { return `while read -r f; do echo $1 >>"../` + dir + `/$f"; done <../changed` }
		compare(b, all,
			side{name: "taskr", before: change("ours"), script: "read -r tree heap <../tree; exec worktree-once snapshot $tree >../tree"},
			side{name: "git", before: change("theirs"), script: "cd ../theirs; git add -A && git write-tree"})
		all[0].Want(all[0].Sh("git -C ../theirs write-tree"), "cut -d' ' -f1 ../tree")
	})

	b.Run("cached gate", func(b *testing.B) {
		all.write("taskr.toml", trivialGate)
		all.sh("git add -f taskr.toml; git commit -qm gate; sleep 1; git status")
		compare(b, all, side{name: "taskr", command: "taskr gate"}, side{name: "git", command: "git status"})
	})
}

func BenchmarkHugeFile(b *testing.B) {
	all := newBuilds(b, "full")
	all.sh(`
		head -c 500000000 /dev/urandom >huge
		git -c core.compression=1 -c core.bigFileThreshold=1m add huge
		git commit -qm huge`)
	all.addWorktreeOnce()
	compare(b, all, side{name: "taskr", before: "rm -rf ../objects; sync", script: `
		worktree-once checkout $TREE >>../heaps
		echo more >>../ours/huge
		worktree-once snapshot $TREE >>../heaps`})
	for _, each := range all {
		b.ReportMetric(each.number("cut -d' ' -f2 ../heaps | sort -n | tail -1")/1e6, each.prefix+"heap-MB")
	}
}

// Both sides are taskr: with ten times as much, and with as much.
func BenchmarkTenTimes(b *testing.B) {
	b.Setenv("TASKR_BENCH_MEMORY", "1")
	cases := []struct {
		name    string
		size    int
		fill    string // a script that gets the size as $1
		command string
	}{{
		name: "files",
		size: 7000,
		fill: `
			for d in $(seq $(($1 / 100))); do mkdir $d; seq -f "$d %g" 100 | split -l 1 - $d/; done
			git add -A; git commit -qm files; git gc -q`,
		command: "taskr start t$1 -- touch x",
	}, {
		name:    "refs",
		size:    10000,
		fill:    `seq -f 'create refs/tags/v%g HEAD' $1 | git update-ref --stdin; git pack-refs --all`,
		command: "taskr start t$1 -- touch x",
	}, {
		name:    "tasks",
		size:    50,
		fill:    `for i in $(seq $1); do taskr start t$i --no-agent; done`,
		command: "taskr list",
	}}
	for _, c := range cases {
		b.Run(c.name, func(b *testing.B) {
			all := newBuilds(b, "full")
			var sides []side
			for _, size := range []int{10 * c.size, c.size} {
				name := strconv.Itoa(size)
				all.write("../"+name+"/taskr.toml", trivialGate)
				all.sh("cd ../$1; git init -q; git add -A; git commit -qm first\n"+c.fill, name)
				sides = append(sides, side{name: name, before: "sync", script: fmt.Sprintf("cd ../%s; exec %s", name, c.command)})
			}
			compare(b, all, sides...)
		})
	}
}

// BenchmarkListOldBases lists 20 tasks that began all over a history of 20,000 commits.
func BenchmarkListOldBases(b *testing.B) {
	all := newBuilds(b, "full")
	all.sh(`
		seq 20000 | awk '{
			print "commit refs/heads/main\ncommitter A <a@example.com> " 1600000000 + $1 " +0000\ndata 0"
			print "M 644 inline f" $1 % 100 "\ndata " length($1) "\n" $1
		}' | git fast-import --quiet
		git reset -q --hard
		for i in $(seq 20); do taskr start t$i --base "main~$((i * 990))" -- touch "new$i"; done
		taskr list`)
	compare(b, all, side{name: "taskr", command: "taskr list"}, side{name: "git", command: "git status"})
}

func BenchmarkBatch(b *testing.B) {
	const writeBatch = `
		for i in $(seq 50); do
			printf '[[task]]\nname = "%s"\nrun = "echo changed >d9/%s"\n' $1-$i $1-$i
		done >../batch.toml
		sync`
	// Two `git worktree add` at once can fail on each other's locks, so it is repeated.
	const shellLoop = `seq -f $1-%g 50 | xargs -P 2 -I N sh -ec '
		until git worktree add -q -B wN ../wN; do :; done
		cd ../wN
		sh -c "echo changed >d9/N"
		git add -A; git commit -qm N
		sh -c "grep -rq changed d*"'`

	all := newBuilds(b, "full")
	all.write("taskr.toml", "[gates.test]\nrun = 'grep -rq changed d*'\n")
	all.sh(`
		for d in $(seq 20); do mkdir d$d; seq -f "$d %g" 5000 | split -l 100 - d$d/; done
		git add -A; git commit -qm first; git gc -q`)
	compare(b, all,
		side{name: "taskr", before: writeBatch, command: "taskr batch ../batch.toml -j 2"},
		side{name: "loop", before: "sync", script: shellLoop})
}

// The tasks are all good, and the gate takes a second.
func BenchmarkMergeTogether(b *testing.B) {
	const startTasks = `for i in $(seq 16); do taskr start t$i --no-gates -- sh -c 'echo $TASKR_TASK >$(mktemp -p .)'; done`
	const names = "t1 t2 t3 t4 t5 t6 t7 t8 t9 t10 t11 t12 t13 t14 t15 t16"
	all := newBuilds(b, "full")
	all.write("taskr.toml", "[gates.test]\nrun = 'sleep 1'\n")
	all.sh("git add -A; git commit -qm first")
	compare(b, all[:1],
		side{name: "together", before: "taskr gc; " + startTasks, command: "taskr merge --together " + names},
		side{name: "alone", before: "taskr gc; " + startTasks, command: "taskr merge " + names})
}
