package gate

import (
	"fmt"
	"maps"
	"path/filepath"
)

// checkoutState is what one check leaves for the next about their checkout.
// Losing it costs a fresh checkout and nothing else.
type checkoutState struct {
	Version int `json:"version"`
	// Outputs holds, by name, the key of each job whose output is in the checkout.
	// It is nil if nothing is known of what the checkout holds.
	Outputs map[string]string `json:"ran"`
	// LastRuns holds each job's latest run, by name. It serves only to explain the next.
	LastRuns map[string]lastRun `json:"last"`
	// Inputs maps the digest of a list of patterns to the digests of the files
	// that they match in InputsTree.
	InputsTree string                  `json:"digests_tree"`
	Inputs     map[string]inputDigests `json:"digests"`

	path string
	// changed is set while there are changes that are not on disk.
	changed bool
}

type lastRun struct {
	Tree  string   `json:"tree"`
	Parts keyParts `json:"parts"`
}

// loadState returns an empty state if the file is missing, damaged or of another version.
func loadState(dir string) *checkoutState {
	path := filepath.Join(dir, "state.json")
	state, err := readJSON[checkoutState](path)
	if err != nil || state.Version != formatVersion || state.LastRuns == nil {
		state = checkoutState{Version: formatVersion, LastRuns: map[string]lastRun{}}
	}
	state.path = path
	return &state
}

func (s *checkoutState) saveIfChanged() error {
	if !s.changed {
		return nil
	}
	// It is cleared even if the write fails, so that the failure is reported once.
	s.changed = false
	if err := writeJSON(s.path, *s); err != nil {
		return fmt.Errorf("save the state of the gate checkout: %w", err)
	}
	return nil
}

func (s *checkoutState) knowsCheckout() bool {
	return s.Outputs != nil
}

// forgetCheckout takes effect on disk at once.
func (s *checkoutState) forgetCheckout() error {
	s.Outputs = nil
	if err := removeIfPresent(s.path); err != nil {
		return fmt.Errorf("clear the state of the gate checkout: %w", err)
	}
	return nil
}

func (s *checkoutState) noteNewCheckout(origin Origin) {
	s.Outputs = map[string]string{}
	maps.Copy(s.Outputs, origin.Outputs)
	s.changed = true
}

// hasOutputOf reports whether the checkout holds what the job made under its present key.
func (s *checkoutState) hasOutputOf(j *job) bool {
	return s.Outputs[j.gate.Name] == j.key
}

func (s *checkoutState) noteOutputOf(j *job) {
	s.Outputs[j.gate.Name] = j.key
	s.changed = true
}

func (s *checkoutState) forgetOutputOf(j *job) {
	delete(s.Outputs, j.gate.Name)
	s.changed = true
}

// keepOutputs forgets the output of every job but those that keep accepts.
func (s *checkoutState) keepOutputs(keep func(name string) bool) {
	for name := range s.Outputs {
		if !keep(name) {
			delete(s.Outputs, name)
			s.changed = true
		}
	}
}

func (s *checkoutState) noteRun(j *job, tree string) {
	s.LastRuns[j.gate.Name] = lastRun{Tree: tree, Parts: j.parts}
	s.changed = true
}

func (s *checkoutState) knownInputs(tree string, patterns []string) (inputs inputDigests, found bool) {
	if s.InputsTree != tree {
		return inputDigests{}, false
	}
	inputs, found = s.Inputs[digest(patterns)]
	return inputs, found
}

func (s *checkoutState) noteInputs(tree string, patterns []string, inputs inputDigests) {
	if s.InputsTree != tree || s.Inputs == nil {
		s.InputsTree = tree
		s.Inputs = map[string]inputDigests{}
	}
	s.Inputs[digest(patterns)] = inputs
	s.changed = true
}
