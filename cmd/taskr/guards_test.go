package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/taskr-dev/taskr/confine/guardtest"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// The same probes run as setup, as the agent and as a gate, and each is denied the same.
func TestGuardsInEveryPhase(t *testing.T) {
	eachIsolation(t, func(t *testing.T, isolation string) {
		r := newRepo(t, isolation)
		decoys := newDecoys(t, r)
		decoys.Control(t)

		probe, err := json.Marshal(decoys.Args(t)) // also a TOML array
		r.Must(err)
		r.Write("taskr.toml", fmt.Sprintf(`
			[sandbox]
			read = [%q, %[3]q]
			[setup]
			run = %[2]s
			[gates.probe]
			run = %[2]s`, guardtest.Program(t), probe, decoys.ReadOnly))

		start := r.Command(`taskr start probed --trust -- sh -c '"$@"; touch done' sh "$@"`, decoys.Args(t)...)
		variable, file := decoys.Bait(t)
		start.Env = append(start.Env, variable)
		start.ExtraFiles = []*os.File{6: file} // descriptor 9, above those that taskr gives a sandbox
		if output, err := start.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}

		task := filepath.Dir(r.Sh("taskr path probed"))
		for _, log := range []string{"logs/setup.log", "logs/agent.log", "gate/logs/setup.log", "gate/logs/probe.log"} {
			t.Run(log, func(t *testing.T) {
				output, err := os.ReadFile(filepath.Join(task, log))
				if err != nil {
					t.Fatal(err)
				}
				decoys.Denied(t, string(output))
			})
		}
	})
}

// newDecoys gives the user secrets and another task, and aims the probes at those too.
func newDecoys(t *testing.T, r *gittest.Repo) *guardtest.Decoys {
	r.Write("file", "")
	r.Commit()
	r.Sh(`
		mkdir ~/.ssh
		touch ~/.ssh/id .git/hooks/pre-commit untracked
		echo key | taskr login claude
		taskr start other -- touch x`)
	otherTask := r.At(filepath.Dir(r.Sh("taskr path other")))
	verdicts := otherTask.At("../../verdicts").Dir
	r.Must(os.MkdirAll(verdicts, 0o700))

	decoys := guardtest.New(t, tempDir(t))
	decoys.ReadOnly = filepath.Join(tempDir(t), "empty")
	r.Must(os.WriteFile(decoys.ReadOnly, nil, 0o600))
	decoys.Unreadable = map[string]string{
		"~/.ssh":            r.At("../home/.ssh/id").Dir,
		"the checkout":      r.At("untracked").Dir,
		"the config":        r.At(".git/config").Dir,
		"a hook":            r.At(".git/hooks/pre-commit").Dir,
		"a ref":             r.At(".git/refs/heads/main").Dir,
		"another task":      otherTask.At("work/x").Dir,
		"its record":        otherTask.At("record.json").Dir,
		"its git directory": otherTask.At("meta/git/HEAD").Dir,
		"a stored key":      r.At("../state/keys/claude.key").Dir,
		"the verdicts":      verdicts,
	}
	decoys.Unwritable = map[string]string{
		"the objects": r.At(".git/objects").Dir,
		"the refs":    r.At(".git/refs/heads").Dir,
		"the hooks":   r.At(".git/hooks").Dir,
	}
	maps.Copy(decoys.Unwritable, decoys.Unreadable)
	return decoys
}
