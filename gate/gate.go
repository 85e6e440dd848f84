// Package gate turns gate definitions into a verdict on one tree.
//
// Gates run confined, in a checkout of their own, in parallel as far as their
// needs allow. A pass is stored under a key of everything that the gate could
// see, and a failure never is. A pass is clean if it began from a fresh checkout
// and caches, and then counts anywhere. Otherwise it is warm, and counts only
// in the checkout that made it. [Lineage] says when a pass counts for another tree.
//
// The code under test can always influence its own verdict.
package gate

import (
	"fmt"
	"path/filepath"
	"regexp"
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

// Role says what a definition is for.
type Role string

// The roles.
const (
	// AsGate is a check, which counts towards the verdict.
	AsGate Role = ""
	// AsSetup installs something. It runs when a gate that needs it has to run and
	// its output is not in the checkout. No pass of it is stored.
	AsSetup Role = "setup"
	// AsCommand runs only when it is asked for, or when another command needs it. See [PrepareFor].
	AsCommand Role = "command"
)

// Gate is one command that must succeed on a tree.
type Gate struct {
	// The JSON of this struct is part of every key. A new field needs the tag
	// `json:",omitzero"`, or no stored pass would count any more.

	Name string
	Role Role `json:",omitzero"`
	// Run is the program and its arguments.
	Run []string
	// Needs names the gates and setups that must pass first. Their output is then in the checkout.
	Needs []string
	// Inputs are doublestar patterns of the files that matter. None means all.
	Inputs []string
	// Timeout is 30 minutes if zero, or none for a command.
	Timeout time.Duration
	// Dir is the working directory, relative to the top of the tree.
	Dir string
	Env map[string]string
	// NoCache makes the gate run in every check.
	NoCache bool
	// Services run beside the command, in its sandbox.
	Services []confine.Service
	// On is every occasion if empty.
	On []Occasion
	// Base sets TASKR_BASE. The base and the commits since then join the key.
	Base bool
	// Retries is how often the command is run again if it fails or times out.
	// Each try starts from the tree under test.
	Retries int
	// Staged shows the change to git as staged on the base, which joins the key.
	// Such a gate runs alone, and needs a [Workbench].
	Staged bool `json:",omitzero"`
	// Expect is a regular expression. If it is set, the gate fails unless it
	// matches some line of the output, without its colours. Empty lines do not count.
	Expect string `json:",omitzero"`
	// Fix is a command that may mend a failure by changing files. This package never runs it.
	Fix []string `json:",omitzero"`
	// Description is for people.
	Description string `json:",omitzero"`
	// Share says that a setup's output depends on no file but its Inputs. A run
	// on another tree with those inputs may then stand in for it. See [Request.Fill].
	Share bool `json:",omitzero"`
	// Warm is a command that follows a setup in [RunSetups], to build ahead of the gates.
	Warm []string `json:",omitzero"`
	// Memory, in bytes, limits the gate with its services, unless the policy's limit is lower.
	Memory int64 `json:",omitzero"`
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

// fault returns an error about one field of the gate's definition.
func (g Gate) fault(field, problem, remedy string) error {
	return &Error{Gate: g.Name, Field: field, Problem: problem, Remedy: remedy}
}

// validate checks what can be checked without the other gates.
func (g Gate) validate() error {
	switch {
	case !isValidName(g.Name):
		return g.fault("", "not a valid name", "use up to 64 letters, digits and - _ . : and do not begin with - or .")
	case len(g.Run) == 0:
		return g.fault("run", "no command", `add run = "…"`)
	case g.Dir != "" && !filepath.IsLocal(g.Dir):
		return g.fault("dir", "dir lies outside the repository", "give a path from its root")
	case g.Role != AsSetup && (g.Share || len(g.Warm) > 0):
		return g.fault("", "only a setup can be shared or warm", "move that to a setup")
	case g.Share && len(g.Inputs) == 0:
		return g.fault("share", "share needs inputs", `list every file that the command reads, as in inputs = ["package.json", "package-lock.json"]`)
	case g.Retries < 0:
		return g.fault("retries", "retries is negative", "give 0 or more")
	}
	if _, err := regexp.Compile(g.Expect); err != nil {
		return g.fault("expect", err.Error(), `write a regular expression in Go's syntax, such as '[1-9]\d* passed'`)
	}
	for _, pattern := range g.Inputs {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			problem := fmt.Sprintf("the pattern %q is malformed", pattern)
			return g.fault("inputs", problem, `write one such as "src/**/*.go"`)
		}
	}
	for _, occasion := range g.On {
		if !slices.Contains([]Occasion{OnTask, OnCommit, OnPush, OnMerge}, occasion) {
			problem := fmt.Sprintf("unknown occasion %q", occasion)
			return g.fault("on", problem, "use task, commit, push or merge")
		}
	}
	return nil
}

const (
	maxNameLength  = 64
	nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:"
)

// isValidName accepts what is safe as the name of a log file and cannot be taken for a flag.
func isValidName(name string) bool {
	if name == "" || len(name) > maxNameLength {
		return false
	}
	if name[0] == '-' || name[0] == '.' {
		return false
	}
	return !strings.ContainsFunc(name, func(r rune) bool { return !strings.ContainsRune(nameCharacters, r) })
}

// runsOn reports whether an occasion selects the gate.
func (g Gate) runsOn(occasion Occasion) bool {
	return occasion == "" || len(g.On) == 0 || slices.Contains(g.On, occasion)
}
