package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// work changes many files, so that each step has a middle to be killed in.
const work = `sleep 1000 & for f in d/1*; do echo changed >>$f; done; git commit -qam agent; rm d/2*; echo late >late`

const (
	seedRepo = `mkdir d; for i in $(seq 150); do echo $i >d/$i; done; touch notes; printf '[gates.test]\nrun = "test -e late"\n' >taskr.toml
		git add -A; git commit -qm first; echo mine >notes; `
	worked = seedRepo + `taskr start t -- sh -c "$1"; `
	// After any mishap the task can still be landed whole, and git is in order.
	landed = `taskr merge t; cat late notes; grep -l changed d/* | wc -l; ls d | wc -l; git status --porcelain
		git fsck --strict --no-dangling --no-progress; find .git -name '*.lock'; taskr rm t >/dev/null; git branch; git worktree list | wc -l`
	landedWhole = "late\nmine\n62\n139\n M notes\n* main\n1"
)

// A step is a command, with what comes before it and what a user does after it was cut short.
type step struct {
	before string
	args   []string
	after  string
}

func steps() map[string]step {
	return map[string]step{
		"start": {seedRepo, []string{"start", "t", "--", "sh", "-c", work}, `if taskr show t --json >../shown; then
			grep -E '"state": "(interrupted|passed)"' ../shown; taskr resume t -- sh -c "test -e late || { $1; }"; else taskr start t -- sh -c "$1"; fi`},
		"snapshot": {seedRepo + `taskr start t --no-agent; cd "$(taskr path t)"; sh -c "${1#*&}"`, []string{"diff", "t"}, ``},
		"sync":     {worked + `for f in d/9*; do echo x >>$f; done; git commit -qm moved d`, []string{"sync", "t"}, ``},
		"merge": {worked, []string{"merge", "t"}, `taskr list; test "$(git status --porcelain)" = " M notes"
			if git cat-file -e main:late; then taskr list | grep merged; fi`},
		"rm": {worked, []string{"rm", "t"}, `taskr show t || taskr restore t`},
	}
}

func (s step) command(r *gittest.Repo) *exec.Cmd {
	cmd := exec.Command(binary(), s.args...)
	cmd.Dir, cmd.Env = r.Dir, r.Env
	return cmd
}

func (s step) recovers(r *gittest.Repo) {
	r.Helper()
	noProcessLeft(r)
	r.Sh(s.after, work)
	if got := r.Sh(landed); !strings.HasSuffix(got, landedWhole) {
		r.Fatalf("got:\n%s", got)
	}
}

// noProcessLeft waits for the processes whose environment or mounts name the test's directory to end.
func noProcessLeft(r *gittest.Repo) {
	var left []string
	for start := time.Now(); time.Since(start) < 10*time.Second; time.Sleep(10 * time.Millisecond) {
		environments, _ := filepath.Glob("/proc/[0-9]*/environ")
		mounts, _ := filepath.Glob("/proc/[0-9]*/mountinfo")
		left = nil
		for _, file := range append(environments, mounts...) {
			if text, _ := os.ReadFile(file); strings.Contains(string(text), r.At("../state/repos").Dir) {
				left = append(left, file)
			}
		}
		if len(left) == 0 {
			return
		}
	}
	r.Fatal("still there:", left)
}

// TASKR_TEST_KILLS sets the number of kills for each step and isolation.
func TestKilledAtAnyPoint(t *testing.T) {
	kills, _ := strconv.Atoi(os.Getenv("TASKR_TEST_KILLS"))
	kills = cmp.Or(kills, 3)
	eachIsolation(t, func(t *testing.T, isolation string) {
		for name, s := range steps() {
			r := newRepo(t, isolation)
			r.Sh(s.before, work)
			start := time.Now()
			r.Must(s.command(r).Run())
			whole := time.Since(start)
			for seed := range kills {
				t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
					r := newRepo(t, isolation)
					r.Sh(s.before, work)
					cmd := s.command(r)
					r.Must(cmd.Start())
					share := (float64(seed) + rand.New(rand.NewPCG(uint64(seed), 0)).Float64()) / float64(kills)
					time.Sleep(time.Duration(share * float64(whole)))
					_ = cmd.Process.Kill()
					_ = cmd.Wait()
					s.recovers(r)
				})
			}
		}
	})
}

func TestFullDisk(t *testing.T) {
	if !offline(t) {
		return
	}
	rooms := []int{0, 3, 20, 70, 200}
	if os.Getenv("TASKR_TEST_KILLS") != "" {
		rooms = append(rooms, 1, 2, 4, 5, 6, 7, 8, 10, 40, 66, 155, 160, 165, 170, 250, 400)
	}
	for name, s := range steps() {
		for _, pages := range rooms {
			t.Run(fmt.Sprint(name, pages), func(t *testing.T) {
				disk := tempDir(t)
				if err := unix.Mount("tmpfs", disk, "tmpfs", 0, "size=16m"); err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _ = unix.Unmount(disk, unix.MNT_DETACH) })
				t.Setenv("TMPDIR", disk)
				r := newRepo(t, "full")
				r.Sh(s.before, work)
				r.Sh(`cat /dev/zero >../filler 2>/dev/null || truncate -s -$(($1 * 4096)) ../filler`, strconv.Itoa(pages))
				if name == "start" {
					// With the disk full the agent's own writes fail, which is not taskr's to mend.
					s.args = []string{"start", "t", "--", "touch", "empty"}
					s.after = `taskr show t || taskr start t --no-agent; taskr resume t -- sh -c "$1"`
				}
				output, _ := s.command(r).CombinedOutput()
				if t.Logf("%s", output); strings.Contains(string(output), "panic") {
					t.Fail()
				}
				r.Sh("rm ../filler")
				s.recovers(r)
			})
		}
	}
}

func TestFiftyAtOnce(t *testing.T) {
	r := newRepo(t, "full")
	r.Write("taskr.toml", "[gates.test]\nrun = 'ls f*'\n")
	r.Commit()
	r.Sh(`for i in $(seq 50); do taskr start t$i -- sh -c "echo $i >f$i" & pids="$pids $!"; done; for pid in $pids; do wait $pid; done
		taskr merge $(seq -f t%g 50)`)
	r.Want("50\n50", `git fsck --strict --no-dangling --no-progress; git status --porcelain; sort -u f* | wc -l; taskr list | grep -c merged`)
	noProcessLeft(r)
}
