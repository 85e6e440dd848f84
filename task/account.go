package task

import (
	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
)

// Options say where and as whom to work.
type Options struct {
	// Dir lies in a checkout, or in a task's worktree.
	Dir     string
	Environ []string
	// Program, if set, is the path of the taskr executable with which agents ask for a
	// verdict. It must be absolute and free of links. Otherwise they have any that is on PATH.
	Program string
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
	// Phase is setup, agent, gates, base or merge; in a batch also queued or
	// paused; and the task's [State] when its run has ended.
	Phase   string
	Attempt int
	Gate    *gate.Result
}

func (o Options) sink() event.Sink {
	if o.Events == nil {
		return nil
	}
	return func(e event.Event) {
		o.Events(Event{Task: e.Task, Notice: e.Notice, Phase: string(e.Phase), Attempt: e.Attempt, Gate: e.Gate})
	}
}

// Account is the user's side of taskr, which needs no repository.
type Account struct {
	options Options
	// opened is the user's settings as they were at first. Only what cannot change is taken from them.
	opened *config.User
}

// OpenAccount checks the user's own settings.
func OpenAccount(o Options) (*Account, error) {
	a := &Account{options: o}
	var err error
	a.opened, err = a.loadUser()
	if err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Account) loadUser() (*config.User, error) {
	return config.LoadUser(a.options.Environ, a.options.Isolation)
}

// Isolation returns the one that the user has chosen. While their settings
// cannot be read, which fails every other call, it is the one they had at first.
func (a *Account) Isolation() confine.Isolation {
	user, err := a.loadUser()
	if err != nil {
		return a.opened.Isolation()
	}
	return user.Isolation()
}

// Login stores an agent's key or long-lived token, which no sandbox will see.
func (a *Account) Login(name, key string) error {
	user, err := a.loadUser()
	if err != nil {
		return err
	}
	found, err := a.findAgent(user, name)
	if err != nil {
		return err
	}
	return found.StoreKey(user.AgentHost(), key)
}

// LoginSubscription copies an agent's own login into one file that all its
// tasks share, and that the agent can read. It returns the original's path.
func (a *Account) LoginSubscription(name string) (string, error) {
	user, err := a.loadUser()
	if err != nil {
		return "", err
	}
	found, err := user.FindAgent(name)
	if err != nil {
		return "", err
	}
	return found.StoreLogin(user.AgentHost())
}
