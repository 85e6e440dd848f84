package main

import (
	"cmp"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// killsVariable is the number of points to sample for each step and isolation, or "all".
const killsVariable = "TASKR_TEST_KILLS"

func TestKilledAtCriticalPoints(t *testing.T) {
	eachIsolation(t, func(t *testing.T, isolation string) {
		killAtCriticalPoints(t, isolation, filepath.Dir(binary()), steps())
	})
}

// What an earlier release left half done, this one completes.
func TestEarlierReleasesKilledAtCriticalPoints(t *testing.T) {
	for _, release := range releases(t) {
		t.Run(release.name, func(t *testing.T) {
			dir := buildRevision(t, release.commit)
			isLater := func(s step) bool { return s.lackedBy == release.name }
			killAtCriticalPoints(t, "full", dir, slices.DeleteFunc(steps(), isLater))
		})
	}
}

// killAtCriticalPoints prepares and runs each step with the taskr in dir. This tree's taskr recovers.
func killAtCriticalPoints(t *testing.T, isolation, dir string, steps []step) {
	for _, s := range steps {
		for _, at := range s.critical {
			t.Run(s.name+"/"+subtestName(at), func(t *testing.T) {
				t.Parallel()
				r := newRepo(t, isolation)
				victim := withFirstOnPath(r, dir)
				s.prepare(victim)
				if !killAt(victim, at, filepath.Join(dir, "taskr"), s.args...) {
					t.Fatalf("taskr never came to %s; if the write order has changed, change steps", at)
				}
				s.checkRecovery(r)
			})
		}
	}
}

func TestKilledAtAnyPoint(t *testing.T) {
	eachIsolation(t, func(t *testing.T, isolation string) {
		for _, s := range steps() {
			t.Run(s.name, func(t *testing.T) {
				rehearsal := newRepo(t, isolation)
				s.prepare(rehearsal)
				points := choosePoints(t, pointsOf(rehearsal, binary(), s.args...), isolation)
				killAtEach(t, isolation, s, points)
			})
		}
	})
}

func choosePoints(t *testing.T, points []point, isolation string) []point {
	wanted := cmp.Or(os.Getenv(killsVariable), "3")
	if wanted == "all" {
		return points
	}
	n, err := strconv.Atoi(wanted)
	if err != nil || n < 1 {
		t.Fatalf("%s is %q; want a positive number, or all", killsVariable, wanted)
	}
	seed := uint64(crc32.ChecksumIEEE([]byte(isolation))) // each isolation gets another sample
	return samplePoints(points, n, seed)
}

// killAtEach kills a step at each point, in a repository of its own. Hashes
// differ from run to run, and with them the number of object directories, so
// a few points may not come again.
func killAtEach(t *testing.T, isolation string, s step, points []point) {
	var missed atomic.Int64
	t.Cleanup(func() {
		if int(missed.Load()) > 1+len(points)/10 {
			t.Errorf("%d of %d points did not come again; stableName may keep a part of a path that varies", missed.Load(), len(points))
		}
	})
	for _, at := range points {
		t.Run(subtestName(at), func(t *testing.T) {
			t.Parallel()
			r := newRepo(t, isolation)
			s.prepare(r)
			if !killAt(r, at, binary(), s.args...) {
				t.Log("this run did not come to", at)
				missed.Add(1)
			}
			s.checkRecovery(r)
		})
	}
}

// subtestName can be given to -run as it is.
func subtestName(at point) string {
	return strings.NewReplacer("/", ":", "*", "N", " #", "-").Replace(at.String())
}

func TestFullDisk(t *testing.T) {
	if !offline(t) { // for the right to mount
		return
	}
	freePages := []int{0, 3, 20, 70, 200}
	if os.Getenv(killsVariable) != "" {
		freePages = append(freePages, 1, 2, 4, 5, 6, 7, 8, 10, 40, 66, 155, 160, 165, 170, 250, 400)
	}
	for _, s := range steps() {
		if s.name == "start" {
			// With the disk full the agent's own writes fail, which is not taskr's to mend.
			s.args = []string{"start", "t", "--", "touch", "empty"}
			s.after = `taskr show t || taskr start t --no-agent; taskr resume t -- sh -c "$1"`
		}
		for _, pages := range freePages {
			t.Run(s.name+"/"+strconv.Itoa(pages), func(t *testing.T) {
				r := newRepoOnSmallDisk(t)
				s.prepare(r)
				r.Sh(`cat /dev/zero >../filler 2>/dev/null || truncate -s -$(($1 * 4096)) ../filler`, strconv.Itoa(pages))

				cmd := exec.Command(binary(), s.args...)
				cmd.Dir = r.Dir
				cmd.Env = r.Env
				output, err := cmd.CombinedOutput() // it may fail, or find room enough
				t.Logf("%v\n%s", err, output)
				if strings.Contains(string(output), "panic") {
					t.Error("taskr panicked")
				}

				r.Sh("rm ../filler")
				s.checkRecovery(r)
			})
		}
	}
}

func newRepoOnSmallDisk(t *testing.T) *gittest.Repo {
	disk := tempDir(t)
	if err := unix.Mount("tmpfs", disk, "tmpfs", 0, "size=16m"); err != nil {
		t.Fatal("mount a small disk:", err)
	}
	t.Cleanup(func() {
		if err := unix.Unmount(disk, unix.MNT_DETACH); err != nil {
			t.Error("unmount the small disk:", err)
		}
	})
	t.Setenv("TMPDIR", disk)
	return newRepo(t, "full")
}

func TestFiftyAtOnce(t *testing.T) {
	r := newRepo(t, "full")
	r.Write("taskr.toml", "[gates.test]\nrun = 'ls f*'\n")
	r.Commit()
	r.Sh(`
		for i in $(seq 50); do
			taskr start t$i -- sh -c "echo $i >f$i" &
			pids="$pids $!"
		done
		for pid in $pids; do wait $pid; done
		taskr merge $(seq -f t%g 50)`)
	r.Want("50", "sort -u f* | wc -l")
	r.Want("50", "taskr list | grep -c merged")
	r.Want("", "git fsck --strict --no-dangling --no-progress; git status --porcelain")
	noProcessLeft(r)
}

// The task's snapshot and its removal both need room, which they must first make.
func TestFullDiskIsFreed(t *testing.T) {
	if !offline(t) { // for the right to mount
		return
	}
	const build = `mkdir build; head -c 3M /dev/zero >build/out; head -c 1M /dev/zero >forced; git add -f forced; git commit -qm forced`
	for _, command := range []string{"gc", "rm t"} {
		t.Run(command, func(t *testing.T) {
			r := newRepoOnSmallDisk(t)
			r.Write(".gitignore", "build\nforced\n")
			r.Write("taskr.toml", "[gates.test]\nrun = 'test -s forced'\n")
			r.Commit()
			r.Sh(`taskr start t -- sh -c "$1"; echo late >"$(taskr path t)/late"; rm ../state/repos/*/tasks/t/meta/stat`, build)
			r.Sh(`cat /dev/zero >../filler 2>/dev/null || taskr ` + command)
			r.Sh(`head -c 2M /dev/zero >../room; rm ../room ../filler; taskr show t || taskr restore t; taskr merge t`)
			r.Want("late", "test -s forced; cat late")
		})
	}
}
