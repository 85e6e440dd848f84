package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/taskr-dev/taskr/task"
)

// The exit codes. The last two are a shell's, and come only from exec, shell and run.
const (
	exitOK            = 0
	exitFailed        = 1 // the agent, a gate or anything else failed
	exitUsage         = 2 // arguments, settings or trust
	exitRefused       = 3 // going on would have harmed somebody's work
	exitCannotConfine = 125
	exitCannotExecute = 126
	exitNotFound      = 127
)

// exitCode is the one place where an error becomes an exit code.
func exitCode(err error) int {
	silent, isSilent := errors.AsType[silentExit](err)
	_, isUsage := errors.AsType[*usageError](err)
	class := task.Classify(err)
	switch {
	case err == nil:
		return exitOK
	case isSilent:
		return int(silent)
	case isUsage, class == task.Usage:
		return exitUsage
	case class == task.Refused:
		return exitRefused
	case class == task.Unconfinable:
		return exitCannotConfine
	default:
		return exitFailed
	}
}

// A silentExit ends a command with an exit code and no message, because the
// command's output has already said what went wrong.
type silentExit int

func (e silentExit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// A usageError is a fault in the arguments.
type usageError struct{ problem, hint string }

func usage(problem, hint string) error { return &usageError{problem: problem, hint: hint} }

func (e *usageError) Error() string { return e.problem }
func (e *usageError) Hint() string  { return e.hint }

// A hintedError knows what the user should do next.
type hintedError interface {
	error
	Hint() string
}

// printError writes err and its hint to stderr. It writes nothing for nil or a [silentExit].
func (a *app) printError(err error) {
	_, isSilent := errors.AsType[silentExit](err)
	hinted, hasHint := errors.AsType[hintedError](err)
	switch {
	case err == nil, isSilent:
	case errors.Is(err, context.Canceled):
		a.printer.Error("interrupted", "")
	case hasHint:
		a.printer.Error(err.Error(), hinted.Hint())
	default:
		a.printer.Error(err.Error(), "")
	}
}

// exitForTasks returns how a command ends once these tasks have stopped running.
// An unchecked task is no failure: there are no gates, or the user asked for none.
func exitForTasks(statuses ...task.Status) error {
	for _, status := range statuses {
		if !isSuccess(status.State) {
			return silentExit(exitFailed)
		}
	}
	return nil
}

func isSuccess(state task.State) bool {
	//exhaustive:enforce
	switch state {
	case task.Passed, task.Unchecked, task.Merged:
		return true
	case task.Running, task.Failed, task.Unchanged, task.Interrupted, task.Conflicted:
	}
	return false
}
