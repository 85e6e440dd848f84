// Package task runs a task's life: a worktree on a branch of its own, an agent
// and gates under one confinement, and a merge of the tree that passed.
//
// Everything that could execute what a task wrote runs confined, git included.
// Policy and gates come from the user's checkout, never from a task. Data is
// written before the references to it, so after a kill at any point the next
// call recovers and no work is lost.
//
// Errors have a Hint method that gives the next step; [Classify] sorts them.
package task

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/agent"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/worktree"
)

// Options say where and as whom to work.
type Options struct {
	// Dir lies in a checkout, or in a task's worktree.
	Dir     string
	Environ []string
	// Isolation, if set, outranks TASKR_ISOLATION and the user's settings.
	Isolation confine.Isolation
	// SettingsFrom, if set, is the revision whose taskr.toml counts.
	SettingsFrom string
	// Trust is asked about a file's grants that the user has not yet accepted.
	// If it is nil, they are refused.
	Trust func(path string, grants []string) bool
	// Events, if set, learns of progress. It may be called from several goroutines.
	Events func(Event)
}

// Event is one step of progress. One of Notice, Phase and Gate is set.
type Event struct {
	Task   string
	Notice string
	// Phase is setup, agent, gates, base, merge or paused, or a [State] when a run has ended.
	Phase   string
	Attempt int
	Gate    *gate.Result
}

// Account is the user's side of taskr, which needs no repository.
type Account struct {
	options   Options
	env       map[string]string
	home      string
	configDir string
	user      *settings.User
}

// OpenAccount reads the user's own settings.
func OpenAccount(o Options) (*Account, error) {
	a := &Account{options: o, env: map[string]string{}}
	for _, variable := range o.Environ {
		name, value, _ := strings.Cut(variable, "=")
		a.env[name] = value
	}
	a.configDir = cmp.Or(a.env["XDG_CONFIG_HOME"], a.env["HOME"]+"/.config") + "/taskr"
	a.home = cmp.Or(a.env["TASKR_HOME"], cmp.Or(a.env["XDG_STATE_HOME"], a.env["HOME"]+"/.local/state")+"/taskr")
	if !filepath.IsAbs(a.home) || a.home == "/.local/state/taskr" {
		return nil, usage("there is no place for taskr's state", "set HOME, or TASKR_HOME to an absolute path")
	}
	a.home = withoutLinks(filepath.Clean(a.home))
	path := a.configDir + "/config.toml"
	data, err := settings.Read(path, settings.MaxSize)
	if err == nil || errors.Is(err, os.ErrNotExist) {
		a.user, err = settings.ParseUser(path, data)
	}
	if err != nil {
		return nil, err
	}
	if i := a.Isolation(); i != confine.Full && i != confine.Landlock {
		return nil, usage(fmt.Sprintf("unknown isolation %q", i), "use full or landlock")
	}
	return a, nil
}

func withoutLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Join(withoutLinks(filepath.Dir(path)), filepath.Base(path))
}

// Isolation returns the one that the user chose.
func (a *Account) Isolation() confine.Isolation {
	return cmp.Or(a.options.Isolation, confine.Isolation(cmp.Or(a.env["TASKR_ISOLATION"], a.user.Isolation)), confine.Full)
}

func (a *Account) jobs() int { return cmp.Or(a.user.Jobs, max(runtime.GOMAXPROCS(0), 2)) }

func (a *Account) agentHost() agent.Host { return agent.Host{Env: a.env, Keys: a.home + "/keys"} }

// Login stores an agent's key or long-lived token, which no sandbox will see.
func (a *Account) Login(name, key string) error {
	found, err := agent.Find(name, a.user.Agents)
	if err != nil {
		return err
	}
	return found.StoreKey(a.agentHost(), key)
}

// LoginSubscription copies an agent's own login into one file that all its
// tasks share, and that the agent can read. It returns the original's path.
func (a *Account) LoginSubscription(name string) (string, error) {
	found, err := agent.Find(name, a.user.Agents)
	if err != nil {
		return "", err
	}
	return found.StoreLogin(a.agentHost())
}

func (a *Account) emit(e Event) {
	if a.options.Events != nil {
		a.options.Events(e)
	}
}

// Project is one repository. It is safe for concurrent use, also beside other processes.
type Project struct {
	*Account
	repo  *gitsafe.Repo
	dir   string // its state
	locks lock.File
	// inside is the task whose worktree the project was opened in.
	inside string

	mu      sync.Mutex
	configs map[string]*config
}

// Open finds the repository, and completes what a killed taskr left undone there.
func Open(o Options) (*Project, error) {
	account, err := OpenAccount(o)
	if err != nil {
		return nil, err
	}
	p := &Project{Account: account, configs: map[string]*config{}}
	if err := p.discover(); err != nil {
		return nil, err
	}
	if root := cmp.Or(p.repo.Root, p.repo.CommonDir); strings.HasPrefix(p.home+"/", root+"/") {
		return nil, usage("taskr's state, "+p.home+", would lie inside the checkout "+root, "set TASKR_HOME to a directory outside it")
	}
	name := filepath.Base(strings.TrimSuffix(p.repo.CommonDir, "/.git"))
	p.dir = fmt.Sprintf("%s/repos/%s-%.4x", p.home, slug(name), sha256.Sum256([]byte(p.repo.CommonDir)))
	p.locks = lock.File(p.dir + "/locks")
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return nil, err
	}
	return p, p.recover()
}

// discover never looks at a .git that a task could have written: below taskr's
// state it goes by the task's record.
func (p *Project) discover() error {
	dir, err := filepath.Abs(p.options.Dir)
	if err != nil {
		return err
	}
	rest, inState := strings.CutPrefix(withoutLinks(dir), p.home+"/repos/")
	if !inState {
		p.repo, err = gitsafe.Discover(dir, p.options.Environ)
		return err
	}
	parts := strings.Split(rest, "/")
	if len(parts) < 3 || parts[1] != "tasks" {
		return usage(dir+" is part of taskr's state", "change to your checkout")
	}
	r, err := readRecord(filepath.Join(p.home, "repos", parts[0], parts[1], parts[2]))
	if err != nil {
		return err
	}
	p.inside = r.Name
	p.repo, err = gitsafe.Discover(cmp.Or(r.Checkout, r.GitDir), append(slices.Clone(p.options.Environ), "GIT_DIR=", "GIT_INDEX_FILE=", "GIT_WORK_TREE="))
	return err
}

func (p *Project) journal() string { return p.dir + "/landing.json" }

func (p *Project) lacking() string { return p.dir + "/lacking" }

func (p *Project) recover() error {
	p.repo.ReleaseStaleLocks()
	if exists(p.journal()) {
		release, err := p.locks.Wait(context.Background(), "landing")
		if err != nil {
			return err
		}
		defer release()
		store, err := p.repo.OpenStore("")
		if err != nil {
			return err
		}
		defer store.Close()
		if err := worktree.Recover(p.repo, store, p.journal()); err != nil {
			return fmt.Errorf("complete an interrupted merge: %w", err)
		}
	}
	return p.finishRemovals()
}

func (p *Project) notice(task string) func(string) {
	return func(text string) { p.emit(Event{Task: task, Notice: text}) }
}

func (p *Project) openDir(repo *gitsafe.Repo, store *gitsafe.Store, path, meta, task string, exclude []string) *worktree.Dir {
	l := p.user.Limits
	return worktree.Open(worktree.Config{
		Repo: repo, Store: store, Path: path, Meta: meta, Exclude: exclude, Lacking: p.lacking(), Notice: p.notice(task),
		Limits: worktree.Limits{Files: l.Files, Bytes: l.Bytes, Depth: l.Depth},
	})
}

func exists(path string) bool { _, err := os.Lstat(path); return err == nil }
