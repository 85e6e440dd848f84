package settings

import (
	"fmt"
	"path"
	"slices"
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
	Model    string  `toml:"model"`
	Base     string  `toml:"base"`
	After    string  `toml:"after"`
	Attempts *int    `toml:"attempts"`
}

// Fault returns an error at a key of the i-th task.
func (b *Batch) Fault(i int, key, problem, remedy string) error {
	return b.Source.Fault(fmt.Sprintf("task.%d.%s", i, key), problem, remedy)
}

// ParseBatch reads a batch file and checks all that needs no repository.
func ParseBatch(name string, data []byte) (*Batch, error) {
	b := &Batch{}
	source, err := decode(name, data, b)
	if err != nil {
		return nil, err
	}
	b.Source = source
	if len(b.Tasks) == 0 || len(b.Tasks) > maxBatchTasks {
		return nil, &Error{
			Path:    name,
			Line:    1,
			Problem: fmt.Sprintf("the file has %d tasks, and a batch takes 1 to %d", len(b.Tasks), maxBatchTasks),
			Remedy:  "write [[task]] tables, each with a name and a prompt or run",
		}
	}
	earlier := newBranchNames()
	for i, t := range b.Tasks {
		if err := b.checkName(i, earlier); err != nil {
			return nil, err
		}
		if err := b.checkWork(i); err != nil {
			return nil, err
		}
		earlier.add(t.Name)
	}
	return b, b.checkCycles()
}

// checkCycles checks that no task comes after itself.
func (b *Batch) checkCycles() error {
	parentOf := map[string]string{}
	for _, t := range b.Tasks {
		parentOf[t.Name] = t.After
	}
	// reachedFrom has, for each task that has been seen, the first from which the parents lead to it.
	reachedFrom := map[string]string{}
	for i, t := range b.Tasks {
		var chain []string
		name := t.Name
		for ; name != "" && reachedFrom[name] == ""; name = parentOf[name] {
			reachedFrom[name] = t.Name
			chain = append(chain, name)
		}
		if reachedFrom[name] == t.Name {
			cycle := strings.Join(append(chain[slices.Index(chain, name):], name), " after ")
			return b.Fault(i, "after", "these tasks wait for each other: "+cycle, "remove after from one of them")
		}
	}
	return nil
}

// checkName checks that the i-th task can have a branch beside those of the earlier tasks.
func (b *Batch) checkName(i int, earlier branchNames) error {
	name := b.Tasks[i].Name
	if err := gitsafe.CheckBranchName(name); err != nil {
		return b.Fault(i, "name", err.Error(), "give every task a name that git accepts for a branch")
	}
	if earlier.taken[name] {
		return b.Fault(i, "name", fmt.Sprintf("the name %q is used twice", name), "rename one")
	}
	if other, clashes := earlier.clashWith(name); clashes {
		return b.Fault(i, "name", fmt.Sprintf("git cannot have both %q and %q", other, name), "rename one")
	}
	return nil
}

// checkWork checks what the i-th task is to run.
func (b *Batch) checkWork(i int) error {
	t := b.Tasks[i]
	hasCommand := len(t.Run.Args) > 0
	hasWork := hasCommand || strings.TrimSpace(t.Prompt) != ""
	switch {
	case t.Run.malformed || !hasWork:
		return b.Fault(i, "run", "the task has neither a prompt nor a command", `add prompt = "…" or run = "…"`)
	case hasCommand && t.Agent != "":
		return b.Fault(i, "agent", "the task has both run and agent", "remove one")
	case hasCommand && t.Model != "":
		return b.Fault(i, "model", "the task has both run and model", "remove one")
	case t.After != "" && t.Base != "":
		return b.Fault(i, "base", "the task has both after and base", "remove one")
	case t.Attempts != nil && *t.Attempts < 1:
		return b.Fault(i, "attempts", "attempts must be at least 1", "correct or remove it")
	}
	return nil
}

// branchNames is a set of names for branches. Git keeps a branch as a file,
// so "a" cannot exist beside "a/b", which needs it as a directory.
type branchNames struct {
	taken map[string]bool
	// directories maps each directory that a name needs to the latest such name.
	directories map[string]string
}

func newBranchNames() branchNames {
	return branchNames{taken: map[string]bool{}, directories: map[string]string{}}
}

func (n branchNames) add(name string) {
	n.taken[name] = true
	for _, dir := range parents(name) {
		n.directories[dir] = name
	}
}

// clashWith returns a name in the set that lies above or below name.
func (n branchNames) clashWith(name string) (other string, clashes bool) {
	for _, dir := range parents(name) {
		if n.taken[dir] {
			return dir, true
		}
	}
	other, clashes = n.directories[name]
	return other, clashes
}

// parents returns "a/b" and "a" for "a/b/c".
func parents(name string) []string {
	var dirs []string
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}
