package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/agent"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/tools"
	"github.com/taskr-dev/taskr/worktree"
)

// User is what holds for every repository: the user's environment and own settings file.
type User struct {
	environ   []string          // as it was given
	env       map[string]string // without the paths that pass through a task
	home      statedir.Home
	configDir string
	file      *settings.User
	isolation confine.Isolation
}

// LoadUser reads the user's own settings. Isolation, if set, outranks what they say.
func LoadUser(environ []string, isolation confine.Isolation) (*User, error) {
	u := &User{environ: environ, env: map[string]string{}}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		u.env[name] = value
	}
	var err error
	u.home, err = findHome(u.env)
	if err != nil {
		return nil, err
	}
	u.forgetTasksPaths()

	u.configDir = findConfigDir(u.env)
	path := filepath.Join(u.configDir, "config.toml")
	data, err := settings.Read(path, settings.MaxSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	u.file, err = settings.ParseUser(path, data)
	if err != nil {
		return nil, err
	}

	chosen := confine.Isolation(cmp.Or(u.env["TASKR_ISOLATION"], u.file.Isolation))
	u.isolation = cmp.Or(isolation, chosen, confine.Full)
	if u.isolation != confine.Full && u.isolation != confine.Landlock {
		return nil, problem.Usage(fmt.Sprintf("unknown isolation %q", u.isolation), "use full or landlock")
	}
	return u, nil
}

// findConfigDir passes over a relative path, which could lead into a task's worktree.
func findConfigDir(env map[string]string) string {
	if dir := env["XDG_CONFIG_HOME"]; filepath.IsAbs(dir) {
		return filepath.Join(dir, "taskr")
	}
	return filepath.Join("/", env["HOME"], ".config", "taskr")
}

func findHome(env map[string]string) (statedir.Home, error) {
	var home string
	switch {
	case env["TASKR_HOME"] != "":
		home = env["TASKR_HOME"]
	case env["XDG_STATE_HOME"] != "":
		home = filepath.Join(env["XDG_STATE_HOME"], "taskr")
	case env["HOME"] != "":
		home = filepath.Join(env["HOME"], ".local", "state", "taskr")
	}
	if !filepath.IsAbs(home) {
		return "", problem.Usage("there is no place for taskr's state", "set HOME, or TASKR_HOME to an absolute path")
	}
	return statedir.Home(statedir.ResolveLinks(filepath.Clean(home))), nil
}

// Home is the directory of taskr's state.
func (u *User) Home() statedir.Home { return u.home }

// Getenv returns one of the user's variables.
func (u *User) Getenv(name string) string { return u.env[name] }

// LookupEnv also tells a variable that is empty from one that is not set.
func (u *User) LookupEnv(name string) (value string, isSet bool) {
	value, isSet = u.env[name]
	return value, isSet
}

func (u *User) tools() tools.User { return tools.User{Env: u.env} }

// Isolation is the one that the user chose.
func (u *User) Isolation() confine.Isolation { return u.isolation }

// Jobs is how many gates, or tasks of a batch, run at once.
func (u *User) Jobs() int { return cmp.Or(u.file.Jobs, max(runtime.GOMAXPROCS(0), 2)) }

// Limits bound what a task can make taskr store.
func (u *User) Limits() settings.Limits { return u.file.Limits }

// SharedLimit bounds the bytes in one repository's shared layers.
func (u *User) SharedLimit() int64 { return cmp.Or(u.file.Limits.Shared.Bytes, 10<<30) }

// SnapshotLimits are those of the limits that bound a snapshot.
func (u *User) SnapshotLimits() worktree.Limits {
	limits := u.file.Limits
	return worktree.Limits{Files: limits.Files, Bytes: limits.Bytes.Bytes, Depth: limits.Depth}
}

// RunLimits are those that the kernel holds confined runs to.
func (u *User) RunLimits() confine.Limits {
	limits := u.file.Limits
	return confine.Limits{Memory: limits.Memory.Bytes, Processes: limits.Processes, TotalMemory: limits.TotalMemory.Bytes}
}

// FindAgent returns a preset, or an agent that the user's own file defines.
func (u *User) FindAgent(name string) (*agent.Agent, error) { return agent.Find(name, u.file.Agents) }

// OpenAgent is [Config.OpenAgent] outside a repository.
func (u *User) OpenAgent(name string) (*agent.Session, error) {
	found, err := u.FindAgent(name)
	if err != nil {
		return nil, err
	}
	return found.Open(u.AgentHost(), u.modelFor(name))
}

// modelFor returns the model in the user's own file, unless that names another agent.
func (u *User) modelFor(name string) string {
	if cmp.Or(u.file.Agent, name) != name {
		return ""
	}
	return u.file.Model
}

// AgentHost is where agents' credentials are looked for.
func (u *User) AgentHost() agent.Host {
	return agent.Host{Env: u.env, Keys: u.home.Keys(), Writable: []string{string(u.home)}}
}
