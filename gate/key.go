package gate

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A key is a digest of everything that a gate could see, and a pass is stored
// under it. It is made of parts, so that a changed key can be explained.

// A partID identifies one of the parts that this package defines. A key also
// has a part for each needed gate, and for each entry of Request.Context.
type partID int

const (
	inputsPart partID = iota
	definitionPart
	grantsPart
	toolchainPart
	isolationPart
	basePart
	linkedPart
	commitsPart
)

// partNames holds the two names of each part.
//
// The stored name is hashed into keys and written to the checkout's state. It
// must never change, or no stored pass would count any more. Each has a space
// in it, so that it cannot be a gate's name. The label is only shown to people.
var partNames = [...]struct{ stored, label string }{
	inputsPart:     {stored: "its inputs", label: "its inputs"},
	definitionPart: {stored: "its definition", label: "its definition"},
	grantsPart:     {stored: "the sandbox's grants", label: "the sandbox's grants"},
	toolchainPart:  {stored: "a toolchain", label: "a toolchain"},
	isolationPart:  {stored: "the isolation", label: "the isolation"},
	basePart:       {stored: "the base", label: "the base"},
	linkedPart:     {stored: "its linked inputs", label: "a file behind a link or in a submodule"},
	commitsPart:    {stored: "the commits", label: "the commits"},
}

// labelOf returns the words for a stored name. A needed gate and an entry of
// Request.Context are shown under their own names.
func labelOf(stored string) string {
	for _, names := range partNames {
		if names.stored == stored {
			return names.label
		}
	}
	return stored
}

// keyParts holds the value of each part of a key, by its stored name.
type keyParts map[string]string

func (p keyParts) set(id partID, value string) {
	p[partNames[id].stored] = value
}

// digest hashes a value's JSON, in which the keys of maps are sorted.
func digest[T Gate | keyParts | []string](value T) string {
	data, _ := json.Marshal(value) // These types hold nothing that JSON cannot express.
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// computeKey sets a job's parts and key. The jobs that it needs must have theirs.
func (c *check) computeKey(j *job) error {
	inputs, err := c.digestInputs(j.gate)
	if err != nil {
		return err
	}
	policy := c.request.Policy
	grants, toolchain := policy.Identity(j.gate.possiblePrograms()...)

	parts := keyParts{}
	parts.set(inputsPart, inputs.Matched)
	parts.set(definitionPart, j.gate.definitionDigest())
	parts.set(grantsPart, grants)
	parts.set(toolchainPart, toolchain)
	parts.set(isolationPart, string(policy.Isolation()))
	maps.Copy(parts, c.request.Context)
	if j.gate.Base || j.gate.Staged {
		parts.set(basePart, c.request.Base)
	}
	for _, need := range j.needs {
		parts[need.gate.Name] = need.firstReleaseKey
	}
	j.firstReleaseKey = digest(parts)

	// The first release had neither of these parts. Where they are empty, its keys are still the keys.
	if inputs.Linked != "" {
		parts.set(linkedPart, inputs.Linked)
	}
	if commit := c.request.Lineage.Commit; j.gate.Base && commit != "" {
		parts.set(commitsPart, commit)
		j.readsCommits = true
	}
	for _, need := range j.needs {
		parts[need.gate.Name] = need.key
		j.readsCommits = j.readsCommits || need.readsCommits
	}
	j.parts = parts
	j.key = digest(parts)
	return nil
}

// definitionDigest leaves out the fields that have no bearing on how a gate runs.
func (g Gate) definitionDigest() string {
	g.On = nil
	g.Role = AsGate
	g.Fix = nil
	g.Description = ""
	g.Warm = nil
	return digest(g)
}

// possiblePrograms guesses which executables a gate starts. Its commands may be
// shell scripts, so any word in them could be one.
func (g Gate) possiblePrograms() []string {
	args := slices.Clone(g.Run)
	for _, service := range g.Services {
		args = append(args, service.Args...)
	}
	endsWord := func(r rune) bool { return strings.ContainsRune(" \t\n;&|()`'\"", r) }
	words := strings.FieldsFunc(strings.Join(args, " "), endsWord)
	slices.Sort(words)
	return slices.Compact(words)
}

// reasonToRun says why no stored pass will do. Where it can, it names what has
// changed since the gate last ran in this checkout.
func (c *check) reasonToRun(j *job) string {
	last, ranBefore := c.state.LastRuns[j.gate.Name]
	switch {
	case c.request.NoCache:
		return "asked to run afresh"
	case j.hasArgs:
		return "it was given arguments"
	case j.gate.NoCache:
		return "it is never cached"
	case c.request.Clean:
		return "no clean pass of this tree"
	case !ranBefore:
		return "first run here"
	}
	changes := c.changesSince(last, j)
	if len(changes) == 0 {
		return "no pass is stored"
	}
	return "changed: " + strings.Join(changes, ", ")
}

// changesSince describes each part of a job's key that differs from an earlier run's, the inputs first.
func (c *check) changesSince(last lastRun, j *job) []string {
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(j.parts)) {
		if j.parts[name] == last.Parts[name] {
			continue
		}
		if name == partNames[inputsPart].stored {
			changes = slices.Insert(changes, 0, c.describeChangedInputs(j.gate, last.Tree))
		} else {
			changes = append(changes, labelOf(name))
		}
	}
	return changes
}

// describeChangedInputs names the first of a gate's inputs that differs from an earlier tree's.
func (c *check) describeChangedInputs(g Gate, earlierTree string) string {
	var paths []string
	if c.request.Changed != nil {
		for _, path := range c.request.Changed(earlierTree) {
			if g.Reads(path) {
				paths = append(paths, path)
			}
		}
	}
	switch len(paths) {
	case 0:
		return partNames[inputsPart].label
	case 1:
		return paths[0]
	default:
		return fmt.Sprintf("%s and %d more", paths[0], len(paths)-1)
	}
}
