// Package settings reads taskr.toml, the user's own settings and batch files.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
)

// Name is the repository's file.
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
}

// Project is a repository's file.
type Project struct {
	Grants
	Agent     string             `toml:"agent"`
	Attempts  *int               `toml:"attempts"`
	Protect   []string           `toml:"protect"`
	Setup     Setup              `toml:"setup"`
	Gates     map[string]Gate    `toml:"gates"`
	Services  map[string]Service `toml:"services"`
	Isolation *string            `toml:"isolation"` // only to refuse it by name

	Source Source            `toml:"-"`
	Plan   *gate.Plan        `toml:"-"`
	Served []confine.Service `toml:"-"`
	// SetupGate is Setup in the form that runs.
	SetupGate gate.Gate `toml:"-"`
}

// Setup installs dependencies.
type Setup struct {
	Run     Command  `toml:"run"`
	Inputs  []string `toml:"inputs"`
	Timeout string   `toml:"timeout"`
}

// Gate is one check.
type Gate struct {
	Setup
	Needs    []string          `toml:"needs"`
	Dir      string            `toml:"dir"`
	Env      map[string]string `toml:"env"`
	Cache    *bool             `toml:"cache"`
	Services []string          `toml:"services"`
	On       []gate.Occasion   `toml:"on"`
	Base     bool              `toml:"base"`
	Retries  int               `toml:"retries"`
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
	Isolation string `toml:"isolation"`
	Jobs      int    `toml:"jobs"`
	Agent     string `toml:"agent"`
	Limits    Limits `toml:"limits"`

	Source Source `toml:"-"`
}

// Limits are in files, directories and bytes. Zero means the default.
type Limits struct {
	Files int64 `toml:"files"`
	Bytes int64 `toml:"bytes"`
	Depth int   `toml:"depth"`
	Pack  int64 `toml:"pack"`
	Log   int64 `toml:"log"`
}

// ParseUser reads the user's own settings.
func ParseUser(path string, data []byte) (*User, error) {
	u := &User{}
	var err error
	if u.Source, err = decode(path, data, u); err != nil {
		return nil, err
	}
	if l := u.Limits; min(int64(u.Jobs), l.Files, l.Bytes, int64(l.Depth), l.Pack, l.Log) < 0 {
		return nil, u.Source.Fault("limits", "jobs and limits cannot be negative", "remove the key to get the default")
	}
	return u, u.Source.checkAgents(u.Agents)
}

// ParseProject reads a repository's settings.
func ParseProject(path string, data []byte) (*Project, error) {
	p := &Project{}
	var err error
	if p.Source, err = decode(path, data, p); err != nil {
		return nil, err
	}
	s := p.Source
	if p.Isolation != nil {
		return nil, s.Fault("isolation", "a repository cannot choose the isolation", "remove it; use --isolation, TASKR_ISOLATION or your own config.toml")
	}
	if p.Attempts != nil && *p.Attempts < 1 {
		return nil, s.Fault("attempts", "attempts must be at least 1", "correct or remove it")
	}
	for _, pattern := range p.Protect {
		if !doublestar.ValidatePattern(pattern) {
			return nil, s.Fault("protect", fmt.Sprintf("the pattern %q is malformed", pattern), `write one such as "scripts/ci/**"`)
		}
	}
	if err := cmp.Or(s.checkAgents(p.Agents), p.readServices()); err != nil {
		return nil, err
	}
	return p, p.readGates()
}

func (s Source) checkAgents(agents map[string]Agent) error {
	for name, a := range agents {
		key := "agents." + name
		if err := cmp.Or(s.command(key+".run", a.Run, false), s.command(key+".resume", a.Resume, false), s.command(key+".interactive", a.Interactive, false)); err != nil {
			return err
		}
	}
	return nil
}

// inOrder sorts a table's names as the file has them.
func inOrder[T any](s Source, table string, values map[string]T) []string {
	position := func(name string) int {
		return slices.IndexFunc(s.keys, func(key string) bool { return strings.HasPrefix(key+".", table+"."+name+".") })
	}
	return slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Or(position(a)-position(b), cmp.Compare(a, b)) })
}

func (p *Project) readServices() error {
	for _, name := range inOrder(p.Source, "services", p.Services) {
		service, key := p.Services[name], "services."+name
		timeout, err := p.Source.duration(key+".timeout", service.Timeout)
		if err := cmp.Or(err, p.Source.command(key+".run", service.Run, true), p.Source.command(key+".ready", service.Ready, false)); err != nil {
			return err
		}
		p.Served = append(p.Served, confine.Service{Name: name, Args: service.Run.Args, Ready: service.Ready.Args, Env: service.Env, Timeout: timeout})
	}
	return nil
}

func (p *Project) readGates() (err error) {
	if p.SetupGate, err = p.Source.step("setup", p.Setup, p.Source.lines["setup"] > 0); err != nil {
		return err
	}
	var gates []gate.Gate
	for _, name := range inOrder(p.Source, "gates", p.Gates) {
		from := p.Gates[name]
		g, err := p.Source.step("gates."+name, from.Setup, true)
		if err != nil {
			return err
		}
		g.Name, g.Needs, g.Dir, g.Env, g.On, g.Base, g.Retries = name, from.Needs, from.Dir, from.Env, from.On, from.Base, from.Retries
		g.NoCache = from.Cache != nil && !*from.Cache
		for _, service := range from.Services {
			if _, known := p.Services[service]; !known {
				return p.Source.Fault("gates."+name+".services", fmt.Sprintf("unknown service %q", service), "define it under [services."+service+"]")
			}
		}
		g.Services = slices.DeleteFunc(slices.Clone(p.Served), func(s confine.Service) bool { return !slices.Contains(from.Services, s.Name) })
		gates = append(gates, g)
	}
	p.Plan, err = gate.NewPlan(p.SetupGate, gates)
	return p.Locate(err)
}

func (s Source) step(key string, from Setup, required bool) (gate.Gate, error) {
	timeout, err := s.duration(key+".timeout", from.Timeout)
	return gate.Gate{Run: from.Run.Args, Inputs: from.Inputs, Timeout: timeout}, cmp.Or(err, s.command(key+".run", from.Run, required))
}

// Locate gives a fault in a gate's definition its line.
func (p *Project) Locate(err error) error {
	fault, ok := errors.AsType[*gate.Error](err)
	if !ok || fault.Gate == "" {
		return err
	}
	key := "gates." + fault.Gate
	if _, isGate := p.Gates[fault.Gate]; !isGate {
		key = fault.Gate
	}
	return p.Source.Fault(key+"."+fault.Field, fault.Error(), fault.Remedy)
}
