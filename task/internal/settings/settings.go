// Package settings reads taskr.toml, the user's own settings and batch files.
// It checks all that needs no repository, and reports a fault with its line.
package settings

import (
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
)

// Name is the name of a repository's settings file.
const Name = "taskr.toml"

// Grants is the part of a file that needs trust.
type Grants struct {
	Sandbox Sandbox          `toml:"sandbox"`
	Agents  map[string]Agent `toml:"agents"`
}

// Sandbox is one policy for agent, setup and gates.
type Sandbox struct {
	Read       []string            `toml:"read"`
	Write      []string            `toml:"write"`
	Network    []string            `toml:"network"`
	Env        []string            `toml:"env"`
	Copy       []string            `toml:"copy"`
	Caches     []string            `toml:"caches"`
	Registries map[string]Registry `toml:"registries"`
}

// Registry is a private registry whose token stays outside the sandbox.
type Registry struct {
	Kind     string `toml:"kind"`
	URL      string `toml:"url"`
	Scope    string `toml:"scope"`
	TokenEnv string `toml:"token_env"`
}

// Agent defines an agent, or adds to a preset of the same name.
type Agent struct {
	Run         Command  `toml:"run"`
	Resume      Command  `toml:"resume"`
	Interactive Command  `toml:"interactive"`
	Network     []string `toml:"network"`
	Env         []string `toml:"env"`
	Provider    string   `toml:"provider"`
	MCP         []string `toml:"mcp"`
}

// Timeouts bound each run of a headless agent.
type Timeouts struct {
	Timeout     string `toml:"timeout"`
	IdleTimeout string `toml:"idle_timeout"`

	// Total and Idle are those two as durations, or zero.
	Total time.Duration `toml:"-"`
	Idle  time.Duration `toml:"-"`
}

// Project is a repository's file.
type Project struct {
	Grants
	Timeouts
	Agent     string                  `toml:"agent"`
	Model     string                  `toml:"model"`
	Attempts  *int                    `toml:"attempts"`
	MaxTokens *int64                  `toml:"max_tokens"`
	Protect   []string                `toml:"protect"`
	Merge     Merge                   `toml:"merge"`
	Setup     Setup                   `toml:"setup"`
	Setups    map[string]NamedSetup   `toml:"setups"`
	Gates     map[string]Gate         `toml:"gates"`
	Commands  map[string]NamedCommand `toml:"commands"`
	Services  map[string]Service      `toml:"services"`
	Isolation *string                 `toml:"isolation"` // only to refuse it by name
	Limits    map[string]Size         `toml:"limits"`    // likewise

	Source Source `toml:"-"`

	// Plan has the setups, gates and commands, and Served the services, in the forms that run.
	Plan   *gate.Plan        `toml:"-"`
	Served []confine.Service `toml:"-"`
}

// Step has the keys of everything that runs in a checkout.
type Step struct {
	Run     Command  `toml:"run"`
	Inputs  []string `toml:"inputs"`
	Timeout string   `toml:"timeout"`
}

// Setup installs dependencies.
type Setup struct {
	Step
	Share bool    `toml:"share"`
	Warm  Command `toml:"warm"`
}

// NamedSetup installs the dependencies of the gates that need it.
type NamedSetup struct {
	Setup
	Dir string `toml:"dir"`
}

// Gate is one check. It has the keys of [NamedCommand], and more.
type Gate struct {
	NamedCommand
	On  []gate.Occasion `toml:"on"`
	Fix Command         `toml:"fix"`
}

// NamedCommand is what `taskr run NAME` runs. It has the keys of [Step], and more.
type NamedCommand struct {
	Step
	Dir         string            `toml:"dir"`
	Description string            `toml:"description"`
	Needs       []string          `toml:"needs"`
	Env         map[string]string `toml:"env"`
	Cache       *bool             `toml:"cache"`
	Services    []string          `toml:"services"`
	Base        bool              `toml:"base"`
	Staged      bool              `toml:"staged"`
	Retries     int               `toml:"retries"`
	Expect      string            `toml:"expect"`
	Memory      Size              `toml:"memory"`
}

// Service runs beside the gates that list it, and beside the agent.
type Service struct {
	Run     Command           `toml:"run"`
	Ready   Command           `toml:"ready"`
	Env     map[string]string `toml:"env"`
	Timeout string            `toml:"timeout"`
}

// User is the user's own file.
type User struct {
	Grants
	Timeouts
	Isolation string `toml:"isolation"`
	Jobs      int    `toml:"jobs"`
	Agent     string `toml:"agent"`
	Model     string `toml:"model"`
	MaxTokens *int64 `toml:"max_tokens"`
	Merge     Merge  `toml:"merge"`
	Limits    Limits `toml:"limits"`

	Source Source `toml:"-"`
}
