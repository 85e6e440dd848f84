package record

// State is where a task stands. The words are stored, and shown to programs.
//
// To add a state: declare it here, give it its way in and out as methods in
// transitions.go with rows in that file's test, and export it in task/status.go.
// The linter then names each switch marked exhaustive:enforce that must decide about it:
// those below, and in cmd its exit status and its next step. Gates, sync and merge
// take a task in any state that has no process, and give it a new one.
type State string

const (
	// Running means that a taskr process is at work on the task. If that process
	// dies, whoever reads the record next finds the task Interrupted.
	Running State = "running"
	// Passed means that every gate for tasks passed on its files.
	Passed State = "passed"
	// Failed means that setup, the agent or a gate failed.
	Failed State = "failed"
	// Unchecked means that no gate has seen its files as they are.
	Unchecked State = "unchecked"
	// Unchanged means that the agent ran and changed nothing.
	Unchanged State = "unchanged"
	// Interrupted means that its run was stopped, killed or cut off from its model.
	Interrupted State = "interrupted"
	// Conflicted means that it conflicts with its target, or that a sync left conflicts in its files.
	Conflicted State = "conflicted"
	// Merged means that its files, as they are, have landed.
	Merged State = "merged"
)

// outlastsEdits reports whether a task keeps the state when its files change. Otherwise it is Unchecked.
func (s State) outlastsEdits() bool {
	//exhaustive:enforce
	switch s {
	case Running, Interrupted:
		return true
	case Passed, Failed, Unchecked, Unchanged, Conflicted, Merged:
	}
	return false
}

// leavesPromptOpen reports whether a resume with no new prompt has the agent go on with the old one.
func (s State) leavesPromptOpen() bool {
	//exhaustive:enforce
	switch s {
	case Interrupted, Failed, Unchanged:
		return true
	case Running, Passed, Unchecked, Conflicted, Merged:
	}
	return false
}

// Outcome is how a run or a merge ended for a task.
type Outcome struct {
	State  State
	Reason string
	// WentSilent says that the idle timeout is the reason.
	WentSilent bool
}

// Stopped is the outcome of a run that the user has ended.
func Stopped() Outcome { return Outcome{State: Interrupted, Reason: "it was stopped"} }
