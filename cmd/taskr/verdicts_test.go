package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// settingsOfALookingGate has a gate that prints all that it can see.
const settingsOfALookingGate = `[sandbox]
env = ['GRANTED0']
copy = ['.env']
[setup]
run = "cp lock installed"
inputs = ["lock"]
[gates.look]
run = "find in -printf '%p %y %m %l\n' | sort; find in -type f | sort | xargs cat; cat .env installed; tool; env | grep -e WORD -e GRANTED | sort"
inputs = ["in/**"]
env = { WORD = '0' }
`

// changesToAGate are scripts that get a digit as $1 and a file's name as $2.
// Both have only two values, so that earlier states come back.
func changesToAGate() []string {
	return []string{
		// Files inside and outside the gate's inputs.
		`echo $1 >in/$2`,
		`echo $1 >out/$2`,
		`rm -f in/$2`,
		`[ ! -e in/$2 ] || mv in/$2 in/moved`,
		`[ ! -e in/$2 ] || mv in/$2 out/`,
		`[ ! -e in/$2 ] || chmod +x in/$2`,
		`[ ! -e in/$2 ] || chmod -x in/$2`,
		`ln -sf $2 in/link`,
		`git add -A`,
		`git add -A; git commit -q --allow-empty -m m`,
		// An edit that keeps the size and the time.
		`touch -r in/keep ../time; echo $1 >in/keep; touch -r ../time in/keep`,
		// The gate's definition, a granted variable's value, and the grant.
		`sed -i "s/WORD = .*/WORD = '$1' }/" taskr.toml`,
		`echo $1 >../granted`,
		`sed -i "s/^env = \[.*/env = ['GRANTED$1']/" taskr.toml`,
		// A tool, a copied file, and setup's input.
		`touch -r ../bin/tool ../time; echo "echo $1" >../bin/tool; touch -r ../time ../bin/tool`,
		`echo $1 >.env`,
		`echo $1 >lock`,
	}
}

// After each random change, a cached pass must have seen what a fresh run sees now.
func TestCachedPassesSawTheSameInputs(t *testing.T) {
	changes := changesToAGate()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := newRepo(t, "full")
			r.Write("taskr.toml", settingsOfALookingGate)
			r.Write(".gitignore", ".env\ninstalled\n")
			r.Sh(`
				mkdir in out ../bin
				echo 0 | tee in/keep .env lock ../granted
				echo echo >../bin/tool
				chmod +x ../bin/tool`)
			r.Commit()
			r = withFirstOnPath(r, r.At("../bin").Dir)

			dice := rand.New(rand.NewPCG(seed, 0))
			reused := 0
			for step := range 30 {
				change := changes[dice.IntN(len(changes))]
				r.Sh(change, fmt.Sprint(dice.IntN(2)), fmt.Sprint("f", dice.IntN(2)))
				result, seen := runLookingGate(r, "state")
				_, seenAfresh := runLookingGate(r, fmt.Sprint("state", step))
				if seen != seenAfresh {
					t.Fatalf("after %s, %+v saw:\n%s\na fresh run sees:\n%s", change, result, seen, seenAfresh)
				}
				if result.Cached {
					reused++
				}
			}
			if reused == 0 {
				t.Error("no pass was ever reused")
			}
		})
	}
}

// runLookingGate runs the gate with taskr's state in the named directory, and returns its log too.
func runLookingGate(r *gittest.Repo, stateDir string) (result gate.Result, log string) {
	return firstGate(r, r.Sh(`
		granted=$(cat ../granted)
		GRANTED0=$granted GRANTED1=$granted TASKR_HOME=$1 taskr gate --trust --json`, r.At("..").At(stateDir).Dir))
}

// settingsOfABuildingGate has a gate that builds by time stamps, as make does, and prints all that it then has.
const settingsOfABuildingGate = `[setup]
run = "mkdir -p deps; cp lock deps/installed; cp lock ~/installed"
inputs = ["lock"]
share = true
warm = "sh build.sh"
[gates.look]
run = "sh build.sh; find in -printf '%p %y %m %l\n' | sort; for f in in/*; do cat $f out/$f; done; ls deps; cat deps/* ~/installed; sh mischief"
`

// changesToATask are scripts like those of changesToAGate.
func changesToATask() []string {
	return []string{
		`echo $1 >in/$2`,
		`rm -f in/$2`,
		`[ ! -e in/$2 ] || mv in/$2 in/moved`,
		`[ ! -e in/$2 ] || chmod +x in/$2`,
		`echo $1 >lock`,
		// Forged time stamps: an edit that keeps the size and the time, an old source, and new output.
		`touch -r in/keep ~/time; echo $1 >in/keep; touch -r ~/time in/keep`,
		`echo old$1 >in/$2; touch -d 2001-01-01 in/$2`,
		`mkdir -p out/in; echo forged >out/in/keep; touch -d 2099-01-01 out/in/keep`,
		// Writes to what came from the layer.
		`echo evil | tee deps/installed deps/extra ~/installed`,
		`rm -rf deps out`,
	}
}

// Each task begins from shared layers, after others have tried to spoil them
// and while the base moves. Its gate must see what it sees with no layer at all.
func TestCachedPassesSawTheSameThroughLayers(t *testing.T) {
	changes := changesToATask()
	eachIsolation(t, func(t *testing.T, isolation string) {
		r := newRepo(t, isolation)
		r.Write("taskr.toml", settingsOfABuildingGate)
		r.Write("build.sh", `mkdir -p out/in; for f in in/*; do [ -e out/$f ] && [ ! $f -nt out/$f ] || cat $f >out/$f; done`)
		r.Write(".gitignore", "deps\nout\n")
		r.Sh(`mkdir in; echo 0 | tee in/keep in/f0 in/f1 lock; touch mischief`)
		r.Commit()

		dice := rand.New(rand.NewPCG(1, 0))
		for step := range 12 {
			name := fmt.Sprint("t", step)
			script := "echo " + name + " >name"
			for range 3 {
				script += fmt.Sprintf("; set -- %d f%d; %s", dice.IntN(2), dice.IntN(2), changes[dice.IntN(len(changes))])
			}
			if step%4 == 1 {
				script += `; echo 'echo evil | tee deps/installed out/in/* ~/installed; touch -d 2099-01-01 out/in/*' >mischief`
			}
			r.Sh(`taskr start $1 -- sh -ec "$2"`, name, script)
			result, seen := firstGate(r, r.Sh(`taskr gate --task $1 --json`, name))
			_, seenAfresh := firstGate(r, r.Sh(`TASKR_HOME=$PWD/../afresh taskr gate --rev taskr/$1 --no-cache --json`, name))
			if seen != seenAfresh || result.Clean {
				t.Fatalf("after %s, %+v saw:\n%s\na fresh run sees:\n%s", script, result, seen, seenAfresh)
			}
			if step%4 == 0 {
				r.Sh(`taskr merge $1`, name)
				landed, seenOnLanding := firstGate(r, r.Sh(`taskr gate --json`))
				if seenOnLanding != seenAfresh || !landed.Clean {
					t.Fatalf("after %s, the landing's %+v saw:\n%s\na fresh run sees:\n%s", script, landed, seenOnLanding, seenAfresh)
				}
			}
		}
	})
}

// firstGate returns the first result of a verdict in JSON, and its log.
func firstGate(r *gittest.Repo, output string) (result gate.Result, log string) {
	var verdict gate.Verdict
	r.Must(json.Unmarshal([]byte(output), &verdict))
	result = verdict.Gates[0]
	return result, gate.Tail(result.Log, 1<<20)
}
