package task

import (
	"errors"

	"github.com/taskr-dev/taskr/task/internal/agent"
	"github.com/taskr-dev/taskr/task/internal/config"
)

// AgentSetup says what the agent of a new task would get of the user's own set-up. It holds no secret.
type AgentSetup struct {
	Agent     string          `json:"agent"`
	Endpoints []AgentEndpoint `json:"endpoints"`
	// Model is empty if the agent is left to its default.
	Model       string `json:"model"`
	ModelSource string `json:"model_source"`
	// Settings are the agent's files that taskr has read, and Files those that a task gets a copy of.
	Settings []string `json:"settings"`
	Files    []string `json:"files"`
	// Variables names those of the user's that the agent gets, beside the policy's.
	Variables  []string        `json:"variables"`
	MCPServers []string        `json:"mcp_servers"`
	LeftBehind []AgentOmission `json:"left_behind"`
}

// AgentEndpoint is a place that an agent's requests go to. The sources are for people.
type AgentEndpoint struct {
	Address       string `json:"address"`
	AddressSource string `json:"address_source"`
	// KeySource is empty for a server that gets no key.
	KeySource string `json:"key_source"`
	// KeyIsVisible means that the agent, and its commands, can read the credential.
	KeyIsVisible bool `json:"key_is_visible"`
	// Headers names those that are added outside the sandbox.
	Headers []string `json:"headers"`
}

// AgentOmission is something of the user's own set-up that a task does not get.
type AgentOmission struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

// AgentSetup describes an agent as the repository in [Options.Dir] would run it,
// or by the user's own settings if there is no repository. It runs nothing.
// For an agent that lacks only a key, it returns the description beside the error.
func (a *Account) AgentSetup(name string) (AgentSetup, error) {
	session, openErr := a.openAgent(name)
	if refusal, found := errors.AsType[*agent.Error](openErr); found {
		session = refusal.Unconnected
	}
	if session == nil {
		return AgentSetup{}, openErr
	}
	report, err := session.Report()
	if err != nil {
		return AgentSetup{}, err
	}
	setup := AgentSetup{
		Agent:      session.Name,
		Endpoints:  []AgentEndpoint{},
		Model:      report.Model,
		Settings:   append([]string{}, report.Settings...),
		Files:      append([]string{}, report.Files...),
		Variables:  append([]string{}, report.Variables...),
		MCPServers: append([]string{}, report.Servers...),
		LeftBehind: []AgentOmission{},
	}
	if report.Model != "" {
		setup.ModelSource = report.ModelSource
	}
	for _, endpoint := range report.Endpoints {
		endpoint.Headers = append([]string{}, endpoint.Headers...)
		setup.Endpoints = append(setup.Endpoints, AgentEndpoint(endpoint))
	}
	for _, omission := range report.LeftBehind {
		setup.LeftBehind = append(setup.LeftBehind, AgentOmission(omission))
	}
	return setup, openErr
}

func (a *Account) openAgent(name string) (*agent.Session, error) {
	c, inRepository, err := a.repositoryConfig()
	if err != nil {
		return nil, err
	}
	if inRepository {
		return c.OpenAgent(name, "")
	}
	user, err := a.loadUser()
	if err != nil {
		return nil, err
	}
	return user.OpenAgent(name)
}

// findAgent looks in the repository's settings for an agent that the user's own do not know.
func (a *Account) findAgent(user *config.User, name string) (*agent.Agent, error) {
	found, unknown := user.FindAgent(name)
	if unknown == nil {
		return found, nil
	}
	c, inRepository, err := a.repositoryConfig()
	if err != nil {
		return nil, err
	}
	if !inRepository {
		return nil, unknown
	}
	return c.FindAgent(name)
}

// repositoryConfig returns the settings of the repository in Options.Dir, if there is one.
func (a *Account) repositoryConfig() (c *config.Config, found bool, err error) {
	p := &Project{Account: a}
	if err := p.discover(a.opened.Home()); err != nil {
		return nil, false, nil //nolint:nilerr // an account needs no repository
	}
	p.state = a.opened.Home().Repo(p.repo.CommonDir)
	op, err := p.begin()
	if err != nil {
		return nil, false, err
	}
	c, err = op.settings.Load(op.repo)
	return c, true, err
}
