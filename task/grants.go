package task

import (
	"cmp"

	"github.com/taskr-dev/taskr/confine"
)

// Grants returns all that a run may read, write and reach: in a task if one is
// named, and otherwise in the checkout's gates.
func (p *Project) Grants(name string) ([]confine.Grant, error) {
	repo, place, agentName := p.repo, p.checkoutSite(), ""
	if name = cmp.Or(name, p.inside); name != "" {
		t, err := p.open(name)
		if err != nil {
			return nil, err
		}
		defer t.close()
		repo, place, agentName = t.origin, t.path, t.Agent
	}
	c, err := p.config(repo)
	if err != nil {
		return nil, err
	}
	l, err := p.layout(c, place, place+"/work")
	grants := c.policy.Grants()
	add := func(kind, value, origin string) {
		grants = append(grants, confine.Grant{Kind: kind, Value: value, Origin: origin})
	}
	add("write", l.Dir, "the worktree")
	add("write", l.Home, "the private home")
	add("write", place+"/meta/git", "the private git directory")
	add("write", "$TMPDIR", "private to each run")
	add("read", p.repo.CommonDir+"/objects", "the repository's history")
	for _, cache := range l.Caches {
		add("read", cache.Source, "caches")
	}
	for _, path := range c.copyPaths() {
		add("copy", path, "copy")
	}
	for _, e := range l.Endpoints {
		add("network", e.Upstream.String(), "registries: reads only, with the token added outside")
	}
	if agentName != "" {
		add("write", place+"/agents/"+slug(agentName), "the agent alone: its state")
		if session, err := p.openAgent(c, agentName); err == nil {
			for _, g := range session.Grants() {
				add(g.Kind, g.Value, "the agent alone: "+g.Origin)
			}
		}
	}
	return grants, err
}
