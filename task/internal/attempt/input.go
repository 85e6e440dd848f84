package attempt

import (
	"fmt"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/agent"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
)

// How much of a failed gate's output the agent reads.
const (
	excerptLines = 400
	excerptBytes = 8 << 10
)

// input is what the agent reads: all that the user has asked for, in order, and
// then what stands in the way of a pass. One that continues its conversation
// gets only what is new, if anything is. If nothing is, an interactive one waits for the user.
func (l *loop) input(conversation agent.Conversation) string {
	if l.worker.interactive && !l.worker.hasInput {
		return ""
	}
	r := l.task.Record()
	var parts []string
	if r.Unsent != "" {
		parts = append(parts, r.Unsent)
	}
	if text := feedback(r); text != "" {
		parts = append(parts, text)
	}
	if l.needsInstructions(conversation, len(parts) > 0) {
		parts = append(r.Instructions(), parts...)
	}
	return strings.Join(parts, "\n\n")
}

// needsInstructions reports whether the worker is to get all that the user has asked for before.
func (l *loop) needsInstructions(conversation agent.Conversation, hasNews bool) bool {
	r := l.task.Record()
	switch {
	// Typed into a shell, say, old messages would be carried out again.
	case l.worker.interactive && !l.worker.isPresetOnTerminal():
		return !r.PromptGiven && r.Attempts == 0
	case !l.worker.interactive && !hasNews:
		return true
	}
	return !conversation.HasPrompt || r.AgentMissedMessages
}

// feedback tells the agent what stands between the task and a pass.
func feedback(r record.Record) string {
	var text strings.Builder
	if r.AgentOverrun.Limit != "" {
		fmt.Fprintf(&text, "Your last turn was cut off when it hit %s. %s\n", r.AgentOverrun, adviceAt(r.AgentOverrun))
	}
	if !r.Unfinished.IsZero() {
		fmt.Fprintf(&text, "You left %s. %s\n", r.Unfinished.Left, r.Unfinished.Advice)
	}
	if len(r.Conflicts) > 0 {
		text.WriteString("A merge into this work has left conflicts. Resolve those in these files, and remove every marker:\n")
		for _, conflict := range r.Conflicts {
			fmt.Fprintf(&text, "- %s\n", conflict.Path)
			if !conflict.Markers {
				const advice = "  It has no markers. Compare it with %s, and change or delete it; if it is right as it is, say so.\n"
				fmt.Fprintf(&text, advice, history.ShortName(r.Target))
			}
		}
	}
	for _, result := range r.Failures() {
		// An obstacle is the user's to remove.
		if result.Obstacle() == "" {
			describeFailure(&text, result)
		}
	}
	return text.String()
}

func adviceAt(overrun confine.Overrun) string {
	if overrun.Limit == confine.ProcessLimit {
		return "Only the user can raise that; start fewer processes and threads at once."
	}
	return "Only the user can raise that; look for what takes so much memory, or run less at once."
}

func describeFailure(text *strings.Builder, result gate.Result) {
	switch {
	case result.Limit.Limit != "":
		fmt.Fprintf(text, "The check %q was ended when it hit %s. %s", result.Name, result.Limit, adviceAt(result.Limit))
	case result.Status == gate.Timeout:
		fmt.Fprintf(text, "The check %q timed out after %d s. Look for a hang or something slow.", result.Name, result.DurationMS/1000)
	default:
		fmt.Fprintf(text, "The check %q failed with exit status %d.", result.Name, result.ExitCode)
	}
	switch result.OnBase {
	case gate.Passed:
		text.WriteString(" It passes on the base commit, so these changes broke it.")
	case gate.Failed:
		text.WriteString(" It fails on the base commit too.")
	}
	for _, denial := range result.Denials {
		fmt.Fprintf(text, "\nThe sandbox denied it %s access to %s. Only the user can allow that; do not work around it.", denial.Kind, denial.Target)
	}
	output := strings.ToValidUTF8(gate.Excerpt(result.Log, excerptLines, excerptBytes), "?")
	fmt.Fprintf(text, "\nFrom its output:\n\n%s\n\n", strings.TrimSpace(output))
}
