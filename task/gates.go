package task

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree"
)

// GateOptions choose the gates and what they check. With no target that is the
// task that the project was opened in, or else the checkout as it stands.
type GateOptions struct {
	// Gates, if empty, are those for the Occasion.
	Gates    []string
	Occasion gate.Occasion

	Task, Rev string
	Staged    bool
	// Base is the revision to compare with, instead of the target's own.
	Base string

	NoCache bool
	// NoBase spares finding out whether a failure is the base's too.
	NoBase bool
	Jobs   int

	merging, ownRevision bool
}

func (p *Project) selectGates(c *config, task string, names []string, occasion gate.Occasion) (*gate.Plan, error) {
	if len(c.Plan.Names()) == 0 {
		return nil, usage("no gates are defined, so nothing was checked", "add one to taskr.toml, such as [gates.test] with run = \"make test\"; `taskr init` starts the file")
	}
	if c.detected {
		c.announce.Do(func() {
			p.notice(task)("no taskr.toml: the gates are detected, and have no network; `taskr init` writes one")
		})
	}
	return c.Plan.Select(names, occasion)
}

// Gate returns a verdict. A failing gate is not an error, but having no gates is.
func (p *Project) Gate(ctx context.Context, o GateOptions) (gate.Verdict, error) {
	if o.Rev == "" {
		o.Task = cmp.Or(o.Task, p.inside)
	}
	o.Rev, o.Base = p.fromHere(o.Rev), p.fromHere(o.Base)
	if o.Task != "" {
		return p.gateTask(ctx, o)
	}
	c, err := p.loadConfig(p.repo, o.merging)
	if err != nil {
		return gate.Verdict{}, err
	}
	s, err := p.newCheckoutSite(c)
	if err != nil {
		return gate.Verdict{}, err
	}
	defer s.close()
	if o.NoCache {
		_ = worktree.RemoveAll(p.checkoutSite() + "/snapshot")
	}
	if o.Rev == "" {
		err = s.holdCheckout(ctx, o.Staged)
	} else {
		err = s.holdRevision(o.Rev, o.ownRevision)
	}
	if err != nil {
		return gate.Verdict{}, err
	}
	return s.verdict(ctx, o)
}

// fromHere resolves a revision as git would in the task that the project was opened in.
func (p *Project) fromHere(revision string) string {
	if p.inside == "" || !strings.HasPrefix(revision, "HEAD") && !strings.HasPrefix(revision, "@") {
		return revision
	}
	store, err := p.repo.Linked(idOf(p.inside), "").OpenStore("")
	if err != nil {
		return revision
	}
	defer store.Close()
	if commit, err := store.Resolve(revision); err == nil {
		return commit.String()
	}
	return revision
}

// holdRevision moves the site to one of the commit's own, away from the user's
// snapshots and build output, unless the commit is the user's.
func (s *site) holdRevision(revision string, own bool) (err error) {
	if s.commit, s.tree, err = resolveTree(s.store, revision); err != nil {
		return err
	}
	from, _ := s.repo.Ref("HEAD")
	if own {
		from, _ = s.repo.Ref(s.repo.Upstream(s.repo.Branch()))
	} else {
		s.store.Close()
		if s.store, err = s.repo.OpenStore(""); err != nil {
			return err
		}
		s.path = s.revisionSite(s.commit)
	}
	s.base = s.commit
	if !from.IsZero() {
		s.base, err = forkPoint(s.store, s.commit, from)
	}
	return err
}

// forkPoint returns the newest commit that tip builds on and other has.
func forkPoint(store *gitsafe.Store, tip, other gitsafe.Hash) (gitsafe.Hash, error) {
	own, err := store.Between(tip, other)
	for _, h := range own {
		c, _ := store.Commit(h)
		for _, parent := range slices.Backward(c.Parents) {
			if !slices.Contains(own, parent) {
				return parent, err
			}
		}
	}
	return tip, err
}

func (s *site) verdict(ctx context.Context, o GateOptions) (gate.Verdict, error) {
	plan, err := s.selectGates(s.config, s.task, o.Gates, o.Occasion)
	if err == nil && o.Base != "" {
		s.base, err = s.store.Resolve(o.Base)
	}
	if err != nil {
		return gate.Verdict{}, err
	}
	request := s.request(plan)
	request.NoCache, request.Jobs = o.NoCache, o.Jobs
	v, err := s.check(ctx, request)
	if err == nil && !o.NoBase {
		s.compareWithBase(ctx, &v)
	}
	return v, err
}

// compareWithBase finds out, as far as it can, whether the failures are the base's too.
func (s *site) compareWithBase(ctx context.Context, v *gate.Verdict) {
	tree, err := treeOf(s.store, s.base)
	if err != nil || s.base.IsZero() || tree == s.tree {
		return
	}
	known := func(name string) (gate.Status, bool) {
		value, _ := s.config.onBase.Load(s.base.String() + name)
		status, ok := value.(gate.Status)
		return status, ok
	}
	var unknown []string
	for _, r := range v.Gates {
		if _, ok := known(r.Name); !ok && r.Status == gate.Failed && r.Service == "" {
			unknown = append(unknown, r.Name)
		}
	}
	if len(unknown) > 0 {
		s.emit(Event{Task: s.task, Phase: "base", Attempt: s.attempt})
		for _, r := range s.onBase(ctx, tree, unknown) {
			s.config.onBase.Store(s.base.String()+r.Name, r.Status)
		}
	}
	for i, r := range v.Gates {
		if r.Status == gate.Failed {
			v.Gates[i].OnBase, _ = known(r.Name)
		}
	}
}

func (s *site) onBase(ctx context.Context, tree gitsafe.Hash, names []string) []gate.Result {
	base, err := s.newSite(s.config, s.revisionSite(s.base), "")
	plan, planErr := s.config.Plan.Select(names, "")
	if err != nil || planErr != nil {
		return nil
	}
	defer base.close()
	base.commit, base.tree, base.base = s.base, tree, s.base
	request := base.request(plan)
	request.Report = nil
	v, _ := base.check(ctx, request)
	return v.Gates
}

func (p *Project) gateTask(ctx context.Context, o GateOptions) (gate.Verdict, error) {
	t, err := p.open(o.Task)
	if err != nil {
		return gate.Verdict{}, err
	}
	defer t.close()
	c, err := p.loadConfig(t.origin, false)
	if err != nil {
		return gate.Verdict{}, err
	}
	s, err := t.currentSite(c, o.Staged)
	if err != nil {
		return gate.Verdict{}, err
	}
	if len(o.Gates) == 0 && !o.Staged {
		o.Occasion = cmp.Or(o.Occasion, gate.OnTask)
	}
	v, err := s.verdict(ctx, o)
	if err != nil {
		return v, err
	}
	return v, t.update(func() error {
		if !p.locks.Held("run "+t.Name) && t.State != Merged && len(t.Conflicts) == 0 && t.unfinished() == "" {
			t.takeVerdict(c, v)
		}
		return nil
	})
}

// takeVerdict joins a verdict with what is known of the same tree. A task has
// passed only when every gate for tasks has.
func (t *handle) takeVerdict(c *config, v gate.Verdict) {
	if v.Tree != t.Tree.String() {
		return
	}
	named := func(results []gate.Result, name string) int {
		return slices.IndexFunc(results, func(r gate.Result) bool { return r.Name == name })
	}
	var gates []gate.Result
	for _, name := range c.Plan.Names() {
		if i := named(v.Gates, name); i >= 0 {
			gates = append(gates, v.Gates[i])
		} else if i := named(t.Gates, name); i >= 0 && t.Isolation == v.Isolation {
			gates = append(gates, t.Gates[i])
		}
	}
	t.Gates, t.Setup, t.Isolation, t.Reason, t.State = gates, v.Setup, v.Isolation, "", Passed
	due, _ := c.Plan.Select(nil, gate.OnTask)
	switch {
	case slices.ContainsFunc(gates, func(r gate.Result) bool { return r.Status != gate.Passed }):
		t.State = Failed
	case len(gates) == 0 || slices.ContainsFunc(due.Names(), func(name string) bool { return named(gates, name) < 0 }):
		t.State = Unchecked
	}
}

func (r *record) verdict() gate.Verdict { return gate.Verdict{Gates: r.Gates, Setup: r.Setup} }

func (r *record) denials() []confine.Denial {
	all := append([]confine.Denial{}, r.Denials...)
	for _, result := range r.verdict().Failures() {
		for _, d := range result.Denials {
			if !slices.Contains(all, d) {
				all = append(all, d)
			}
		}
	}
	return all
}
