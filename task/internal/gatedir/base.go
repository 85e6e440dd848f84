package gatedir

import (
	"context"
	"sync"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// compareWithBase sets OnBase in the results that failed, as far as it can find
// that out. It is only advice, so whatever goes wrong leaves OnBase empty.
// After a clean run the base needs one too, or a shared build could make the difference.
func (d *Dir) compareWithBase(ctx context.Context, c *config.Config, subject Subject, results []gate.Result, clean bool) {
	baseTree, err := history.TreeOf(d.objects, subject.Base)
	if err != nil || baseTree == subject.Tree {
		return
	}
	if entries, err := d.objects.Tree(baseTree); err != nil || len(entries) == 0 {
		return // that a gate fails without any files says nothing
	}
	known := &d.pool.onBase
	run := baseRun{config: c, base: subject.Base, clean: clean}
	var unknown []string
	for _, result := range results {
		if result.Status == gate.Failed && result.Obstacle() == "" && known.get(run, result.Name) == "" {
			unknown = append(unknown, result.Name)
		}
	}
	if len(unknown) > 0 {
		d.pool.Events.For(subject.Task).Phase(event.Base, subject.Attempt)
		base := Subject{Commit: subject.Base, Tree: baseTree, Base: subject.Base, Target: c.Checkout().Branch()}
		if verdict, err := d.pool.checkBase(ctx, c, base, Options{Gates: unknown, Clean: clean, quiet: true}); err == nil {
			known.add(run, verdict.Gates)
		}
	}
	for i, result := range results {
		if result.Status == gate.Failed {
			results[i].OnBase = known.get(run, result.Name)
		}
	}
}

func (p *Pool) checkBase(ctx context.Context, c *config.Config, base Subject, o Options) (gate.Verdict, error) {
	dir, err := p.ForRevision(ctx, c.Checkout(), base.Commit)
	if err != nil {
		return gate.Verdict{}, err
	}
	defer dir.Close()
	return dir.check(ctx, c, base, o)
}

// baseResults remembers how gates ended on bases. Failures are never stored on
// disk, and without this each attempt of each task would run them again.
type baseResults struct {
	mu       sync.Mutex
	statuses map[baseKey]gate.Status
}

type baseRun struct {
	config *config.Config
	base   gitsafe.Hash
	clean  bool
}

type baseKey struct {
	run  baseRun
	gate string
}

func (b *baseResults) get(run baseRun, name string) gate.Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.statuses[baseKey{run: run, gate: name}]
}

func (b *baseResults) add(run baseRun, results []gate.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.statuses == nil {
		b.statuses = map[baseKey]gate.Status{}
	}
	for _, result := range results {
		if result.Obstacle() == "" {
			b.statuses[baseKey{run: run, gate: result.Name}] = result.Status
		}
	}
}
