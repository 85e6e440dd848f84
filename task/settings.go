package task

import (
	"cmp"
	"slices"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

// Schema returns the JSON Schema of taskr.toml.
func Schema() string { return settings.Schema }

// Init writes and trusts settings for the project that it detects, and returns their path and text.
// If the checkout's .npmrc had a say in the grants, they are trusted only if [Options.Trust] agrees.
func (p *Project) Init() (path, text string, err error) {
	op, err := p.begin()
	if err != nil {
		return "", "", err
	}
	return op.settings.Init()
}

// Suggest returns what [Project.Init] would, also beside an existing file. It neither writes nor trusts anything.
func (p *Project) Suggest() (path, text string, err error) {
	op, err := p.begin()
	if err != nil {
		return "", "", err
	}
	return op.settings.Suggest()
}

// Trust accepts the grants in the checkout's settings, and returns them.
func (p *Project) Trust() ([]string, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	return op.settings.Trust()
}

// Allow adds grants to the checkout's settings and keeps their comments. The
// file stays trusted if it was.
func (p *Project) Allow(grants []confine.Grant) error {
	op, err := p.begin()
	if err != nil {
		return err
	}
	return op.settings.Allow(grants)
}

// Grants returns all that a run may read, write and reach: in a task if one is
// named, and otherwise in the checkout's gates, with the credential
// of the agent that the settings choose.
func (p *Project) Grants(name string) ([]confine.Grant, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	if name := cmp.Or(name, p.currentTask); name != "" {
		return op.taskGrants(name)
	}
	c, err := op.settings.Load(op.repo)
	if err != nil {
		return nil, err
	}
	grants, err := c.Describe(op.state.CheckoutGates(op.repo.Root).Sandbox())
	if err != nil {
		return nil, err
	}
	isOtherKind := func(grant confine.Grant) bool { return grant.Kind != "credential" }
	return append(grants, slices.DeleteFunc(agentGrants(c, "", ""), isOtherKind)...), nil
}

// agentAlone begins the origin of a grant that setup and gates do not get.
const agentAlone = "the agent alone: "

// agentGrants lists what an agent gets beyond the policy. One that cannot be started just now gets nothing.
func agentGrants(c *config.Config, name, model string) []confine.Grant {
	session, err := c.OpenAgent(name, model)
	if err != nil {
		return nil
	}
	grants := session.Grants()
	for i := range grants {
		grants[i].Origin = agentAlone + grants[i].Origin
	}
	return grants
}

func (op *operation) taskGrants(name string) ([]confine.Grant, error) {
	r, err := op.tasks.Read(name)
	if err != nil {
		return nil, err
	}
	c, err := op.settings.Load(op.tasks.Origin(r))
	if err != nil {
		return nil, err
	}
	dir := op.state.Task(name)
	grants, err := c.Describe(dir.Sandbox())
	if err != nil || r.Agent == "" {
		return grants, err
	}
	grants = append(grants, confine.Grant{Kind: "write", Value: dir.AgentState(r.Agent), Origin: agentAlone + "its state"})
	return append(grants, agentGrants(c, r.Agent, r.Model)...), nil
}
