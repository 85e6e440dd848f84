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
func (d *Dir) compareWithBase(ctx context.Context, c *config.Config, subject Subject, results []gate.Result) {
	baseTree, err := history.TreeOf(d.objects, subject.Base)
	if err != nil || baseTree == subject.Tree {
		return
	}
	if entries, err := d.objects.Tree(baseTree); err != nil || len(entries) == 0 {
		return // that a gate fails without any files says nothing
	}
	known := &d.pool.onBase
	var unknown []string
	for _, result := range results {
		if result.Status == gate.Failed && result.Service == "" && known.get(c, subject.Base, result.Name) == "" {
			unknown = append(unknown, result.Name)
		}
	}
	if len(unknown) > 0 {
		d.pool.Events.For(subject.Task).Phase(event.Base, subject.Attempt)
		base := Subject{Commit: subject.Base, Tree: baseTree, Base: subject.Base, Target: c.Checkout().Branch()}
		if verdict, err := d.pool.checkBase(ctx, c, base, unknown); err == nil {
			known.add(c, subject.Base, verdict.Gates)
		}
	}
	for i, result := range results {
		if result.Status == gate.Failed {
			results[i].OnBase = known.get(c, subject.Base, result.Name)
		}
	}
}

func (p *Pool) checkBase(ctx context.Context, c *config.Config, base Subject, gates []string) (gate.Verdict, error) {
	dir, err := p.ForRevision(ctx, c.Checkout(), base.Commit)
	if err != nil {
		return gate.Verdict{}, err
	}
	defer dir.Close()
	return dir.check(ctx, c, base, Options{Gates: gates, quiet: true})
}

// baseResults remembers how gates ended on bases. Failures are never stored on
// disk, and without this each attempt of each task would run them again.
type baseResults struct {
	mu       sync.Mutex
	statuses map[baseKey]gate.Status
}

type baseKey struct {
	config *config.Config
	base   gitsafe.Hash
	gate   string
}

func (b *baseResults) get(c *config.Config, base gitsafe.Hash, name string) gate.Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.statuses[baseKey{config: c, base: base, gate: name}]
}

func (b *baseResults) add(c *config.Config, base gitsafe.Hash, results []gate.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.statuses == nil {
		b.statuses = map[baseKey]gate.Status{}
	}
	for _, result := range results {
		b.statuses[baseKey{config: c, base: base, gate: result.Name}] = result.Status
	}
}
