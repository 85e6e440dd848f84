// Package agent knows how to start coding agents with state of their own and
// without their keys.
package agent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

// Error means that an agent cannot be started as it is set up.
type Error struct{ Problem, Remedy string }

func (e *Error) Error() string { return e.Problem }

// Hint gives the next step.
func (e *Error) Hint() string { return e.Remedy }

// Agent is a preset or a definition from the settings.
type Agent struct {
	Name string
	// Run and Resume take the prompt on stdin. The other two need a terminal.
	Run, Resume, Interactive, InteractiveResume []string

	install   string
	network   []string
	passed    []string
	providers []provider
	// login is the file of a rotating subscription, below the user's home and below the state.
	login      [2]string
	loginHosts []string
	configure  func(*Session)
}

// Host is what an agent takes from the user.
type Host struct {
	Env map[string]string
	// Keys is the directory that `taskr login` writes.
	Keys string
}

// Find returns an agent. A definition that has a preset's name changes that preset.
func Find(name string, defined map[string]settings.Agent) (*Agent, error) {
	own, isDefined := defined[name]
	a, isPreset := presets()[name]
	if !isPreset && len(own.Run.Args)+len(own.Interactive.Args) == 0 {
		if isDefined {
			return nil, &Error{"agent " + name + " has no command", "add run under [agents." + name + "]"}
		}
		names := append(Presets(), slices.Sorted(maps.Keys(defined))...)
		return nil, &Error{fmt.Sprintf("unknown agent %q", name), "use one of " + strings.Join(names, ", ") + ", or define it under [agents]"}
	}
	a.Name, a.network, a.passed = name, own.Network, own.Env
	if own.Run.Args != nil {
		a.Run, a.Resume = own.Run.Args, nil
	}
	if own.Resume.Args != nil {
		a.Resume = own.Resume.Args
	}
	if own.Interactive.Args != nil {
		a.Interactive, a.InteractiveResume = own.Interactive.Args, nil
	}
	if own.Provider != "" {
		p, known := providers()[own.Provider]
		if !known {
			return nil, &Error{fmt.Sprintf("unknown provider %q", own.Provider), "use anthropic, openai or google"}
		}
		if a.providers = []provider{p}; !isPreset {
			a.configure = func(s *Session) { s.set(p.keys[0], s.key(), p.baseVariable, s.baseURL()) }
		}
	}
	return &a, nil
}

// NotInstalled explains a program that is missing.
func (a *Agent) NotInstalled(program string) error {
	return &Error{
		fmt.Sprintf("agent %s is not installed: %q is not on PATH", a.Name, program),
		cmp.Or(a.install, "install it, or correct [agents."+a.Name+"]"),
	}
}

// Session is an agent's part of one task's sandbox.
type Session struct {
	*Agent
	host     Host
	provider provider
	endpoint *confine.Endpoint
	oauth    bool
	shared   string // the login file that all tasks share

	state, dir string
	env        []string
	// seeds are the state's first files, and home those of each run's private home.
	seeds, home map[string]string
	// CommandOptions belong in confine.Command.Options. They hold placeholders,
	// which are not replaced in a command's Args.
	CommandOptions []string
}

// Open finds the agent's credential.
func (a *Agent) Open(host Host) (*Session, error) {
	s := &Session{Agent: a, host: host}
	if err := s.findCredential(); err != nil {
		return nil, err
	}
	return s, nil
}

// Join adds the agent to a layout, with its state in a directory that is seeded the first time.
func (s *Session) Join(l *confine.Layout, state string) error {
	s.state, s.dir, s.env, s.seeds, s.CommandOptions = state, l.Dir, nil, map[string]string{}, nil
	for _, name := range s.passed {
		if value, ok := s.host.Env[name]; ok {
			s.set(name, confine.Verbatim(value))
		}
	}
	if s.configure != nil {
		s.configure(s)
	}
	l.Env, l.Network, l.Write = append(l.Env, s.env...), append(l.Network, s.network...), append(l.Write, state)
	maps.Copy(l.Files, s.home)
	if s.endpoint != nil {
		l.Endpoints = append(l.Endpoints, *s.endpoint)
	}
	if s.shared != "" {
		l.Write, l.Network = append(l.Write, s.shared), append(l.Network, s.loginHosts...)
	}
	// Once the agent has had the directory, it may hold links that lead anywhere.
	if _, err := os.Lstat(state); err == nil {
		return nil
	}
	draft := state + ".draft"
	err := errors.Join(os.RemoveAll(draft), os.MkdirAll(draft, 0o700))
	for name, content := range s.seeds {
		path := filepath.Join(draft, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
	if link := filepath.Join(draft, s.login[1]); s.login[1] != "" {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(s.host.loginFile(s.Name), link))
	}
	if err != nil {
		return err
	}
	return os.Rename(draft, state)
}

func (s *Session) set(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		s.env = append(s.env, pair[0]+"="+pair[1])
	}
}

// inherit seeds the state with a file or directory of the user's.
func (s *Session) inherit(from, to string) {
	if data, err := settings.Read(from, settings.MaxSize); err == nil {
		s.seeds[to] = string(data)
		return
	}
	entries, _ := os.ReadDir(from)
	for _, entry := range entries {
		if strings.Count(to, "/") < 8 && entry.Name()[0] != '.' {
			s.inherit(from+"/"+entry.Name(), to+"/"+entry.Name())
		}
	}
}
