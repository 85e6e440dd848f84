// Package problem makes errors that have a kind and a hint. The kind decides
// the exit status, and the hint gives the user's next step.
package problem

import "errors"

// Kind says why something did not happen.
type Kind int

// The kinds.
const (
	// KindFailure means that it was tried and did not work.
	KindFailure Kind = iota
	// KindUsage means that the arguments or the settings are at fault.
	KindUsage
	// KindRefusal means that going on would have harmed somebody's work.
	KindRefusal
)

// Error is a problem that the user can act on.
type Error struct {
	Kind Kind
	text string
	hint string
}

func (e *Error) Error() string { return e.text }

// Hint gives the next step.
func (e *Error) Hint() string { return e.hint }

// Failure returns an error of [KindFailure].
func Failure(text, hint string) error { return &Error{Kind: KindFailure, text: text, hint: hint} }

// Usage returns an error of [KindUsage].
func Usage(text, hint string) error { return &Error{Kind: KindUsage, text: text, hint: hint} }

// Refusal returns an error of [KindRefusal].
func Refusal(text, hint string) error { return &Error{Kind: KindRefusal, text: text, hint: hint} }

// Is reports whether err is, or wraps, an error of type E.
func Is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

type hinted interface {
	error
	Hint() string
}

// HintOf returns the hint of an error from any of taskr's packages, or "" if it has none.
func HintOf(err error) string {
	if found, ok := errors.AsType[hinted](err); ok {
		return found.Hint()
	}
	return ""
}
