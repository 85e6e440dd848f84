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
	output := r.Sh(`
		granted=$(cat ../granted)
		GRANTED0=$granted GRANTED1=$granted TASKR_HOME=$1 taskr gate --trust --json`, r.At("..").At(stateDir).Dir)
	var verdict gate.Verdict
	r.Must(json.Unmarshal([]byte(output), &verdict))
	result = verdict.Gates[0]
	return result, gate.Tail(result.Log, 1<<20)
}
