package task

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// Compare ranks tasks, best first: by their gates, then by the size of their change, then by their usage.
// A name may also be one that [Project.StartTries] was given, and then stands for those tasks.
func (p *Project) Compare(ctx context.Context, names ...string) ([]Status, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	records, err := op.tasks.Records()
	if err != nil {
		return nil, err
	}
	var all []string
	for _, name := range names {
		found := triesOf(name, records)
		if op.tasks.Has(name) {
			found = append(found, name)
		}
		if len(found) == 0 {
			return nil, problem.Usage(fmt.Sprintf("no task is named %q or %q", name, name+"-1"), "start several with `taskr start "+name+" -n 3`")
		}
		all = append(all, found...)
	}
	return op.rank(ctx, all)
}

func triesOf(group string, records []record.Record) []string {
	var names []string
	for _, r := range records {
		if r.Group == group && group != "" {
			names = append(names, r.Name)
		}
	}
	return names
}

func (op *operation) rank(ctx context.Context, names []string) ([]Status, error) {
	ranked := []Status{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		status, err := op.measure(ctx, name)
		if err != nil {
			return nil, err
		}
		ranked = append(ranked, status)
	}
	slices.SortStableFunc(ranked, func(a, b Status) int {
		return cmp.Or(
			cmp.Compare(standing(a), standing(b)),
			cmp.Compare(gatesNotPassed(a), gatesNotPassed(b)),
			cmp.Compare(a.Lines, b.Lines),
			cmp.Compare(a.Files, b.Files),
			compareUsage(a.Usage, b.Usage),
		)
	})
	return ranked, nil
}

// measure describes a task with its lines. If its files cannot be committed just now, the last snapshot counts.
func (op *operation) measure(ctx context.Context, name string) (Status, error) {
	found, err := op.tasks.Show(ctx, name)
	if err != nil {
		return Status{}, err
	}
	task, err := op.tasks.Open(ctx, name)
	if err != nil {
		return Status{}, err
	}
	defer task.Close()
	if found.Record.State != record.Running {
		if err := task.Snapshot(ctx); err != nil {
			task.Report().Notice("its last snapshot is compared: " + err.Error())
		}
	}
	status, plan, err := op.review(ctx, task)
	if err != nil {
		return Status{}, err
	}
	status.Lines, err = op.countLines(ctx, task, sandboxgit.Difference{From: plan.Before, To: plan.After})
	return status, err
}

func (op *operation) countLines(ctx context.Context, task *workspace.Task, d sandboxgit.Difference) (int, error) {
	var numbers strings.Builder
	d.Format = sandboxgit.Numbers
	if err := op.git.Diff(ctx, task.Objects(), d, &numbers); err != nil {
		return 0, err
	}
	total := 0
	for line := range strings.Lines(numbers.String()) {
		var added, removed int
		_, _ = fmt.Sscan(line, &added, &removed) // a binary file has dashes
		total += added + removed
	}
	return total, nil
}

// standing is lowest for the best. To have changed nothing is the worst, small as that is.
func standing(s Status) int {
	order := []State{Merged, Passed, Unchecked, Conflicted, Failed, Running, Interrupted, Unchanged}
	if s.Files == 0 && s.State != Merged {
		return len(order)
	}
	return slices.Index(order, s.State)
}

// gatesNotPassed puts a task that no gate has seen behind one that only some have failed.
func gatesNotPassed(s Status) int {
	if len(s.Gates) == 0 {
		return math.MaxInt
	}
	return len(slices.DeleteFunc(slices.Clone(s.Gates), func(result gate.Result) bool { return result.Status == gate.Passed }))
}

// compareUsage goes by the cost if both are known, and otherwise by the tokens.
func compareUsage(a, b TokenUsage) int {
	if a.CostUSD > 0 && b.CostUSD > 0 && !a.CostIsPartial && !b.CostIsPartial {
		return cmp.Compare(a.CostUSD, b.CostUSD)
	}
	return cmp.Compare(a.InputTokens+a.OutputTokens, b.InputTokens+b.OutputTokens)
}

// ReadyToLand names the tasks that have passed and have work, oldest first. Of several
// tries for the same work it names only the best, and none if one of them is merged.
func (p *Project) ReadyToLand(ctx context.Context) ([]string, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	found, err := op.findAll(ctx)
	if err != nil {
		return nil, err
	}
	statuses := op.describe(ctx, found...)
	best := map[string]string{}
	var names []string
	for _, status := range statuses {
		if status.State != Passed || status.Head == status.Base {
			continue
		}
		if status.Group != "" && best[status.Group] == "" {
			best[status.Group], err = op.bestTry(ctx, status.Group, recordsOf(found))
			if err != nil {
				return nil, err
			}
		}
		if chosen := cmp.Or(best[status.Group], status.Name); chosen != status.Name {
			op.events.For(status.Name).Notice("left out, in favour of " + chosen)
			continue
		}
		names = append(names, status.Name)
	}
	return names, nil
}

// bestTry also knows of one that has landed and been removed.
func (op *operation) bestTry(ctx context.Context, group string, records []record.Record) (string, error) {
	landed, err := op.queue().LandedTry(ctx, group, records)
	if err != nil || landed != "" {
		return landed, err
	}
	ranked, err := op.rank(ctx, triesOf(group, records))
	if err != nil {
		return "", err
	}
	return ranked[0].Name, nil
}
