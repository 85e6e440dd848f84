package gate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
)

// This file has what a caller needs to run setups in one checkout, and begin others from their output.

// Reuse says what a new checkout may begin from.
type Reuse int

// Each allows more than the one before.
const (
	// ReuseNothing allows no output of any command.
	ReuseNothing Reuse = iota
	// ReuseSetups allows that of shared setups, under the very keys that they have for this tree.
	ReuseSetups
	// ReuseBuilds allows any, at the price of warm passes.
	ReuseBuilds
)

// Origin says what a new checkout has begun from.
type Origin struct {
	// Outputs holds, by name, the key of each setup whose output is there.
	Outputs map[string]string
	// Warm is set if there is more than [ReuseSetups] allows.
	Warm bool
}

// fillCheckout lets the caller fill a checkout that has just been reset.
func (c *check) fillCheckout(ctx context.Context) (Origin, error) {
	if c.request.Fill == nil {
		return Origin{}, nil
	}
	needsAny := func(wanted func(Gate) bool) bool {
		return slices.ContainsFunc(c.jobs, func(j *job) bool { return wanted(j.gate) })
	}
	reuse := ReuseNothing
	switch {
	case c.request.NoCache:
	case !c.request.Clean && needsAny(func(g Gate) bool { return len(g.Warm) > 0 }):
		reuse = ReuseBuilds
	case needsAny(func(g Gate) bool { return g.Share }):
		reuse = ReuseSetups
	}
	return c.request.Fill(ctx, reuse)
}

// SetupKey identifies a setup on one tree.
type SetupKey struct {
	// Run is the key of its output: a digest of all that it can see.
	Run string
	// Recipe leaves out the tree's files, and covers the Warm command instead.
	Recipe string
}

// SetupKeys returns the keys of the plan's setups on the request's tree, by name. It runs nothing.
func SetupKeys(r Request) (map[string]SetupKey, error) {
	r.Plan = r.Plan.onlySetups(r.Plan.namedSetups())
	c := newCheck(r)
	if err := c.makeJobs(); err != nil {
		return nil, err
	}
	keys := map[string]SetupKey{}
	for _, j := range c.jobs {
		parts := maps.Clone(j.parts)
		parts.set(inputsPart, "")
		parts.set(linkedPart, "")
		for _, need := range j.needs {
			parts[need.gate.Name] = keys[need.gate.Name].Recipe
		}
		recipe := []string{digest(parts)}
		if len(j.gate.Warm) > 0 {
			_, toolchain := r.Policy.Identity(j.gate.warmStep().possiblePrograms()...)
			recipe = slices.Concat(recipe, []string{toolchain}, j.gate.Warm)
		}
		keys[j.gate.Name] = SetupKey{Run: j.key, Recipe: digest(recipe)}
	}
	return keys, nil
}

// Setups chooses what [RunSetups] runs.
type Setups struct {
	// Names are those of setups. The plan's own runs in any case.
	Names []string
	// Warm has their Warm commands run after them.
	Warm bool
}

// RunSetups runs setups one at a time, unless their output is in the checkout. It
// returns what the checkout then has for others to begin from, and what failed.
// A setup is left out of that if some of its output is not ignored.
func RunSetups(ctx context.Context, r Request, chosen Setups) (Origin, []Result, error) {
	r.Plan = r.Plan.onlySetups(chosen.Names)
	if chosen.Warm {
		r.Plan.addWarmSteps()
	}
	// Of runs beside each other, only the first leaves its additions in the caches.
	r.Jobs = 1
	c := newCheck(r)
	err := c.runNeeds(ctx)
	saveErr := c.state.saveIfChanged()
	if err := errors.Join(err, saveErr); err != nil {
		return Origin{}, nil, err
	}
	origin := Origin{Outputs: maps.Clone(c.state.Outputs), Warm: chosen.Warm}
	maps.DeleteFunc(origin.Outputs, func(name, _ string) bool { return strings.HasSuffix(name, warmSuffix) })
	return origin, c.verdict().Failures(), nil
}

func (p *Plan) onlySetups(names []string) *Plan {
	only := &Plan{setup: p.setup, needed: p.needed}
	for _, g := range p.gates {
		if g.Role == AsSetup && slices.Contains(names, g.Name) {
			only.gates = append(only.gates, g)
		}
	}
	return only
}

// warmSuffix makes the name of a Warm command from that of its setup. No gate's name has a plus in it.
const warmSuffix = "+warm"

func (p *Plan) addWarmSteps() {
	for _, setup := range p.WithRole(AsSetup) {
		if len(setup.Warm) > 0 {
			p.gates = append(p.gates, setup.warmStep())
		}
	}
}

// warmStep is a setup's Warm command as a setup of its own, which reads every file.
func (g Gate) warmStep() Gate {
	return Gate{Name: g.Name + warmSuffix, Role: AsSetup, Run: g.Warm, Needs: []string{g.Name}, Dir: g.Dir, Env: g.Env, Timeout: g.Timeout}
}
