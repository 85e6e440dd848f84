package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/taskr-dev/taskr/task/internal/attempt"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// MaxTries is how many tasks [Project.StartTries] starts at most.
const MaxTries = 100

// Tries says how several tasks for the same work differ.
type Tries struct {
	Count int
	// The tasks take Agents and Models in turn. Without any, they have those of their [Work].
	Agents, Models []string
}

// Names are those of the tasks: NAME-1, NAME-2 and so on.
func (t Tries) Names(name string) []string {
	var names []string
	for n := range min(t.Count, MaxTries) {
		names = append(names, fmt.Sprintf("%s-%d", name, n+1))
	}
	return names
}

// work returns that of the i-th task. None has the terminal or the output, which they would have to share.
func (t Tries) work(i int, w Work) Work {
	if len(t.Agents) > 0 {
		w.Agent = t.Agents[i%len(t.Agents)]
	}
	if len(t.Models) > 0 {
		w.Model = t.Models[i%len(t.Models)]
	}
	w.Output = nil
	w.Keyboard = nil
	w.Screen = nil
	return w
}

// StartTries starts tasks for the same work side by side, and returns them as [Project.Compare]
// does. It checks first that each could begin. Started is called once all are running.
func (p *Project) StartTries(ctx context.Context, name string, tries Tries, o StartOptions) ([]Status, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	if err := op.checkTries(name, tries, o); err != nil {
		return nil, err
	}
	if !o.NoAgent {
		p.mentionStartAtRoot()
	}
	names := tries.Names(name)
	failures := make([]error, len(names))
	var started atomic.Int64
	var running sync.WaitGroup
	for i, each := range names {
		options := o
		options.Work = tries.work(i, o.Work)
		options.Started = func() {
			if started.Add(1) == int64(len(names)) && o.Started != nil {
				o.Started()
			}
		}
		running.Go(func() { _, failures[i] = op.start(ctx, each, name, options) })
	}
	running.Wait()

	var made []string
	for _, each := range names {
		if op.tasks.Has(each) {
			made = append(made, each)
		}
	}
	ranked, err := op.rank(context.WithoutCancel(ctx), made)
	return ranked, errors.Join(cmp.Or(failures...), err)
}

func (op *operation) checkTries(name string, tries Tries, o StartOptions) error {
	if tries.Count < 1 || tries.Count > MaxTries {
		return problem.Usage(fmt.Sprintf("%d tries are asked for", tries.Count), fmt.Sprintf("give a number from 1 to %d", MaxTries))
	}
	if most := max(len(tries.Agents), len(tries.Models)); most > tries.Count {
		return problem.Usage("there are more agents or models than tries", fmt.Sprintf("give -n %d", most))
	}
	for i, each := range tries.Names(name) {
		if _, err := op.createOptions(each, o); err != nil {
			return err
		}
		if op.tasks.Has(each) {
			return problem.Refusal("task "+each+" exists", "choose another name, or remove it with `taskr rm "+each+"`")
		}
		if err := op.repo.CheckFree(statedir.Branch(each)); err != nil {
			return err
		}
		if o.NoAgent {
			continue
		}
		c, err := op.settings.Load(op.repo)
		if err != nil {
			return err
		}
		if err := attempt.Check(c, tries.work(i, o.Work).internal()); err != nil {
			return err
		}
	}
	return nil
}
