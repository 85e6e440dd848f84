package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/confine/guardtest"
)

func TestGuardsInEveryPhase(t *testing.T) {
	eachIsolation(t, func(t *testing.T, isolation string) {
		r := newRepo(t, isolation)
		r.Write("file", "")
		r.Commit()
		r.Sh("mkdir ~/.ssh; touch ~/.ssh/id .git/hooks/pre-commit untracked; echo key | taskr login claude; taskr start other -- touch x")
		root, other := r.At("..").Dir, r.Sh("taskr path other")
		d := guardtest.New(t, tempDir(t))
		d.Unreadable = map[string]string{
			"~/.ssh": root + "/home/.ssh/id", "the checkout": r.Dir + "/untracked", "the config": r.Dir + "/.git/config", "a hook": r.Dir + "/.git/hooks/pre-commit",
			"a ref": r.Dir + "/.git/refs/heads/main", "another task": other + "/x", "its record": other + "/../record.json",
			"its git directory": other + "/../meta/git/HEAD", "a stored key": root + "/state/keys/claude.key", "the verdicts": other + "/../../../verdicts",
		}
		r.Must(os.Mkdir(d.Unreadable["the verdicts"], 0o700))
		d.Unwritable = map[string]string{"the objects": r.Dir + "/.git/objects", "the refs": r.Dir + "/.git/refs/heads", "the hooks": r.Dir + "/.git/hooks"}
		for name, path := range d.Unreadable {
			d.Unwritable[name] = path
		}
		d.Control(t)

		probe, _ := json.Marshal(d.Args(t))
		r.Write("taskr.toml", fmt.Sprintf("[sandbox]\nread = [%q]\n[setup]\nrun = %s\n[gates.probe]\nrun = %[2]s\n", guardtest.Program(t), probe))
		start := r.Command(`taskr start probed --trust -- sh -c '"$@"; touch done' sh "$@"`, d.Args(t)...)
		bait, file := d.Bait(t)
		start.Env, start.ExtraFiles = append(start.Env, bait), []*os.File{nil, nil, nil, nil, nil, nil, file}
		if output, err := start.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		task := strings.TrimSuffix(r.Sh("taskr path probed"), "work")
		for _, log := range []string{"logs/setup.log", "logs/agent.log", "gate/logs/setup.log", "gate/logs/probe.log"} {
			t.Run(log, func(t *testing.T) { d.Denied(t, r.Sh(`cat "$1"`, task+log)+"\n") })
		}
	})
}
