package gatedir

import (
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/leftout"
	"github.com/taskr-dev/taskr/worktree"
)

// leftOutOfGate says what the sandbox lacks that bears on the failure of a gate or a setup.
func (c *checkout) leftOutOfGate(result gate.Result) []string {
	const searchedBytes = 64 << 10
	plan := c.config.Gates()
	definition, found := plan.Find(result.Name)
	if setups := plan.WithRole(gate.AsSetup); !found && len(setups) > 0 {
		definition = setups[0] // the one without a name of its own
	}
	users := c.config.Checkout()
	// In a log, the gate checkout goes by the name of what it stands in for, which may be a task.
	output := strings.ReplaceAll(gate.Tail(result.Log, searchedBytes), c.dir.original+"/", users.Root+"/")
	return c.config.LeftOut(leftout.Failure{
		Command:    definition.Run,
		Dir:        definition.Dir,
		Output:     output,
		Copy:       c.workPath(),
		CopyInside: c.pathInSandbox(),
		Ignores:    worktree.Open(worktree.Config{Repo: users, Path: users.Root, Meta: string(c.dir.pool.Dir)}).Ignores,
	}, definition.Env)
}

// addLeftOut puts those notes into the results. A gate that passes on the base has all that it needs.
func addLeftOut(verdict *gate.Verdict, notes map[string][]string) {
	add := func(result *gate.Result) {
		if result.OnBase != gate.Passed && len(notes[result.Name]) > 0 {
			result.Notes = slices.Concat(result.Notes, notes[result.Name])
		}
	}
	if verdict.Setup != nil {
		add(verdict.Setup)
	}
	for i := range verdict.Setups {
		add(&verdict.Setups[i])
	}
	for i := range verdict.Gates {
		add(&verdict.Gates[i])
	}
}
