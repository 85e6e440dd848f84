package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/taskr-dev/taskr/gate"
)

// The gate prints all that it can see. A cached pass must have seen what a fresh run sees now.
func TestCachedPassesSawTheSameInputs(t *testing.T) {
	changes := []string{
		`echo $1 >in/$2`, `echo $1 >out/$2`, `rm -f in/$2`, `[ ! -e in/$2 ] || mv in/$2 in/moved`, `[ ! -e in/$2 ] || mv in/$2 out/`,
		`[ ! -e in/$2 ] || chmod +x in/$2`, `[ ! -e in/$2 ] || chmod -x in/$2`, `ln -sf $2 in/link`, `git add -A`, `git add -A; git commit -q --allow-empty -m m`,
		`touch -r in/keep ../time; echo $1 >in/keep; touch -r ../time in/keep`,
		`sed -i "s/WORD = .*/WORD = '$1' }/" taskr.toml`, `echo $1 >../granted`, `sed -i "s/^env = \[.*/env = ['GRANTED$1']/" taskr.toml`,
		`touch -r ../bin/tool ../time; echo "echo $1" >../bin/tool; touch -r ../time ../bin/tool`, `echo $1 >.env`, `echo $1 >lock`,
	}
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, dice := newRepo(t, "full"), rand.New(rand.NewPCG(seed, 0))
			r.Write("taskr.toml", `[sandbox]
env = ['GRANTED0']
copy = ['.env']
[setup]
run = "cp lock installed"
inputs = ["lock"]
[gates.look]
run = "find in -printf '%p %y %m %l\n' | sort; find in -type f | sort | xargs cat; cat .env installed; tool; env | grep -e WORD -e GRANTED | sort"
inputs = ["in/**"]
env = { WORD = '0' }
`)
			r.Sh(`mkdir in out ../bin; echo 0 | tee in/keep .env lock ../granted; printf '.env\ninstalled\n' >.gitignore; echo echo >../bin/tool; chmod +x ../bin/tool`)
			r.Commit()
			look := func(home string) (result gate.Result, seen string) {
				var v gate.Verdict
				r.Must(json.Unmarshal([]byte(r.Sh(`g=$(cat ../granted); PATH=$HOME/../bin:$PATH GRANTED0=$g GRANTED1=$g TASKR_HOME=$TASKR_HOME$1 taskr gate --trust --json`, home)), &v))
				return v.Gates[0], gate.Tail(v.Gates[0].Log, 1<<20)
			}
			cached := 0
			for step := range 30 {
				change := changes[dice.IntN(len(changes))]
				r.Sh(change, fmt.Sprint(dice.IntN(2)), fmt.Sprint("f", dice.IntN(2)))
				result, seen := look("")
				if _, fresh := look(fmt.Sprint(step)); seen != fresh {
					t.Fatalf("after %s, %+v saw:\n%s\na fresh run sees:\n%s", change, result, seen, fresh)
				} else if result.Cached {
					cached++
				}
			}
			if cached == 0 {
				t.Error("no pass was ever reused")
			}
		})
	}
}
