package task

import (
	"errors"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/agent"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

// Class is the kind of an error.
type Class int

const (
	// Other is any failure that is none of the rest.
	Other Class = iota
	// Usage covers arguments, settings, untrusted grants and unsupported repositories.
	Usage
	// Refused means that going on would have harmed somebody's work.
	Refused
	// Unconfinable means that the kernel could not enforce the policy, so nothing ran.
	Unconfinable
)

// Classify sorts an error of this package or of those below it.
func Classify(err error) Class {
	if own, ok := errors.AsType[*problem.Error](err); ok {
		return classOf(own.Kind)
	}
	switch {
	case problem.Is[*confine.SetupError](err):
		return Unconfinable
	case problem.Is[*gitsafe.ConflictError](err):
		return Refused
	case problem.Is[*settings.Error](err),
		problem.Is[*agent.Error](err),
		problem.Is[*gate.Error](err),
		problem.Is[*gitsafe.RepoError](err),
		problem.Is[*confine.GrantError](err),
		problem.Is[*confine.ProgramError](err):
		return Usage
	}
	return Other
}

func classOf(kind problem.Kind) Class {
	switch kind {
	case problem.KindUsage:
		return Usage
	case problem.KindRefusal:
		return Refused
	}
	return Other
}
