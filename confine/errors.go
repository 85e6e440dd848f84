package confine

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// SetupError means that confinement could not be established, and nothing ran.
type SetupError struct{ Cause, Remedy string }

func (e *SetupError) Error() string { return "cannot confine: " + e.Cause }

// Hint gives the next step.
func (e *SetupError) Hint() string { return e.Remedy }

// GrantError is a grant or an isolation that cannot be used.
type GrantError struct{ Kind, Value, Reason, Remedy string }

func (e *GrantError) Error() string { return fmt.Sprintf("%s %q: %s", e.Kind, e.Value, e.Reason) }

// Hint gives the next step.
func (e *GrantError) Hint() string { return e.Remedy }

// ProgramError means that the command could not be executed.
type ProgramError struct {
	Name string
	Err  error
	// Dir is set if the cause is that the command's directory is missing.
	Dir string
}

func (e *ProgramError) Error() string {
	if e.Dir != "" {
		return fmt.Sprintf("its dir, %q, does not exist", e.Dir)
	}
	if errors.Is(e.Err, unix.ENOENT) {
		return fmt.Sprintf("program %q not found in the sandbox", e.Name)
	}
	return fmt.Sprintf("cannot execute %q: %v", e.Name, e.Err)
}

func (e *ProgramError) Unwrap() error { return e.Err }

// Hint gives the next step.
func (e *ProgramError) Hint() string {
	if e.Dir != "" {
		return "correct dir, which is relative to the repository's root; a sandbox gets no ignored or empty directory"
	}
	return "check the name and that it is executable; install it on PATH, or grant its directory with `taskr allow --read DIR`"
}

// ServiceError means that a service did not come up, so the command did not run.
type ServiceError struct{ Name, Reason, Log string }

func (e *ServiceError) Error() string {
	return fmt.Sprintf("service %s did not come up: %s\n%s", e.Name, e.Reason, e.Log)
}

// Hint gives the next step.
func (e *ServiceError) Hint() string {
	return "check run, ready and timeout under [services." + e.Name + "]"
}
