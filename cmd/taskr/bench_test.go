package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// A contender is one side of a benchmark. Before is a script that is not
// timed. What is timed is args, or else the script, or else run.
type contender struct {
	name, before, script string
	args                 []string
	run                  func()
}

// race runs the contenders in turn, after one round to warm up. It reports the
// median of each, its peak memory, and the ratio of the first to the second.
func race(b *testing.B, r *gittest.Repo, all ...contender) {
	r = &gittest.Repo{TB: b, Dir: r.Dir, Env: r.Env}
	times, peaks, rounds := make([][]float64, len(all)), make([]int64, len(all)), 0
	round := func() {
		rounds++
		for i, c := range all {
			if c.before != "" {
				r.Sh(c.before, fmt.Sprint(rounds))
			}
			took, peak := c.measure(r, rounds)
			times[i], peaks[i] = append(times[i], took.Seconds()*1000), max(peaks[i], peak)
		}
	}
	for round(); b.Loop(); {
		round()
	}
	median := func(i int) float64 {
		sorted := slices.Sorted(slices.Values(times[i][1:]))
		return sorted[len(sorted)/2]
	}
	for i, c := range all {
		b.ReportMetric(median(i), c.name+"-ms")
		if os.Getenv("TASKR_BENCH_MEMORY") != "" {
			b.ReportMetric(float64(peaks[i])/1024, c.name+"-MiB")
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(0)/median(1), "ratio")
}

func (c contender) measure(r *gittest.Repo, round int) (took time.Duration, peakKiB int64) {
	if start := time.Now(); c.run != nil {
		c.run()
		return time.Since(start), 0
	}
	cmd := r.Command(c.script, fmt.Sprint(round))
	if c.args != nil {
		cmd = exec.Command(c.args[0], c.args[1:]...)
		cmd.Dir, cmd.Env = r.Dir, r.Env
	}
	start := time.Now()
	output, err := cmd.CombinedOutput()
	if took = time.Since(start); err != nil {
		r.Fatalf("%s: %v\n%s", c.name, err, output)
	}
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		peakKiB = usage.Maxrss
	}
	return took, peakKiB
}

func taskr(line string) []string { return append([]string{binary()}, strings.Fields(line)...) }

// largeRepo is a clone of TASKR_BENCH_REPO, or else a packed copy of GOROOT.
func largeRepo(b *testing.B) *gittest.Repo {
	r := newRepo(b, "full")
	if source := os.Getenv("TASKR_BENCH_REPO"); source != "" {
		r.Sh(`rm -r .git; git clone -q "$1" .`, source)
	} else {
		r.Sh(`cp -rL --no-preserve=mode "$1"/. .; git add -Af; git commit -qm first; git gc -q`, goEnv("GOROOT"))
	}
	r.Sh("sync; sleep 1; git status")
	b.Log(r.Sh("git ls-files | wc -l"), "files")
	return r
}

// withGo gives a user this machine's Go caches.
func withGo(r *gittest.Repo) {
	r.Env = append(r.Env, "GOCACHE="+goEnv("GOCACHE"), "GOMODCACHE="+goEnv("GOMODCACHE"), "GOPROXY=off")
}

// also adds a contender if its program is installed.
func also(all []contender, c contender) []contender {
	if _, err := exec.LookPath(c.name); err != nil {
		return all
	}
	return append(all, c)
}
