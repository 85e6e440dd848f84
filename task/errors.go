package task

import (
	"errors"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/agent"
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

type problem struct {
	class      Class
	text, hint string
}

func (p *problem) Error() string { return p.text }
func (p *problem) Hint() string  { return p.hint }

func usage(text, hint string) error   { return &problem{Usage, text, hint} }
func refusal(text, hint string) error { return &problem{Refused, text, hint} }
func failure(text, hint string) error { return &problem{Other, text, hint} }

func is[E error](err error) bool { _, ok := errors.AsType[E](err); return ok }

// Classify sorts an error of this package or of those below it.
func Classify(err error) Class {
	if p, ok := errors.AsType[*problem](err); ok {
		return p.class
	}
	switch {
	case is[*confine.SetupError](err):
		return Unconfinable
	case is[*gitsafe.ConflictError](err):
		return Refused
	case is[*settings.Error](err), is[*agent.Error](err), is[*gate.Error](err), is[*gitsafe.RepoError](err),
		is[*confine.GrantError](err), is[*confine.ProgramError](err):
		return Usage
	}
	return Other
}
