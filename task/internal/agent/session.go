package agent

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

// Session is an agent with its credential: its part of one task's sandbox.
type Session struct {
	*Agent
	// CommandOptions are set by Join, and belong in confine.Command.Options. They
	// hold placeholders, which are not replaced in a command's Args.
	CommandOptions []string

	// Model is the one that was chosen for the task. Without it the agent chooses.
	Model string

	host Host
	// At most one of model and sharedLogin is set. With neither, taskr has no part in signing in.
	model       *model
	sharedLogin string // the subscription's file, which all tasks share
}

// Open finds the agent's credential.
func (a *Agent) Open(host Host, model string) (*Session, error) {
	if strings.ContainsFunc(model, isNotVisibleASCII) {
		return nil, &Error{Problem: fmt.Sprintf("%q is not the name of a model", model), Remedy: "give one word, as the agent's own --model takes it"}
	}
	s := &Session{Agent: a, Model: model, host: host}
	if err := s.findCredential(); err != nil {
		return nil, err
	}
	return s, nil
}

// Upstream returns the model's host, if taskr stands between it and the agent.
func (s *Session) Upstream() string {
	if s.model == nil {
		return ""
	}
	return s.model.endpoint.Upstream.Host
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
	if s.model != nil {
		add("network", "its model, with the key added outside", s.model.endpoint.Upstream.Redacted())
		add("credential", s.model.credential.source, s.model.endpoint.Upstream.Redacted())
	}
	if s.sharedLogin != "" {
		add("write", "its subscription login", s.sharedLogin)
		add("network", "its subscription login", s.subscription.hosts...)
	}
	return grants
}

// Join adds the agent to a layout. The agent keeps its settings and its
// conversation in the directory state, which Join creates the first time.
func (s *Session) Join(l *confine.Layout, state string) error {
	needs := &setup{host: s.host, stateDir: state, workDir: l.Dir, stateFiles: map[string]string{}}
	for _, name := range s.grantedVariables {
		if value, isSet := s.host.Env[name]; isSet {
			needs.setenv(name, confine.Verbatim(value))
		}
	}
	if s.configure != nil {
		if err := s.configure(s, needs); err != nil {
			return fmt.Errorf("write the settings of agent %s: %w", s.Name, err)
		}
	}

	if s.Model != "" {
		needs.setenv("TASKR_MODEL", confine.Verbatim(s.Model))
	}

	s.CommandOptions = needs.options
	l.Env = append(l.Env, needs.env...)
	l.Network = append(l.Network, s.grantedHosts...)
	l.Write = append(l.Write, state)
	maps.Copy(l.Files, needs.homeFiles)
	if s.model != nil {
		l.Endpoints = append(l.Endpoints, s.model.endpoint)
	}
	if s.sharedLogin != "" {
		l.Write = append(l.Write, s.sharedLogin)
		l.Network = append(l.Network, s.subscription.hosts...)
	}

	// Once the agent has had the directory, it may hold links that lead anywhere,
	// so taskr never writes into it again.
	if _, err := os.Lstat(state); err == nil {
		return nil
	}
	return s.createState(state, needs.stateFiles)
}

// createState fills a draft and renames it, so that the directory appears whole or not at all.
func (s *Session) createState(state string, files map[string]string) error {
	draft := state + ".draft"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := os.MkdirAll(draft, 0o700); err != nil {
		return err
	}
	for name, content := range files {
		if err := writePrivate(filepath.Join(draft, name), []byte(content)); err != nil {
			return err
		}
	}
	// The link is made even while a key is in use, since the user may sign in later.
	if s.subscription != nil {
		link := filepath.Join(draft, s.subscription.inState)
		if err := os.MkdirAll(filepath.Dir(link), 0o700); err != nil {
			return err
		}
		if err := os.Symlink(s.host.loginFile(s.Name), link); err != nil {
			return err
		}
	}
	return os.Rename(draft, state)
}

// writePrivate writes a file, and any directory above it, for the user alone.
func writePrivate(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

// A setup collects what an agent's program needs in one sandbox.
type setup struct {
	host     Host
	stateDir string
	workDir  string

	env     []string
	options []string
	// stateFiles are the first contents of stateDir, by their names below it.
	stateFiles map[string]string
	// homeFiles are written into the private home before each run.
	homeFiles map[string]string
}

func (s *setup) setenv(name, value string) {
	s.env = append(s.env, name+"="+value)
}

// passOn gives the agent a variable of the user's, unless it is empty.
func (s *setup) passOn(host Host, name string) {
	if value := host.Env[name]; value != "" {
		s.setenv(name, confine.Verbatim(value))
	}
}

// inherit copies a file or directory of the user's into the state, under the name to.
// It leaves out what is missing, unreadable, too large or named with a leading dot,
// and what lies behind a link that a task could have made.
func (s *setup) inherit(from, to string) {
	if !s.host.mayFollow(from) {
		return
	}
	if data, err := settings.Read(from, settings.MaxSize); err == nil {
		s.stateFiles[to] = string(data)
		return
	}
	const maxDepth = 8 // links are followed, and may form a cycle
	if strings.Count(to, "/") >= maxDepth {
		return
	}
	entries, _ := os.ReadDir(from) // what is no readable directory has none
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			s.inherit(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()))
		}
	}
}
