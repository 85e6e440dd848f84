package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/agent"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/tools"
)

// Config is a checkout's settings, joined with the user's and checked. It never changes.
type Config struct {
	user     *User
	checkout *gitsafe.Repo
	stateDir statedir.Repo
	project  *settings.Project
	detected bool
	tools    tools.User
	policy   *confine.Policy
	copies   []Copy
	// installedCopies finds where the user has installed the project, once.
	installedCopies func() tools.Copies
}

// newConfig builds the policy, and checks every grant against the machine.
func (l *Loader) newConfig(checkout *gitsafe.Repo, f *file) (*Config, error) {
	c := &Config{user: l.User, checkout: checkout, stateDir: l.Dir, project: f.project, detected: f.detected, tools: f.tools}
	var grants []confine.Grant
	for _, from := range c.grantFiles() {
		if err := from.checkCaches(); err != nil {
			return nil, err
		}
		copies, err := l.readCopies(checkout, f, from)
		if err != nil {
			return nil, err
		}
		c.copies = append(c.copies, copies...)
		grants = append(grants, from.policyGrants()...)
	}
	var err error
	c.policy, err = l.NewPolicy(grants)
	if err != nil {
		return nil, c.locateGrant(err)
	}
	c.installedCopies = sync.OnceValue(func() tools.Copies { return c.tools.FindCopies(readGrants(c.policy)) })
	if err := c.checkLinksToGrants(); err != nil {
		return nil, err
	}
	if err := c.checkLinksToCaches(); err != nil {
		return nil, err
	}
	if err := c.user.checkCertificates(); err != nil {
		return nil, err
	}
	l.warnOfExposure(c.policy)
	// A fault in a registry's settings shows now, before anything is created.
	if _, err := c.Layout(""); err != nil {
		return nil, err
	}
	return c, nil
}

// User returns the user's side of the settings.
func (c *Config) User() *User { return c.user }

// Checkout is the view from the checkout whose settings these are.
func (c *Config) Checkout() *gitsafe.Repo { return c.checkout }

// Detected reports whether there is no taskr.toml, so that the gates were detected.
func (c *Config) Detected() bool { return c.detected }

// Policy is the one policy of agent, setup and gates.
func (c *Config) Policy() *confine.Policy { return c.policy }

// Gates returns all the gates, with setup.
func (c *Config) Gates() *gate.Plan { return c.project.Plan }

// GatesFor names the gates that are due on an occasion, with those that they need.
func (c *Config) GatesFor(occasion gate.Occasion) ([]string, error) {
	plan, err := c.Gates().Select(nil, occasion)
	if err != nil {
		return nil, err
	}
	return plan.Names(), nil
}

// Services are all that are defined. They run beside the agent.
func (c *Config) Services() []confine.Service { return c.project.Served }

// Attempts is how often the agent may run, if the settings say.
func (c *Config) Attempts() (attempts int, set bool) {
	if c.project.Attempts == nil {
		return 0, false
	}
	return *c.project.Attempts, true
}

// MaxTokens is how many a task may use, or zero if the settings have no limit.
func (c *Config) MaxTokens() int64 {
	if limit := cmp.Or(c.project.MaxTokens, c.user.file.MaxTokens); limit != nil {
		return *limit
	}
	return 0
}

// MergeStrategy is the one that the settings choose, if they do.
func (c *Config) MergeStrategy() string {
	return cmp.Or(c.project.Merge.Strategy, c.user.file.Merge.Strategy)
}

// Timeouts bound each run of a headless agent, and its silence. They are zero if the settings have none.
func (c *Config) Timeouts() (total, idle time.Duration) {
	return cmp.Or(c.project.Total, c.user.file.Total), cmp.Or(c.project.Idle, c.user.file.Idle)
}

// Locate gives a fault in a gate's definition its file and line.
func (c *Config) Locate(err error) error { return c.project.Locate(err) }

// FindAgent returns a preset, or an agent that either file defines.
func (c *Config) FindAgent(name string) (*agent.Agent, error) {
	defined := map[string]settings.Agent{}
	for _, from := range c.grantFiles() {
		maps.Copy(defined, from.grants.Agents)
	}
	return agent.Find(name, defined)
}

// OpenAgent finds an agent and its credential. With no name that is the one
// that the settings choose, or else the first preset that is installed.
// With no model it gets that of the settings, if they have one for it.
func (c *Config) OpenAgent(name, model string) (*agent.Session, error) {
	name = cmp.Or(name, c.project.Agent, c.user.file.Agent)
	if name == "" {
		name = installedAgent(c.policy)
	}
	if name == "" {
		hint := "install one of " + strings.Join(agent.Presets(), ", ") + ", or give a command after --"
		return nil, problem.Usage("no agent is installed or chosen", hint)
	}
	found, err := c.FindAgent(name)
	if err != nil {
		return nil, err
	}
	program := slices.Concat(found.Run, found.Interactive)[0]
	if _, err := c.policy.LookPath(program); err != nil {
		return nil, found.NotInstalled(program)
	}
	host := c.user.AgentHost()
	host.Checkout = c.checkout.Root
	host.Writable = c.user.sandboxesWrite(c.grantFiles())
	for _, checkout := range c.checkout.Checkouts() {
		host.Checkouts = append(host.Checkouts, checkout.Root)
	}
	return found.Open(host, cmp.Or(model, c.modelFor(name)))
}

// modelFor returns the model that the settings choose. That of a file which names another agent does not count.
func (c *Config) modelFor(name string) string {
	if c.project.Model != "" && cmp.Or(c.project.Agent, name) == name {
		return c.project.Model
	}
	return c.user.modelFor(name)
}

func installedAgent(policy *confine.Policy) string {
	for _, name := range agent.Presets() {
		if _, err := policy.LookPath(name); err == nil {
			return name
		}
	}
	return ""
}
