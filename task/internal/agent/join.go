package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/confine"
)

// Join adds the agent to a layout. The agent keeps its settings and its
// conversation in the directory state, which Join creates the first time.
func (s *Session) Join(l *confine.Layout, state string) error {
	needs, err := s.needs(state, cmp.Or(l.Alias, l.Dir))
	if err != nil {
		return err
	}
	s.options = needs.options
	for _, name := range slices.Sorted(maps.Keys(needs.env)) {
		l.Env = append(l.Env, name+"="+needs.env[name])
	}
	l.Network = append(l.Network, s.grantedHosts...)
	l.Write = append(l.Write, state)
	maps.Copy(l.Files, needs.homeFiles)
	for _, r := range s.routes {
		l.Endpoints = append(l.Endpoints, r.endpoint)
	}
	if err := s.prepareState(needs, l.Home); err != nil {
		return fmt.Errorf("prepare the directory of agent %s: %w", s.Name, err)
	}
	if !s.sharesLogin {
		return nil
	}

	if err := s.adoptOldLogin(s.own.host); err != nil {
		return fmt.Errorf("move the login of agent %s: %w", s.Name, err)
	}
	login := s.loginFile(s.own.host)
	l.Write = append(l.Write, filepath.Dir(login))
	l.Network = append(l.Network, s.subscription.hosts...)
	return sharedDir(state).symlink(login, s.subscription.inState)
}

func (s *Session) needs(state, workDir string) (*setup, error) {
	needs := &setup{
		own:        s.own,
		stateDir:   state,
		workDir:    workDir,
		env:        map[string]string{},
		stateFiles: map[string][]byte{},
		stateLinks: map[string]string{},
		homeFiles:  map[string]string{},
		homeLinks:  map[string]string{},
	}
	for _, name := range s.grantedVariables {
		if granted, isSet := s.own.variables[name]; isSet {
			needs.setenv(name, confine.Verbatim(granted.value))
		}
	}
	if s.Model != "" {
		needs.setenv("TASKR_MODEL", confine.Verbatim(s.Model))
	}
	if s.program == nil {
		return needs, nil
	}
	if err := s.program.configure(s, needs); err != nil {
		return nil, fmt.Errorf("write the settings of agent %s: %w", s.Name, err)
	}
	return needs, nil
}

// prepareState writes the agent's settings, as they are now.
func (s *Session) prepareState(needs *setup, home string) error {
	state := sharedDir(needs.stateDir)
	if _, err := os.Lstat(needs.stateDir); err != nil {
		if err := s.createState(needs.stateDir); err != nil {
			return err
		}
	}
	for name, content := range needs.stateFiles {
		if err := state.writeFile(name, content); err != nil {
			return err
		}
	}
	for name, inHome := range needs.stateLinks {
		if err := state.symlink(filepath.Join(home, inHome), name); err != nil {
			return err
		}
	}
	for name, inState := range needs.homeLinks {
		target := filepath.Join(needs.stateDir, inState)
		if _, err := os.Lstat(target); err != nil {
			continue // the user has no such thing
		}
		if err := sharedDir(home).symlinkIfFree(target, name); err != nil {
			return err
		}
	}
	return nil
}

// createState copies the user's files to a draft and renames it, so that the directory appears whole or not at all.
func (s *Session) createState(state string) error {
	draft := state + ".draft"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := os.MkdirAll(draft, 0o700); err != nil {
		return err
	}
	for _, file := range s.own.expand(s.own.inherited) {
		if err := file.copyInto(draft); err != nil {
			return fmt.Errorf("copy %s: %w", file.from, err)
		}
	}
	return os.Rename(draft, state)
}

// A setup collects what an agent's program needs in one sandbox. All of it is made anew before each run.
type setup struct {
	own      *ownSetup
	stateDir string
	workDir  string

	// Placeholders are replaced in env, options and homeFiles.
	env     map[string]string
	options []string
	// stateFiles lie below stateDir, and homeFiles below the private home.
	stateFiles map[string][]byte
	homeFiles  map[string]string
	// stateLinks lead from names in the state to names in the home, and homeLinks the other way.
	stateLinks map[string]string
	homeLinks  map[string]string
}

func (s *setup) setenv(name, value string) { s.env[name] = value }

// passOn gives the agent those of the user's variables that match some patterns. They must hold no secrets.
func (s *setup) passOn(patterns ...string) {
	for name, v := range s.own.variables {
		if v.value != "" && matchesAny(patterns, name) {
			s.setenv(name, confine.Verbatim(v.value))
		}
	}
}

// addJSON adds a file to the state.
func (s *setup) addJSON(name string, content document) error {
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	s.stateFiles[name] = text
	return nil
}
