package gate

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// parts are the digests that make up a key, by the words that explain a change in them.
type parts map[string]string

// Every part but a needed gate's has a space in its name, so none can take another's place.
const inputsPart = "its inputs"

func digest[T any](value T) string {
	data, _ := json.Marshal(value)
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// programs guesses which executables a gate starts: any word of its commands may be one.
func (g Gate) programs() []string {
	words := slices.Clone(g.Run)
	for _, service := range g.Services {
		words = append(words, service.Args...)
	}
	found := strings.FieldsFunc(strings.Join(words, " "), func(r rune) bool { return strings.ContainsRune(" \t\n;&|()`'\"", r) })
	slices.Sort(found)
	return slices.Compact(found)
}

func (c *check) keyOf(j *job) error {
	inputs, err := c.inputsOf(j.Gate)
	if err != nil {
		return err
	}
	definition := j.Gate
	definition.On = nil
	policy, toolchain := c.Policy.Identity(j.programs()...)
	j.parts = parts{
		inputsPart: inputs, "its definition": digest(definition), "the sandbox's grants": policy,
		"a toolchain": toolchain, "the isolation": string(c.Policy.Isolation()),
	}
	maps.Copy(j.parts, c.Context)
	if j.Base {
		j.parts["the base"] = c.Base
	}
	for _, need := range j.needs {
		j.parts[need.Name] = need.key
	}
	j.key = digest(j.parts)
	return nil
}

// inputsOf remembers its answers for the last tree, so that an unchanged one is not listed.
func (c *check) inputsOf(g Gate) (string, error) {
	if len(g.Inputs) == 0 {
		return c.Tree, nil
	}
	if c.state.Tree != c.Tree {
		c.state.Tree, c.state.Inputs = c.Tree, map[string]string{}
	}
	id := digest(g.Inputs)
	if known, ok := c.state.Inputs[id]; ok {
		return known, nil
	}
	files, err := c.files()
	if err != nil {
		return "", err
	}
	for _, pattern := range g.Inputs {
		if !slices.ContainsFunc(files, func(f File) bool { return matches(pattern, f.Path) }) {
			return "", &Error{g.Name, "inputs", fmt.Sprintf("the inputs pattern %q matches no file", pattern), `correct or remove it; patterns start at the repository's root, and "**/" matches any directory`}
		}
	}
	sum := sha256.New()
	for _, f := range files {
		// These decide how the others are checked out.
		if g.Reads(f.Path) || strings.HasSuffix(f.Path, ".gitattributes") {
			sum.Write([]byte(f.Path + "\x00" + f.ID + "\x00"))
		}
	}
	c.state.Inputs[id], c.unsaved = fmt.Sprintf("%x", sum.Sum(nil)), true
	return c.state.Inputs[id], nil
}

// why explains a run by what differs from the gate's last one here.
func (c *check) why(j *job) string {
	last, ran := c.state.Last[j.Name]
	switch {
	case c.NoCache:
		return "asked to run afresh"
	case j.NoCache:
		return "it is never cached"
	case c.Clean:
		return "no clean pass of this tree"
	case !ran:
		return "first run here"
	}
	var changed []string
	for _, name := range slices.Sorted(maps.Keys(j.parts)) {
		if j.parts[name] == last.Parts[name] {
			continue
		}
		if name != inputsPart {
			changed = append(changed, name)
		} else {
			changed = slices.Insert(changed, 0, c.changedInputs(j, last.Tree))
		}
	}
	if len(changed) == 0 {
		return "no pass is stored"
	}
	return "changed: " + strings.Join(changed, ", ")
}

func (c *check) changedInputs(j *job, since string) string {
	var paths []string
	if c.Changed != nil {
		paths = slices.DeleteFunc(c.Changed(since), func(path string) bool { return !j.Reads(path) })
	}
	switch len(paths) {
	case 0:
		return inputsPart
	case 1:
		return paths[0]
	}
	return fmt.Sprintf("%s and %d more", paths[0], len(paths)-1)
}
