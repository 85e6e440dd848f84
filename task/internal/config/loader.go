// Package config gives an operation its settings: the user's own, joined with
// a checkout's taskr.toml, trusted and checked.
//
// Settings come from the user's checkout, never from a task. Each operation has
// a [Loader] of its own, so it sees the files as they are when it begins and is
// not affected by what lands while it runs. Every policy comes from [Loader.NewPolicy].
package config

import (
	"sync"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// Loader reads each checkout's settings once. It is safe for concurrent use.
type Loader struct {
	User *User
	// Repo is the view from the checkout that taskr was run in.
	Repo   *gitsafe.Repo
	Dir    statedir.Repo
	Events event.Sink
	// Revision, if set, is the revision whose taskr.toml counts.
	Revision string
	// Merging says that git is about to commit a merge, and has not yet left a sign of it.
	Merging bool
	// AskTrust is asked about grants that the user has not accepted. If it is nil, they are refused.
	AskTrust func(path string, grants []string) bool

	mu      sync.Mutex
	files   map[string]*file   // by the checkout's git directory
	configs map[string]*Config // likewise
}

// Load returns the settings of one of the repository's checkouts. It fails
// unless the user trusts their grants and the kernel can enforce their policy.
func (l *Loader) Load(checkout *gitsafe.Repo) (*Config, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.configs[checkout.GitDir]; c != nil {
		return c, nil
	}
	f, err := l.fileOf(checkout)
	if err != nil {
		return nil, err
	}
	if err := l.requireTrust(f); err != nil {
		return nil, err
	}
	c, err := l.newConfig(checkout, f)
	if err != nil {
		return nil, err
	}
	if err := c.policy.Check(); err != nil {
		return nil, err
	}
	if l.configs == nil {
		l.configs = map[string]*Config{}
	}
	l.configs[checkout.GitDir] = c
	return c, nil
}

// fileOf returns a checkout's taskr.toml, neither trusted nor checked. The caller holds l.mu.
func (l *Loader) fileOf(checkout *gitsafe.Repo) (*file, error) {
	if f := l.files[checkout.GitDir]; f != nil {
		return f, nil
	}
	f, err := l.readFile(checkout)
	if err != nil {
		return nil, err
	}
	f.tools = l.User.tools().In(checkout.Root)
	if l.files == nil {
		l.files = map[string]*file{}
	}
	l.files[checkout.GitDir] = f
	return f, nil
}

func (l *Loader) untrustedFile(checkout *gitsafe.Repo) (*file, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fileOf(checkout)
}

// Plan returns the definitions of the checkout that taskr was run in, to be shown. That needs no trust.
func (l *Loader) Plan() (*gate.Plan, error) {
	f, err := l.untrustedFile(l.Repo)
	if err != nil {
		return nil, err
	}
	return f.project.Plan, nil
}

// LacksGates reports whether a checkout's settings can be read, and have no gate for an occasion.
func (l *Loader) LacksGates(checkout *gitsafe.Repo, occasion gate.Occasion) bool {
	f, err := l.untrustedFile(checkout)
	if err != nil {
		return false
	}
	due, err := f.project.Plan.Select(nil, occasion)
	return err == nil && len(due.Names()) == 0
}
