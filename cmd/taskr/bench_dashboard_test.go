package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// BenchmarkDashboard has 200 tasks, of which 20 print ten lines a second. It times the first frame,
// and how long a new line of the selected task and a new state take to show. Then all fall silent.
func BenchmarkDashboard(b *testing.B) {
	const agent = `
		while [ ! -e quiet ]; do
			if [ -s say ]; then echo "$(<say)"; : >say; fi
			echo "line $((++n))"
			read -t 0.1 <> <(:)
		done
		sleep 1000`
	r := newRepo(b, "full")
	r.Write("agent", agent)
	r.Write("taskr.toml", trivialGate)
	r.Commit()
	b.Cleanup(func() { r.Sh("taskr stop --all") })
	r.Sh(`
		seq 180 | xargs -P2 -I{} taskr start done{} -- touch file{}
		for i in $(seq 20); do taskr start busy$i -d -- bash agent; done`)
	worktree := r.Sh("taskr path busy1")

	var first, line, state []float64
	for round := 1; b.Loop(); round++ {
		began := time.Now()
		s := openScreen(r.At(worktree), 160, 50, "exec taskr ui")
		s.expect("200 tasks")
		first = append(first, millisecondsSince(began))

		s.expect(`line \d`)
		time.Sleep(time.Duration(round*7%100) * time.Millisecond) // so as to fall anywhere between two looks
		word := fmt.Sprint("word", round)
		r.Must(os.WriteFile(filepath.Join(worktree, "say"), []byte(word), 0o644))
		log := filepath.Join(worktree, "../logs/agent.log")
		for !strings.Contains(readPage(b, log), word) {
			time.Sleep(time.Millisecond)
		}
		began = time.Now()
		s.expect(word)
		line = append(line, millisecondsSince(began))

		r.Sh("taskr start new --no-agent")
		began = time.Now()
		s.expect("201 tasks")
		state = append(state, millisecondsSince(began))
		r.Sh("taskr rm new")
		s.press("q")
		<-s.ended
	}
	b.ReportMetric(0, "ns/op")
	for name, times := range map[string][]float64{"first-frame": first, "new-line": line, "new-task": state} {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2], name+"-ms")
		b.ReportMetric(times[len(times)-1], name+"-max-ms")
	}
	b.ReportMetric(dashboardLoad(r), "busy-%CPU")
	r.Sh(`for i in $(seq 20); do touch "$(taskr path busy$i)/quiet"; done`)
	b.ReportMetric(dashboardLoad(r), "idle-%CPU")
}

func millisecondsSince(began time.Time) float64 { return time.Since(began).Seconds() * 1000 }

// dashboardLoad returns the share of one core that a dashboard takes once it has settled, in percent.
func dashboardLoad(r *gittest.Repo) float64 {
	const period = 20 * time.Second
	s := openScreen(r, 160, 50, "exec taskr ui")
	s.expect("200 tasks")
	time.Sleep(5 * time.Second)
	used := func() float64 {
		const sum = `cat /proc/$1/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }'`
		nanoseconds, err := strconv.ParseFloat(r.Sh(sum, strconv.Itoa(s.command.Process.Pid)), 64)
		r.Must(err)
		return nanoseconds
	}
	before := used()
	time.Sleep(period)
	load := 100 * (used() - before) / float64(period)
	s.press("q")
	return load
}
