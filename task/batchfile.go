package task

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/attempt"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/fleet"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

func tableWork(table fleet.Table) attempt.Work {
	work := attempt.Work{
		Prompt:  table.Task.Prompt,
		Agent:   table.Task.Agent,
		Command: table.Task.Run.Args,
		Model:   table.Task.Model,
		Entry:   table.Entry(),
	}
	if table.Task.Attempts != nil {
		work.Attempts = *table.Task.Attempts
	}
	return work
}

// readBatch reads a batch file, and checks that each of its tasks could begin.
func (op *operation) readBatch(path string) ([]fleet.Table, error) {
	data, err := settings.Read(path, settings.MaxBatchSize)
	if problem.Is[*fs.PathError](err) {
		return nil, problem.Usage(err.Error(), "name a TOML file of [[task]] tables")
	}
	if err != nil {
		return nil, err
	}
	file, err := settings.ParseBatch(path, data)
	if err != nil {
		return nil, err
	}
	for _, note := range file.Source.Notes {
		op.events.Notice(note)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", path, err)
	}
	c, err := op.settings.Load(op.repo)
	if err != nil {
		return nil, err
	}
	objects, err := op.repo.OpenStore("")
	if err != nil {
		return nil, fmt.Errorf("open the repository's objects: %w", err)
	}
	defer objects.Close()

	inFile := map[string]bool{}
	for _, task := range file.Tasks {
		inFile[task.Name] = true
	}
	tables := make([]fleet.Table, len(file.Tasks))
	for i, task := range file.Tasks {
		tables[i] = fleet.Table{File: absolute, Task: task}
		if task.After != "" && !inFile[task.After] && !op.tasks.Has(task.After) {
			return nil, file.Fault(i, "after", fmt.Sprintf("no task is named %q", task.After), "name one of this file, or one that exists")
		}
		key, err := op.checkTable(c, objects, tables[i])
		if hint := problem.HintOf(err); hint != "" {
			return nil, file.Fault(i, key, err.Error(), hint)
		}
		if err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// checkTable returns a table's first fault, and the key that it is in.
func (op *operation) checkTable(c *config.Config, objects *gitsafe.Store, table fleet.Table) (key string, err error) {
	if err := attempt.Check(c, tableWork(table)); err != nil {
		return "agent", err
	}
	if _, err := objects.Resolve(cmp.Or(table.Task.Base, "HEAD")); err != nil {
		return "base", err
	}
	name := table.Task.Name
	if !op.tasks.Has(name) {
		return "name", op.repo.CheckFree(statedir.Branch(name))
	}
	// A record that cannot be read fails its own task, and not the file.
	r, err := op.tasks.Read(name)
	if after := table.Task.After; err == nil && table.Owns(r) && after != "" && after != r.After.Name {
		return "after", problem.Refusal("task "+name+" exists, and did not begin after "+after, "remove it with `taskr rm "+name+"` to begin anew")
	}
	if err == nil && !table.Owns(r) {
		return "name", problem.Refusal("task "+name+" exists, and is not this file's", "choose another name, or remove it with `taskr rm "+name+"`")
	}
	return "", nil
}
