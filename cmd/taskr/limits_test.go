//go:build guest

package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// These tests make cgroups and exhaust memory. They are built only for the guests of .ci/kernels, which have 1 GiB.

func TestLimits(t *testing.T) {
	eachIsolation(t, func(t *testing.T, isolation string) { scriptsInTurn(t, "limits", isolation) })
}

func TestCrowd(t *testing.T) { scriptsInTurn(t, "crowd", "full") }

// scriptsInTurn runs one script at a time, since all runs of a user share one total.
func scriptsInTurn(t *testing.T, dir, isolation string) {
	files, err := filepath.Glob(filepath.Join("testdata", dir, "*.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			one := params(t, dir, isolation)
			one.Dir = ""
			one.Files = []string{file}
			testscript.Run(t, one)
		})
	}
}

// BenchmarkLimitedStart compares a task with one gate, and one bare command, with and without every limit.
func BenchmarkLimitedStart(b *testing.B) {
	for name, command := range map[string]string{"start": "taskr start SIDE$1 -- touch new", "exec": "taskr exec t -- true"} {
		b.Run(name, func(b *testing.B) {
			all := newBuilds(b, "full")
			all.write("taskr.toml", "[gates.test]\nrun = 'true'\ncache = false")
			all.write("../limited/taskr/config.toml", "[limits]\nmemory = '256MiB'\nprocesses = 256\ntotal_memory = '512MiB'")
			all.sh("git add -A; git commit -qm first; taskr start t --no-agent")
			compare(b, all,
				side{name: "limited", script: "XDG_CONFIG_HOME=$PWD/../limited " + strings.Replace(command, "SIDE", "limited", 1)},
				// The pause is for the cleaning up that follows a limited run.
				side{name: "plain", before: "sleep 1", script: strings.Replace(command, "SIDE", "plain", 1)})
		})
	}
}
