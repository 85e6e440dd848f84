package settings

import (
	"fmt"
	"path"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

const maxBatchTasks = 10_000

// Batch is a file of tasks.
type Batch struct {
	Tasks  []BatchTask `toml:"task"`
	Source Source      `toml:"-"`
}

// BatchTask is one [[task]] table.
type BatchTask struct {
	Name     string  `toml:"name"`
	Prompt   string  `toml:"prompt"`
	Run      Command `toml:"run"`
	Agent    string  `toml:"agent"`
	Base     string  `toml:"base"`
	Attempts *int    `toml:"attempts"`
}

// Fault returns an error at a key of the i-th task.
func (b *Batch) Fault(i int, key, problem, remedy string) error {
	return b.Source.Fault(fmt.Sprint("task.", i, ".", key), problem, remedy)
}

// ParseBatch reads a batch file and checks all that needs no repository.
func ParseBatch(name string, data []byte) (*Batch, error) {
	b := &Batch{}
	var err error
	if b.Source, err = decode(name, data, b); err != nil {
		return nil, err
	}
	if len(b.Tasks) == 0 || len(b.Tasks) > maxBatchTasks {
		return nil, &Error{name, 1, fmt.Sprintf("the file has %d tasks, and a batch takes 1 to %d", len(b.Tasks), maxBatchTasks), "write [[task]] tables, each with a name and a prompt or run"}
	}
	names, dirs := map[string]bool{}, map[string]string{}
	for i, t := range b.Tasks {
		clash := dirs[t.Name]
		for dir := path.Dir(t.Name); dir != "." && dir != "/"; dir = path.Dir(dir) {
			if dirs[dir] = t.Name; names[dir] {
				clash = dir
			}
		}
		switch err := gitsafe.CheckBranchName(t.Name); {
		case err != nil:
			return nil, b.Fault(i, "name", err.Error(), "give every task a name that git accepts for a branch")
		case names[t.Name]:
			return nil, b.Fault(i, "name", fmt.Sprintf("the name %q is used twice", t.Name), "rename one")
		case clash != "":
			return nil, b.Fault(i, "name", fmt.Sprintf("git cannot have both %q and %q", clash, t.Name), "rename one")
		case t.Run.malformed || len(t.Run.Args) == 0 && strings.TrimSpace(t.Prompt) == "":
			return nil, b.Fault(i, "run", "the task has neither a prompt nor a command", `add prompt = "…" or run = "…"`)
		case len(t.Run.Args) > 0 && t.Agent != "":
			return nil, b.Fault(i, "agent", "the task has both run and agent", "remove one")
		case t.Attempts != nil && *t.Attempts < 1:
			return nil, b.Fault(i, "attempts", "attempts must be at least 1", "correct or remove it")
		}
		names[t.Name] = true
	}
	return b, nil
}
