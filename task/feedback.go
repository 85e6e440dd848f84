package task

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gate"
)

// input is what the agent reads. One that continues a conversation knows the prompt already.
func (r *run) input() string {
	t := r.t
	parts := []string{t.Unsent, t.feedback()}
	if continues := r.session != nil && t.Conversation && r.session.Resume != nil; !continues || parts[0]+parts[1] == "" {
		parts = slices.Insert(parts, 0, t.Prompt)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// feedback tells the agent what stands between the task and a pass.
func (t *handle) feedback() string {
	var b strings.Builder
	r := &t.record
	if operation := t.unfinished(); operation != "" {
		fmt.Fprintf(&b, "A git %s is unfinished. Complete it or abort it.\n", operation)
	}
	if len(r.Conflicts) > 0 {
		fmt.Fprintf(&b, "%s was merged into this work. Resolve the conflicts in these files, and remove every marker:\n", short(r.Target))
		for _, c := range r.Conflicts {
			fmt.Fprintf(&b, "- %s\n", c.Path)
		}
	}
	for _, result := range r.verdict().Failures() {
		switch {
		case result.Service != "":
			continue
		case result.Status == gate.Timeout:
			fmt.Fprintf(&b, "The check %q timed out after %d s. Look for a hang or something slow.", result.Name, result.DurationMS/1000)
		default:
			fmt.Fprintf(&b, "The check %q failed with exit status %d.", result.Name, result.ExitCode)
		}
		b.WriteString(map[gate.Status]string{
			gate.Passed: " It passes on the base commit, so these changes broke it.",
			gate.Failed: " It fails on the base commit too.",
		}[result.OnBase])
		for _, d := range result.Denials {
			fmt.Fprintf(&b, "\nThe sandbox denied it %s access to %s. Only the user can allow that; do not work around it.", d.Kind, d.Target)
		}
		fmt.Fprintf(&b, "\nThe end of its output:\n\n%s\n\n", strings.TrimSpace(strings.ToValidUTF8(gate.Tail(result.Log, 8<<10), "?")))
	}
	return b.String()
}

// keepLog moves an attempt's log aside for the next.
func keepLog(path string, attempt int) {
	if kept := fmt.Sprint(strings.TrimSuffix(path, ".log"), ".", attempt, ".log"); !exists(kept) {
		_ = os.Rename(path, kept)
	}
}
