package gate

import (
	"fmt"
	"slices"
	"strings"
)

// SetupName is the name under which setup is reported.
const SetupName = "setup"

// Plan is a checked set of gates, each after those it needs.
type Plan struct {
	// setup has no command if the project has no setup.
	setup Gate
	// gates includes the further setups, and the commands.
	gates []Gate
	// needed holds the names that any gate needs, also one that was not selected.
	needed map[string]bool
	// withArgs names the gate that was given arguments, if one was.
	withArgs string
}

// NewPlan checks the definitions. Setup runs before any gate, if it has a
// command, and again when its inputs change. Further setups and the commands are
// among the gates, each with its [Role].
func NewPlan(setup Gate, gates []Gate) (*Plan, error) {
	setup.Name = SetupName
	setup.Role = AsSetup
	plan := &Plan{setup: setup, needed: map[string]bool{}}
	if plan.hasSetup() {
		if err := setup.validate(); err != nil {
			return nil, err
		}
	}
	for _, g := range gates {
		if err := g.validate(); err != nil {
			return nil, err
		}
		if g.Name == SetupName {
			return nil, g.fault("", "the name is taken", "put the command under [setup], or choose another name")
		}
		if g.Share && plan.hasSetup() && !setup.Share {
			return nil, g.fault("share", "it builds on [setup], which is not shared", "add share = true to [setup], or remove it here")
		}
		if first, _ := findGate(gates, g.Name); first.Role != g.Role {
			return nil, g.fault("", "the name is used twice", "rename one: needs must be able to tell them apart")
		}
		for _, name := range g.Needs {
			plan.needed[name] = true
		}
	}
	for _, g := range gates {
		if err := plan.addAfterNeeds(g, gates, nil); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

func (p *Plan) hasSetup() bool {
	return len(p.setup.Run) > 0
}

func (p *Plan) has(name string) bool {
	_, found := findGate(p.gates, name)
	return found
}

// Find returns the gate, command or named setup of a name.
func (p *Plan) Find(name string) (g Gate, found bool) {
	return findGate(p.gates, name)
}

func findGate(gates []Gate, name string) (Gate, bool) {
	for _, g := range gates {
		if g.Name == name {
			return g, true
		}
	}
	return Gate{}, false
}

// addAfterNeeds adds the gates that g needs, which it finds in defined, and then
// g itself. neededBy is the chain of gates that led to g, by which a cycle shows.
func (p *Plan) addAfterNeeds(g Gate, defined []Gate, neededBy []string) error {
	chain := append(slices.Clone(neededBy), g.Name)
	if start := slices.Index(neededBy, g.Name); start >= 0 {
		cycle := strings.Join(chain[start:], " → ")
		return g.fault("needs", "the needs form a cycle: "+cycle, "remove one of them")
	}
	if p.has(g.Name) {
		return nil
	}
	for _, name := range g.Needs {
		need, found := findGate(defined, name)
		if !found {
			problem := fmt.Sprintf("needs the unknown gate or setup %q", name)
			return g.fault("needs", problem, "define it, or remove it from needs")
		}
		if need.Role == AsCommand && g.Role != AsCommand {
			return g.fault("needs", fmt.Sprintf("needs the command %q", name), "define that as a gate or a setup")
		}
		if err := p.addAfterNeeds(need, defined, chain); err != nil {
			return err
		}
	}
	p.gates = append(p.gates, g)
	return nil
}

// Names lists the gates in order, without setups and commands.
func (p *Plan) Names() []string {
	var names []string
	for _, g := range p.WithRole(AsGate) {
		names = append(names, g.Name)
	}
	return names
}

// WithRole returns the definitions that have a role, in order.
func (p *Plan) WithRole(role Role) []Gate {
	var found []Gate
	if role == AsSetup && p.hasSetup() {
		found = append(found, p.setup)
	}
	for _, g := range p.gates {
		if g.Role == role {
			found = append(found, g)
		}
	}
	return found
}

// Select returns the named gates, or else those for the occasion, with all that they need.
func (p *Plan) Select(names []string, occasion Occasion) (*Plan, error) {
	for _, name := range names {
		if g, _ := p.Find(name); g.Role == AsCommand {
			return nil, &Error{Problem: name + " is a command, not a gate", Remedy: "use `taskr run " + name + "`"}
		}
		if !slices.Contains(p.Names(), name) {
			return nil, &Error{
				Problem: fmt.Sprintf("unknown gate %q", name),
				Remedy:  "the gates are: " + strings.Join(p.Names(), ", "),
			}
		}
	}
	selected := &Plan{setup: p.setup, needed: p.needed}
	for _, g := range p.gates {
		wanted := g.Role == AsGate && g.runsOn(occasion)
		if len(names) > 0 {
			wanted = slices.Contains(names, g.Name)
		}
		if !wanted {
			continue
		}
		if err := selected.addAfterNeeds(g, p.gates, nil); err != nil {
			return nil, err
		}
	}
	return selected, nil
}

// SelectWithArgs returns one gate with arguments, as from [Gate.WithArgs], and all
// that it needs. That gate always runs, and no pass of it is stored.
func (p *Plan) SelectWithArgs(name string, args []string) (*Plan, error) {
	selected, err := p.Select([]string{name}, "")
	if err != nil {
		return nil, err
	}
	last := &selected.gates[len(selected.gates)-1]
	*last, err = last.WithArgs(args)
	if err != nil {
		return nil, err
	}
	last.NoCache = true
	selected.withArgs = name
	return selected, nil
}

// needsOf returns all that a definition needs, without itself.
func (p *Plan) needsOf(g Gate) (*Plan, error) {
	needs := &Plan{setup: p.setup, needed: p.needed}
	if err := needs.addAfterNeeds(g, p.gates, nil); err != nil {
		return nil, err
	}
	needs.gates = needs.gates[:len(needs.gates)-1]
	return needs, nil
}
