package agent

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/confine"
)

// Session is an agent with its way to a model: its part of one task's sandbox.
type Session struct {
	*Agent
	// Model is the one that was chosen for the task. Without it the agent chooses.
	Model string

	own *ownSetup
	// The agent reaches its model through routes, with the login that all tasks share,
	// or by its own grants. Then direct names the provider. Only opencode can have several ways.
	routes      []route
	sharesLogin bool
	direct      string
	// ownModel is what the user's own set-up chooses, for people.
	ownModel variable
	// servers are the user's definitions of the MCP servers that the agent gets.
	servers document
	// options are set by Join. They go before the arguments of a preset's own command.
	options []string
}

// Open reads the user's own set-up of the agent, and finds its credential. The model may be empty.
func (a *Agent) Open(host Host, model string) (*Session, error) {
	if strings.ContainsFunc(model, isNotVisibleASCII) {
		return nil, &Error{Problem: fmt.Sprintf("%q is not the name of a model", model), Remedy: "give one word, as the agent's own --model takes it"}
	}
	s := &Session{Agent: a, Model: model, own: newOwnSetup(host)}
	if a.program == nil {
		return s, nil
	}
	a.program.load(s.own)
	err := a.program.connect(s)
	// A file that could not be read explains whatever else is missing.
	if s.own.err != nil {
		return nil, s.own.err
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// chooseServers takes the MCP servers that the agent's definition names from those that the user has defined.
func (s *Session) chooseServers(defined document, where string) error {
	s.servers = document{}
	for _, name := range s.namedServers {
		if defined.table(name) == nil {
			return &Error{
				Problem: fmt.Sprintf("[agents.%s] names the MCP server %q, which is not in %s", s.Name, name, where),
				Remedy:  fmt.Sprintf("add it with `%s mcp add`, or take it out of mcp", s.Name),
			}
		}
		s.servers[name] = defined[name]
	}
	for _, name := range defined.keys() {
		if s.servers[name] == nil {
			s.own.omit("the MCP server "+name, "mcp under [agents."+s.Name+"] does not name it")
		}
	}
	return nil
}

// noteProjectModel takes the model that a file in the checkout names, if any. The agent reads that file itself.
func (s *Session) noteProjectModel(file, model string) {
	if model != "" {
		s.ownModel = variable{value: model, source: "the checkout's " + file}
	}
}

// Upstream returns the model's host, if taskr stands between it and the agent.
func (s *Session) Upstream() string {
	if len(s.routes) == 0 {
		return ""
	}
	return s.routes[0].endpoint.Upstream.Host
}

// Grants lists what the agent gets beyond the policy.
func (s *Session) Grants() []confine.Grant {
	var grants []confine.Grant
	add := func(kind, origin string, values ...string) {
		for _, value := range values {
			grants = append(grants, confine.Grant{Kind: kind, Value: value, Origin: origin})
		}
	}
	add("network", "agents."+s.Name, s.grantedHosts...)
	add("env", "agents."+s.Name, s.grantedVariables...)
	for _, r := range s.routes {
		add("network", "its model, with the key added outside", r.publicURL())
		if r.key.value != "" {
			add("credential", r.key.source, r.publicURL())
		}
	}
	if s.sharesLogin {
		add("write", "its subscription login", filepath.Dir(s.loginFile(s.own.host)))
		add("network", "its subscription login", s.subscription.hosts...)
	}
	return grants
}
