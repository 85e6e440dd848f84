package task

import (
	"context"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/machine"
)

// Checkup is what [Account.Doctor] has found.
type Checkup struct {
	confine.Diagnosis
	Limits confine.LimitDiagnosis `json:"limits"`
	// Git is the version of the git on PATH, as it told that in a sandbox.
	Git string `json:"git,omitempty"`
	// Problems are what will keep some of taskr from working, each with its remedy.
	Problems []string `json:"problems"`
}

// Doctor tries out the sandbox, the user's limits and their git, and looks at the place for taskr's
// state. The error says why no task could run. The checkup is filled in as far as it got.
func (a *Account) Doctor(ctx context.Context) (Checkup, error) {
	checkup := Checkup{Problems: []string{}}
	user, err := a.loadUser()
	if err != nil {
		return checkup, err
	}
	policy, err := user.BarePolicy()
	if err != nil {
		return checkup, err
	}
	checkup.Limits = policy.DiagnoseLimits()
	checkup.Problems = append(checkup.Problems, machine.StateProblems(string(user.Home()), user.Isolation())...)
	checkup.Diagnosis, err = confine.Doctor(ctx, user.Isolation())
	if err != nil {
		return checkup, err
	}
	checkup.Git, err = machine.GitVersion(ctx, policy)
	if err != nil {
		return checkup, err
	}
	checkup.Problems = append(checkup.Problems, machine.GitProblems(checkup.Git)...)
	return checkup, nil
}
