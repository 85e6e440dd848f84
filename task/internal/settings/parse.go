package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
)

// ParseUser reads the user's own settings.
func ParseUser(path string, data []byte) (*User, error) {
	u := &User{}
	source, err := decode(path, data, u)
	if err != nil {
		return nil, err
	}
	u.Source = source
	if u.Jobs < 0 {
		return nil, source.negativeLimit("jobs")
	}
	if err := source.checkLimits(u.Limits); err != nil {
		return nil, err
	}
	if err := source.checkMaxTokens(u.MaxTokens); err != nil {
		return nil, err
	}
	if err := source.readTimeouts(&u.Timeouts); err != nil {
		return nil, err
	}
	if err := source.checkMerge(u.Merge); err != nil {
		return nil, err
	}
	if err := source.checkAgents(u.Agents); err != nil {
		return nil, err
	}
	return u, nil
}

// ParseProject reads a repository's settings.
func ParseProject(path string, data []byte) (*Project, error) {
	p := &Project{}
	source, err := decode(path, data, p)
	if err != nil {
		return nil, err
	}
	p.Source = source
	if err := p.checkTopLevel(); err != nil {
		return nil, err
	}
	if err := source.checkMerge(p.Merge); err != nil {
		return nil, err
	}
	if err := source.checkAgents(p.Agents); err != nil {
		return nil, err
	}
	if err := p.readServices(); err != nil {
		return nil, err
	}
	if err := p.readGates(); err != nil {
		return nil, err
	}
	return p, nil
}

// checkTopLevel checks the keys that belong to no table.
func (p *Project) checkTopLevel() error {
	if p.Isolation != nil {
		return p.Source.Fault("isolation", "a repository cannot choose the isolation",
			"remove it; use --isolation, TASKR_ISOLATION or your own config.toml")
	}
	if p.Limits != nil {
		return p.Source.Fault("limits", "a repository cannot set limits", "move them to your own config.toml; a gate may have memory")
	}
	if p.Attempts != nil && *p.Attempts < 1 {
		return p.Source.Fault("attempts", "attempts must be at least 1", "correct or remove it")
	}
	for _, pattern := range p.Protect {
		if !doublestar.ValidatePattern(pattern) {
			return p.Source.Fault("protect", fmt.Sprintf("the pattern %q is malformed", pattern), `write one such as "scripts/ci/**"`)
		}
	}
	if err := p.Source.readTimeouts(&p.Timeouts); err != nil {
		return err
	}
	return p.Source.checkMaxTokens(p.MaxTokens)
}

// readTimeouts fills in the durations.
func (s Source) readTimeouts(t *Timeouts) (err error) {
	t.Total, err = s.parseTimeout("timeout", t.Timeout)
	if err != nil {
		return err
	}
	t.Idle, err = s.parseTimeout("idle_timeout", t.IdleTimeout)
	return err
}

func (s Source) checkMaxTokens(limit *int64) error {
	if limit != nil && *limit < 1 {
		return s.Fault("max_tokens", "max_tokens must be at least 1", "correct it, or remove it for no limit")
	}
	return nil
}

func (s Source) checkAgents(agents map[string]Agent) error {
	for _, name := range inFileOrder(s, "agents", agents) {
		agent := agents[name]
		key := "agents." + name
		if err := s.checkOptionalCommand(key+".run", agent.Run); err != nil {
			return err
		}
		if err := s.checkOptionalCommand(key+".resume", agent.Resume); err != nil {
			return err
		}
		if err := s.checkOptionalCommand(key+".interactive", agent.Interactive); err != nil {
			return err
		}
	}
	return nil
}

// readServices fills in Served.
func (p *Project) readServices() error {
	for _, name := range inFileOrder(p.Source, "services", p.Services) {
		service := p.Services[name]
		key := "services." + name
		timeout, err := p.Source.parseTimeout(key+".timeout", service.Timeout)
		if err != nil {
			return err
		}
		if err := p.Source.checkRequiredCommand(key+".run", service.Run); err != nil {
			return err
		}
		if err := p.Source.checkOptionalCommand(key+".ready", service.Ready); err != nil {
			return err
		}
		p.Served = append(p.Served, confine.Service{
			Name:    name,
			Args:    service.Run.Args,
			Ready:   service.Ready.Args,
			Env:     service.Env,
			Timeout: timeout,
		})
	}
	return nil
}

// readGates fills in Plan. It needs Served.
func (p *Project) readGates() error {
	var setup gate.Gate
	if p.Source.position("setup") >= 0 {
		var err error
		setup, err = p.readSetup("setup", p.Setup)
		if err != nil {
			return err
		}
	}
	var gates []gate.Gate
	for _, name := range inFileOrder(p.Source, "setups", p.Setups) {
		g, err := p.readSetup("setups."+name, p.Setups[name].Setup)
		if err != nil {
			return err
		}
		g.Name = name
		g.Dir = p.Setups[name].Dir
		gates = append(gates, g)
	}
	for _, name := range inFileOrder(p.Source, "gates", p.Gates) {
		g, err := p.readGate("gates", name, p.Gates[name])
		if err != nil {
			return err
		}
		gates = append(gates, g)
	}
	for _, name := range inFileOrder(p.Source, "commands", p.Commands) {
		g, err := p.readGate("commands", name, Gate{NamedCommand: p.Commands[name]})
		if err != nil {
			return err
		}
		g.Role = gate.AsCommand
		gates = append(gates, g)
	}
	plan, err := gate.NewPlan(setup, gates)
	if err != nil {
		return p.Locate(err)
	}
	p.Plan = plan
	return nil
}

// readSetup converts the table at key.
func (p *Project) readSetup(key string, table Setup) (gate.Gate, error) {
	timeout, err := p.Source.parseTimeout(key+".timeout", table.Timeout)
	if err != nil {
		return gate.Gate{}, err
	}
	if err := p.Source.checkOptionalCommand(key+".warm", table.Warm); err != nil {
		return gate.Gate{}, err
	}
	if len(table.Run.Args) == 0 && len(table.Warm.Args) > 0 {
		table.Run.Args = []string{"true"} // there is something to build, and nothing to install
	}
	if err := p.Source.checkRequiredCommand(key+".run", table.Run); err != nil {
		return gate.Gate{}, err
	}
	return gate.Gate{
		Role:    gate.AsSetup,
		Run:     table.Run.Args,
		Inputs:  table.Inputs,
		Timeout: timeout,
		Share:   table.Share,
		Warm:    table.Warm.Args,
	}, nil
}

// readGate converts the table [section.name].
func (p *Project) readGate(section, name string, table Gate) (gate.Gate, error) {
	key := section + "." + name
	timeout, err := p.Source.parseTimeout(key+".timeout", table.Timeout)
	if err != nil {
		return gate.Gate{}, err
	}
	if err := p.Source.checkRequiredCommand(key+".run", table.Run); err != nil {
		return gate.Gate{}, err
	}
	if err := p.Source.checkOptionalCommand(key+".fix", table.Fix); err != nil {
		return gate.Gate{}, err
	}
	if err := p.Source.checkMemory(key+".memory", table.Memory); err != nil {
		return gate.Gate{}, err
	}
	services, err := p.servicesNamed(key+".services", table.Services)
	if err != nil {
		return gate.Gate{}, err
	}
	return gate.Gate{
		Name:        name,
		Run:         table.Run.Args,
		Inputs:      table.Inputs,
		Timeout:     timeout,
		Needs:       table.Needs,
		Dir:         table.Dir,
		Env:         table.Env,
		NoCache:     table.Cache != nil && !*table.Cache,
		Services:    services,
		On:          table.On,
		Base:        table.Base,
		Staged:      table.Staged,
		Retries:     table.Retries,
		Expect:      table.Expect,
		Fix:         table.Fix.Args,
		Description: table.Description,
		Memory:      table.Memory.Bytes,
	}, nil
}

// servicesNamed returns the services that the list at key names, in the order of their definitions.
func (p *Project) servicesNamed(key string, names []string) ([]confine.Service, error) {
	for _, name := range names {
		if _, defined := p.Services[name]; !defined {
			return nil, p.Source.Fault(key, fmt.Sprintf("unknown service %q", name), "define it under [services."+name+"]")
		}
	}
	isUnwanted := func(s confine.Service) bool { return !slices.Contains(names, s.Name) }
	return slices.DeleteFunc(slices.Clone(p.Served), isUnwanted), nil
}

// Locate adds the file and line to a fault in the definition of a gate, a setup or a command.
// It returns any other error as it is.
func (p *Project) Locate(err error) error {
	fault, ok := errors.AsType[*gate.Error](err)
	if !ok || fault.Gate == "" {
		return err
	}
	table := fault.Gate // setup's table is not below [gates]
	if _, isSetup := p.Setups[fault.Gate]; isSetup {
		table = "setups." + fault.Gate
	}
	if _, isCommand := p.Commands[fault.Gate]; isCommand {
		table = "commands." + fault.Gate
	}
	if _, isGate := p.Gates[fault.Gate]; isGate {
		table = "gates." + fault.Gate
	}
	return p.Source.Fault(table+"."+fault.Field, fault.Error(), fault.Remedy)
}

// parseTimeout returns zero for a timeout that is not given.
func (s Source) parseTimeout(key, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout <= 0 {
		return 0, s.Fault(key, fmt.Sprintf("%q is not a duration", text), `write one such as "90s" or "10m"`)
	}
	return timeout, nil
}

// inFileOrder returns the names in a table in the order in which the file has them.
// Names inside an inline table have no position of their own, and are sorted.
func inFileOrder[T any](s Source, table string, values map[string]T) []string {
	return slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		byPosition := cmp.Compare(s.position(table+"."+a), s.position(table+"."+b))
		return cmp.Or(byPosition, cmp.Compare(a, b))
	})
}
