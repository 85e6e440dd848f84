package record

import (
	"cmp"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/message"
	"github.com/taskr-dev/taskr/task/internal/transcript"
)

// Run is what a start or a resume asks for.
type Run struct {
	// Agent is empty if Command does the work.
	Agent   string
	Command []string
	Model   string
	// FollowUp is a further message for the agent, if there is one.
	FollowUp string
	// Message is one too, which counts even if it repeats the last.
	Message     string
	Interactive bool
	Flags       Flags
	// NeedsAgent says that the agent is to run even if it had finished before an interruption.
	NeedsAgent bool
	// SkipAgent says that the run begins with the gates.
	SkipAgent bool
	// Entry is set for a run in a batch.
	Entry BatchEntry
}

// BeginRun makes the task Running. After a landing, the new work builds on what landed.
func (r *Record) BeginRun(run Run) {
	if r.State == Merged {
		r.buildOnHead()
	}
	r.State = Running
	r.Reason = ""
	r.setWorker(run)
	r.Entry = cmp.Or(run.Entry, r.Entry)
	r.Interactive = run.Interactive
	r.Flags = run.Flags
	r.WentSilent = false
	hadMessages := r.TakeInbox()
	r.addUnsent(run.Message)
	if !r.isLastUnsent(run.FollowUp) { // otherwise this is a retry of the command
		r.addUnsent(run.FollowUp)
	}
	switch {
	case run.NeedsAgent, hadMessages:
		r.AgentDone = false
	case run.SkipAgent:
		r.AgentDone = true
	}
	r.AgentOwesWork = !r.AgentDone
	if r.AgentOwesWork {
		r.LastWords = transcript.LastWords{}
	}
}

// LastAgent names the agent that the model and the conversation belong to, if there has been one.
func (r Record) LastAgent() string { return cmp.Or(r.Agent, r.PausedAgent) }

// ModelAtWork is the agent's model, by the user's choice or else by its own word. A command has none.
func (r Record) ModelAtWork() string {
	if r.Agent == "" {
		return ""
	}
	return cmp.Or(r.Model, r.Transcript.Model)
}

func (r *Record) setWorker(run Run) {
	last := r.LastAgent()
	r.Agent = run.Agent
	r.Command = run.Command
	if run.Agent == "" {
		r.PausedAgent = last
		return
	}
	r.PausedAgent = ""
	r.Model = run.Model
	if run.Agent != last {
		r.Conversation = false
		r.Transcript = r.Transcript.ForAnotherAgent()
	}
}

// SetConversation says which of the agent's conversations is the task's from now on.
func (r *Record) SetConversation(id string) {
	r.Transcript.Conversation = id
	r.Transcript.ConversationUsage = transcript.Usage{}
}

// BeginRound says what the changes of the agent's next turn are for.
func (r *Record) BeginRound() {
	var failed []string
	for _, failure := range r.Failures() {
		failed = append(failed, failure.Name)
	}
	hasFeedback := len(failed) > 0 || len(r.Conflicts) > 0 || !r.Unfinished.IsZero()
	r.Round = message.Round{
		Number:   r.Attempts + 1,
		Request:  cmp.Or(r.Unsent, r.LastInstruction()),
		IsRetry:  r.Attempts > 0 && r.Unsent == "" && hasFeedback,
		Failures: strings.Join(failed, ", "),
	}
}

// AgentSaid keeps the last words of a turn that has ended. The agent has then left its terminal, if it had one.
func (r *Record) AgentSaid(words transcript.LastWords) {
	r.LastWords = words
	r.Round = message.Round{}
	r.Interactive = false
}

// AgentFinished counts an attempt in which the agent ended well. It has then worked through every message.
func (r *Record) AgentFinished() {
	r.Attempts++
	if r.PausedAgent == "" {
		r.Conversation = true
		r.AgentMissedMessages = false
	} else if r.Unsent != "" {
		r.AgentMissedMessages = true
	}
	r.AgentDone = true
	r.AgentOwesWork = false
	r.UnsentGiven()
}

// AgentFailed counts an attempt in which the agent failed or timed out. Its messages still wait.
func (r *Record) AgentFailed() {
	r.Attempts++
	r.AgentDone = false
	r.AgentOwesWork = true
}

// RetryAgent says that the gates are over, and that their failures go back to the agent.
func (r *Record) RetryAgent() { r.AgentDone = false }

// EndRun gives a Running task its outcome, which was reached on the files of tree.
func (r *Record) EndRun(outcome Outcome, tree gitsafe.Hash) {
	if outcome.State == Passed && tree != r.Tree {
		outcome = Outcome{State: Unchecked, Reason: "its files changed while the gates ran"}
	}
	r.State = outcome.State
	r.Reason = outcome.Reason
	r.WentSilent = outcome.WentSilent
	r.Interactive = false
	if r.State != Interrupted {
		r.AgentDone = false
	}
}

// Interrupt says that the process which had the task is gone.
func (r *Record) Interrupt() {
	r.State = Interrupted
	r.Reason = "its taskr was killed"
	r.Interactive = false
}

// AddVerdict joins a verdict on the task's files with what is known of them
// already, and returns what all of that amounts to. All names the gates that are
// defined, in order. The task has passed only when those that are due have.
func (r *Record) AddVerdict(verdict gate.Verdict, all, due []string) State {
	known := verdict.Gates
	if r.Isolation == verdict.Isolation {
		known = slices.Concat(verdict.Gates, r.Gates)
	}
	results := map[string]gate.Result{}
	for _, result := range slices.Backward(known) {
		results[result.Name] = result
	}
	r.Gates = nil
	for _, name := range all {
		if result, ok := results[name]; ok {
			r.Gates = append(r.Gates, result)
		}
	}
	r.Setup = verdict.Setup
	r.Setups = verdict.Setups
	r.Isolation = verdict.Isolation
	r.Reason = LimitHit(r.Failures())

	notPassed := func(result gate.Result) bool { return result.Status != gate.Passed }
	notRun := func(name string) bool { return results[name].Name == "" }
	switch {
	case slices.ContainsFunc(r.Gates, notPassed):
		return Failed
	case len(r.Gates) == 0, slices.ContainsFunc(due, notRun):
		return Unchecked
	}
	return Passed
}

// Checked takes a verdict from outside a run, as [Record.AddVerdict] does. It does not
// count if it is for other files, or if the task has landed, has conflicts, or has git half way through something.
func (r *Record) Checked(verdict gate.Verdict, all, due []string) {
	isResult := len(r.Conflicts) == 0 && r.Unfinished.IsZero()
	if verdict.Tree != r.Tree.String() || r.State == Merged || !isResult {
		return
	}
	r.State = r.AddVerdict(verdict, all, due)
}

// MoveHead takes note of a new tip of the branch, in which some conflicts may
// remain. If its files differ, what the gates said no longer counts.
func (r *Record) MoveHead(head, tree gitsafe.Hash, conflicts []Conflict) {
	if tree != r.Tree {
		r.forgetVerdict()
	}
	r.Head = head
	r.Tree = tree
	r.Conflicts = conflicts
	if len(conflicts) == 0 {
		r.BeforeSync = nil
	}
	if len(conflicts) > 0 && r.State == Unchecked && r.Unfinished.IsZero() {
		r.State = Conflicted
	}
}

// Rebase says that the work builds on another commit, since git has rewritten the branch.
func (r *Record) Rebase(start, tree gitsafe.Hash) {
	r.Start = start
	r.StartTree = tree
}

// SetUnfinished takes note of what git in the sandbox is in the middle of, if anything.
// A task cannot have passed meanwhile, whatever its files are.
func (r *Record) SetUnfinished(unfinished Unfinished) {
	r.Unfinished = unfinished
	if !unfinished.IsZero() && r.State == Passed {
		r.State = Unchecked
		r.Reason = "it was left with " + unfinished.Left
	}
}

func (r *Record) forgetVerdict() {
	if r.State == Merged {
		r.buildOnHead()
	}
	r.Gates = nil
	r.Setup = nil
	r.Setups = nil
	if !r.State.outlastsEdits() {
		r.State = Unchecked
		r.Reason = ""
	}
}

func (r *Record) buildOnHead() {
	r.Start = r.Head
	r.StartTree = r.Tree
}

// EndMerge takes the outcome of a merge of the commit head. If the task's files
// have changed since, the outcome says nothing about them.
func (r *Record) EndMerge(head gitsafe.Hash, outcome Outcome, verdict *gate.Verdict) {
	r.Landing = history.Landing{}
	if r.Head != head {
		return
	}
	r.State = outcome.State
	r.Reason = outcome.Reason
	if verdict != nil {
		r.Gates = slices.Clone(verdict.Gates)
		r.Setup = verdict.Setup
		r.Setups = verdict.Setups
		r.Isolation = verdict.Isolation
	}
}

// SandboxRan keeps what the sandbox refused in the latest run of the agent, and the limit at which that failed.
func (r *Record) SandboxRan(isolation confine.Isolation, result confine.Result) {
	r.Isolation = isolation
	r.Denials = result.Denials
	r.AgentOverrun = confine.Overrun{}
	if result.ExitCode != 0 && !result.Overrun.WasCrowded() {
		r.AgentOverrun = result.Overrun
	}
}

// LoseWorktree says that the worktree is gone, with all that was installed
// in it, and is to be written again from a commit.
func (r *Record) LoseWorktree(commit gitsafe.Hash) {
	r.Pending = commit
	r.Copied = nil
	r.SetupKey = ""
}
