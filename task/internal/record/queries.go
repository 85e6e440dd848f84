package record

import (
	"cmp"
	"slices"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/message"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// Branch is the full name of the task's branch.
func (r Record) Branch() string { return statedir.Branch(r.Name) }

// Place is where the task was started: a checkout, or a bare repository.
func (r Record) Place() string { return cmp.Or(r.Checkout, r.GitDir) }

// NeedsProcess reports whether the record is only true while a process has the task.
func (r Record) NeedsProcess() bool { return r.State == Running || !r.Pending.IsZero() }

// Failures returns the gates that failed or timed out on the task's files, and setup if it did.
func (r Record) Failures() []gate.Result {
	return gate.Verdict{Gates: r.Gates, Setup: r.Setup, Setups: r.Setups}.Failures()
}

// AllDenials returns what the sandbox refused the agent and the failed gates, each once.
func (r Record) AllDenials() []confine.Denial {
	all := append([]confine.Denial{}, r.Denials...)
	for _, failure := range r.Failures() {
		for _, denial := range failure.Denials {
			if !slices.Contains(all, denial) {
				all = append(all, denial)
			}
		}
	}
	return all
}

// ConflictPaths lists the paths that are still to be resolved.
func (r Record) ConflictPaths() []string {
	var paths []string
	for _, conflict := range r.Conflicts {
		paths = append(paths, conflict.Path)
	}
	return paths
}

// HasOnlyConflictsWithoutMarkers reports whether what remains is the user's to accept.
func (r Record) HasOnlyConflictsWithoutMarkers() bool {
	return len(r.Conflicts) > 0 && !slices.ContainsFunc(r.Conflicts, func(c Conflict) bool { return c.Markers })
}

// Instructions returns the prompt and the follow-ups that the agent has worked through.
func (r Record) Instructions() []string {
	if r.Prompt == "" {
		return nil
	}
	return append([]string{r.Prompt}, r.FollowUps...)
}

// HasOpenRequest reports whether the user has asked for something that the agent has yet to deliver.
func (r Record) HasOpenRequest() bool {
	if r.Unsent != "" || len(r.Inbox) > 0 {
		return true
	}
	unfinished := r.State.leavesPromptOpen() || r.Attempts == 0
	return unfinished && r.Prompt != ""
}

// NeedsOnlyGates reports whether the agent has done its part, and no gate has seen the files.
func (r Record) NeedsOnlyGates() bool { return r.State == Unchecked && r.agentHasDelivered() }

func (r Record) agentHasDelivered() bool {
	return r.Attempts > 0 && !r.AgentOwesWork && r.Unsent == "" && len(r.Inbox) == 0
}

// NeedsNoRun reports whether neither the agent nor the gates have anything left to do.
func (r Record) NeedsNoRun() bool {
	//exhaustive:enforce
	switch r.State {
	case Passed, Merged:
		return true
	case Conflicted: // with its target only, which takes a sync
		return r.agentHasDelivered() && len(r.Conflicts) == 0 && len(r.Failures()) == 0
	case Running, Failed, Unchecked, Unchanged, Interrupted:
	}
	return false
}

// CommitMessage describes the task's work as a whole, by its prompt or else its name.
func (r Record) CommitMessage() string { return message.Round{Request: r.Prompt}.Snapshot(r.Name) }

// LastInstruction is the latest of [Record.Instructions], if there is one.
func (r Record) LastInstruction() string {
	if len(r.FollowUps) > 0 {
		return r.FollowUps[len(r.FollowUps)-1]
	}
	return r.Prompt
}

// LimitHit names the first of the failures that was ended at a limit, if any was.
func LimitHit(failures []gate.Result) string {
	for _, failure := range failures {
		if failure.Limit.Limit != "" {
			return failure.Name + " hit " + failure.Limit.String()
		}
	}
	return ""
}
