package gate_test

import (
	"fmt"
	"log"

	"github.com/taskr-dev/taskr/gate"
)

func ExamplePlan_Select() {
	plan, err := gate.NewPlan(gate.Gate{}, []gate.Gate{
		{Name: "test", Run: []string{"make", "test"}, Needs: []string{"build"}},
		{Name: "build", Run: []string{"make"}},
		{Name: "e2e", Run: []string{"make", "e2e"}, On: []gate.Occasion{gate.OnMerge}},
	})
	if err != nil {
		log.Panic(err)
	}
	forCommits, _ := plan.Select(nil, gate.OnCommit)
	fmt.Println(forCommits.Names())
	// Output: [build test]
}
