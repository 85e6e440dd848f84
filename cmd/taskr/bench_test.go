package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// againstVariable names a revision, whose taskr then joins every benchmark as the side "old".
const againstVariable = "TASKR_BENCH_AGAINST"

// A build is a taskr under measurement, with a user and a repository of its own.
type build struct {
	*gittest.Repo
	prefix string // of its metrics
	source string // the root of its module
	bin    string // the directory of its programs, which is first on its PATH
}

// builds are this tree's and, if there is one, that of againstVariable. What
// prepares a benchmark is done for each, so that they share no state.
type builds []build

func newBuilds(b *testing.B, isolation string) builds {
	all := builds{{source: moduleRoot, bin: filepath.Dir(binary())}}
	if revision := os.Getenv(againstVariable); revision != "" {
		all = append(all, build{prefix: "old-", source: revisionSource(b, revision), bin: buildRevision(b, revision)})
	}
	for i := range all {
		all[i].Repo = withFirstOnPath(newRepo(b, isolation), all[i].bin)
	}
	return all
}

func (all builds) sh(script string, args ...string) {
	for _, each := range all {
		each.Sh(script, args...)
	}
}

func (all builds) write(name, content string) {
	for _, each := range all {
		each.Write(name, content)
	}
}

// shareGoCaches gives the users this machine's Go caches.
func (all builds) shareGoCaches() {
	for _, each := range all {
		each.Env = append(each.Env, "GOCACHE="+goEnv("GOCACHE"), "GOMODCACHE="+goEnv("GOMODCACHE"), "GOPROXY=off")
	}
}

// newClones is newBuilds with clones of a repository.
func newClones(b *testing.B, origin string) builds {
	all := newBuilds(b, "full")
	all.sh(`rm -r .git; git clone -q "$1" .`, origin)
	return all
}

// newLargeRepos are clones of TASKR_BENCH_REPO, or else packed copies of GOROOT.
func newLargeRepos(b *testing.B) builds {
	var all builds
	if origin := os.Getenv("TASKR_BENCH_REPO"); origin != "" {
		all = newClones(b, origin)
	} else {
		all = newBuilds(b, "full")
		all.sh(`cp -rL --no-preserve=mode "$1"/. .; git add -Af; git commit -qm first; git gc -q`, goEnv("GOROOT"))
	}
	all.sh("sync; sleep 1; git status") // git reads files again until its index is newer than they are
	b.Log(all[0].Sh("git ls-files | wc -l"), "files")
	return all
}

// A side is one of the things that a benchmark compares. Its scripts get the round's number as $1.
type side struct {
	name string
	// before is a script that is not timed.
	before string
	// What is timed is the command, which is split at spaces and needs no shell, or else the script.
	command string
	script  string
}

// A runner is a side in one build, with its measurements.
type runner struct {
	side
	build        build
	milliseconds []float64
	peakKiB      int64
}

// compare runs the sides in turn, after one round to warm up. The first is
// taskr's, and runs in every build. It reports each median, the "ratio" of the
// first to the second, and as "new/old" that of the first to its older self.
func compare(b *testing.B, all builds, sides ...side) {
	var ours, others []*runner
	for _, each := range all {
		ours = append(ours, &runner{side: sides[0], build: each})
	}
	for _, s := range sides[1:] {
		others = append(others, &runner{side: s, build: all[0]})
	}
	runners := slices.Concat(ours, others)

	round := 1
	for _, r := range runners {
		r.run(b, round)
		r.milliseconds = nil
	}
	for b.Loop() {
		round++
		slices.Reverse(runners[:len(ours)]) // so that neither build always finds the machine as the other left it
		for _, r := range runners {
			r.run(b, round)
		}
	}

	b.ReportMetric(0, "ns/op")
	for _, r := range runners {
		b.ReportMetric(r.median(), r.build.prefix+r.name+"-ms")
		if os.Getenv("TASKR_BENCH_MEMORY") != "" {
			b.ReportMetric(float64(r.peakKiB)/1024, r.build.prefix+r.name+"-MiB")
		}
	}
	if len(others) > 0 {
		b.ReportMetric(ours[0].median()/others[0].median(), "ratio")
	}
	if len(ours) > 1 {
		b.ReportMetric(ours[0].median()/ours[1].median(), "new/old")
	}
}

func (r *runner) run(b *testing.B, round int) {
	user := &gittest.Repo{TB: b, Dir: r.build.Dir, Env: r.build.Env} // b may be a sub-benchmark
	if r.before != "" {
		user.Sh(r.before, strconv.Itoa(round))
	}
	cmd := user.Command(r.script, strconv.Itoa(round))
	if r.command != "" {
		words := strings.Fields(r.command)
		cmd = exec.Command(r.build.program(words[0]), words[1:]...)
		cmd.Dir = user.Dir
		cmd.Env = user.Env
	}

	start := time.Now()
	output, err := cmd.CombinedOutput()
	took := time.Since(start)
	if err != nil {
		b.Fatalf("%s%s: %v\n%s", r.build.prefix, r.name, err, output)
	}
	r.milliseconds = append(r.milliseconds, took.Seconds()*1000)
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		r.peakKiB = max(r.peakKiB, usage.Maxrss)
	}
}

func (r *runner) median() float64 {
	sorted := slices.Sorted(slices.Values(r.milliseconds))
	return sorted[len(sorted)/2]
}

// program prefers the build's own program of that name.
func (b build) program(name string) string {
	own := filepath.Join(b.bin, name)
	if _, err := os.Stat(own); err == nil {
		return own
	}
	return name
}

// number runs a script that prints one.
func (b build) number(script string, args ...string) float64 {
	n, err := strconv.ParseFloat(b.Sh(script, args...), 64)
	b.Must(err)
	return n
}
