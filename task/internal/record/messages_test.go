package record

import (
	"slices"
	"testing"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/transcript"
)

func TestEachMessageBecomesOneInstruction(t *testing.T) {
	r := Record{Prompt: "first"}
	r.BeginRun(Run{Interactive: true})
	r.Post("typed")
	r.Post("same")
	at := Position{Head: gitsafe.Hash{1}}
	r.MessageTyped(at)
	r.Interrupt()
	if r.AtLastMessage != at || !r.HasOpenRequest() || r.Interactive {
		t.Fatalf("after the kill it is %+v", r)
	}
	r.BeginRun(Run{Message: "same"})
	r.Post("last")
	r.AgentFinished()
	if !r.TakeInbox() || r.AgentDone || r.TakeInbox() {
		t.Fatalf("after its inbox it is %+v", r)
	}
	r.AgentFinished()
	if got := r.Instructions(); !slices.Equal(got, []string{"first", "typed", "same\n\nsame", "last"}) || r.Unsent != "" {
		t.Errorf("the instructions are %q", got)
	}
}

func TestAttention(t *testing.T) {
	asks := transcript.LastWords{Line: "Well?", IsQuestion: true}
	denials := []confine.Denial{{Kind: "network", Target: "a.example"}}
	for name, row := range map[string]struct {
		record  Record
		landing Prospect
		want    Attention
	}{
		"passed":                {Record{State: Passed}, Prospect{HasChanges: true}, AttendReview},
		"with nothing to land":  {Record{State: Passed}, Prospect{}, ""},
		"the user's own work":   {Record{State: Unchecked}, Prospect{HasChanges: true}, ""},
		"protected":             {Record{State: Passed}, Prospect{HasChanges: true, NeedsApproval: true}, AttendApprove},
		"would conflict":        {Record{State: Passed}, Prospect{IsBlocked: true, NeedsApproval: true}, AttendConflict},
		"only a question":       {Record{State: Unchanged, LastWords: asks}, Prospect{}, AttendQuestion},
		"answered":              {Record{State: Unchanged, LastWords: asks, Inbox: []string{"yes"}}, Prospect{}, AttendFailed},
		"landed in spite of it": {Record{State: Merged, LastWords: asks}, Prospect{}, ""},
		"denied":                {Record{State: Failed, Denials: denials}, Prospect{}, AttendDenied},
		"denied, and passed":    {Record{State: Passed, Denials: denials}, Prospect{HasChanges: true}, AttendReview},
		"silent":                {Record{State: Interrupted, WentSilent: true}, Prospect{}, AttendIdle},
		"stopped by the user":   {Record{State: Interrupted, Reason: Stopped().Reason}, Prospect{HasChanges: true}, ""},
		"killed":                {Record{State: Interrupted}, Prospect{}, AttendFailed},
	} {
		if got := row.record.Attention(row.landing); got != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}
