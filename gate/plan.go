// Package gate turns gate definitions into a verdict on one tree.
//
// Gates run confined, in a checkout of their own, in parallel as far as their
// needs allow. A pass is stored under a key of everything that the gate could
// see, and a failure never is. A pass is clean if it began from a fresh checkout
// and caches, and then counts anywhere. Otherwise it is warm, and counts only
// in the checkout that made it.
//
// The code under test can always influence its own verdict.
package gate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/taskr-dev/taskr/confine"
)

// Occasion is a reason to run gates.
type Occasion string

// The occasions. The empty one selects every gate.
const (
	OnTask   Occasion = "task"
	OnCommit Occasion = "commit"
	OnPush   Occasion = "push"
	OnMerge  Occasion = "merge"
)

// Gate is one check.
type Gate struct {
	Name  string
	Run   []string
	Needs []string
	// Inputs are doublestar patterns of the files that matter. None means all.
	Inputs []string
	// Timeout is 30 minutes if zero.
	Timeout  time.Duration
	Dir      string
	Env      map[string]string
	NoCache  bool
	Services []confine.Service
	// On is every occasion if empty.
	On []Occasion
	// Base sets TASKR_BASE, which then joins the key.
	Base    bool
	Retries int
}

// Error is a fault in the definitions or in the choice of gates.
type Error struct {
	// Gate and Field say where, if the fault is in one definition.
	Gate, Field     string
	Problem, Remedy string
}

func (e *Error) Error() string {
	if e.Gate == "" {
		return e.Problem
	}
	return e.Gate + ": " + e.Problem
}

// Hint gives the next step.
func (e *Error) Hint() string { return e.Remedy }

// SetupName is the name under which setup is reported.
const SetupName = "setup"

// Plan is a checked set of gates, each after those it needs.
type Plan struct {
	setup Gate
	gates []Gate
}

// NewPlan checks the definitions. Setup runs before any gate, if it has a
// command, and again when its inputs change.
func NewPlan(setup Gate, gates []Gate) (*Plan, error) {
	setup.Name = SetupName
	if err := setup.check(); err != nil && len(setup.Run) > 0 {
		return nil, err
	}
	for _, g := range gates {
		if err := g.check(); err != nil {
			return nil, err
		}
		if g.Name == SetupName {
			return nil, &Error{g.Name, "", "the name is taken", "put the command under [setup], or rename the gate"}
		}
	}
	p := &Plan{setup: setup}
	for _, g := range gates {
		if err := p.add(gates, g, nil); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (g Gate) check() error {
	odd := func(r rune) bool {
		return (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9') && !strings.ContainsRune("-_.:", r)
	}
	switch {
	case g.Name == "" || len(g.Name) > 64 || strings.ContainsFunc(g.Name, odd) || strings.ContainsAny(g.Name[:1], "-."):
		return &Error{g.Name, "", "not a valid name", "use up to 64 letters, digits and - _ . :"}
	case len(g.Run) == 0:
		return &Error{g.Name, "run", "no command", `add run = "…"`}
	case g.Dir != "" && !filepath.IsLocal(g.Dir):
		return &Error{g.Name, "dir", "dir lies outside the repository", "give a path from its root"}
	case g.Retries < 0:
		return &Error{g.Name, "retries", "retries is negative", "give 0 or more"}
	}
	for _, pattern := range g.Inputs {
		if !doublestar.ValidatePattern(pattern) || pattern == "" {
			return &Error{g.Name, "inputs", fmt.Sprintf("the pattern %q is malformed", pattern), `write one such as "src/**/*.go"`}
		}
	}
	for _, on := range g.On {
		if !slices.Contains([]Occasion{OnTask, OnCommit, OnPush, OnMerge}, on) {
			return &Error{g.Name, "on", fmt.Sprintf("unknown occasion %q", on), "use task, commit, push or merge"}
		}
	}
	return nil
}

func find(gates []Gate, name string) int {
	return slices.IndexFunc(gates, func(g Gate) bool { return g.Name == name })
}

func (p *Plan) add(all []Gate, g Gate, trail []string) error {
	if at := slices.Index(trail, g.Name); at >= 0 {
		return &Error{g.Name, "needs", "the needs form a cycle: " + strings.Join(append(trail[at:], g.Name), " → "), "remove one of them"}
	}
	if find(p.gates, g.Name) >= 0 {
		return nil
	}
	for _, name := range g.Needs {
		i := find(all, name)
		if i < 0 {
			return &Error{g.Name, "needs", fmt.Sprintf("needs the unknown gate %q", name), "define it, or remove it from needs"}
		}
		if err := p.add(all, all[i], append(trail, g.Name)); err != nil {
			return err
		}
	}
	p.gates = append(p.gates, g)
	return nil
}

// Names lists the gates in order.
func (p *Plan) Names() []string {
	var names []string
	for _, g := range p.gates {
		names = append(names, g.Name)
	}
	return names
}

// Select returns the named gates, or else those for the occasion, with all that they need.
func (p *Plan) Select(names []string, occasion Occasion) (*Plan, error) {
	for _, name := range names {
		if find(p.gates, name) < 0 {
			return nil, &Error{Problem: fmt.Sprintf("unknown gate %q", name), Remedy: "the gates are: " + strings.Join(p.Names(), ", ")}
		}
	}
	chosen := &Plan{setup: p.setup}
	for _, g := range p.gates {
		if slices.Contains(names, g.Name) || len(names) == 0 && (occasion == "" || len(g.On) == 0 || slices.Contains(g.On, occasion)) {
			if err := chosen.add(p.gates, g, nil); err != nil {
				return nil, err
			}
		}
	}
	return chosen, nil
}

// Reads reports whether a path is among the gate's inputs.
func (g Gate) Reads(path string) bool {
	return len(g.Inputs) == 0 || slices.ContainsFunc(g.Inputs, func(pattern string) bool { return matches(pattern, path) })
}

// matches also takes a directory's name for all that is below it.
func matches(pattern, path string) bool {
	pattern = strings.TrimSuffix(strings.TrimPrefix(pattern, "./"), "/")
	if suffix, ok := strings.CutPrefix(pattern, "**/*"); ok && !strings.ContainsAny(suffix, `*?[{\/`) {
		return strings.HasSuffix(path, suffix)
	}
	return strings.HasPrefix(path, pattern+"/") || doublestar.MatchUnvalidated(pattern, path)
}
