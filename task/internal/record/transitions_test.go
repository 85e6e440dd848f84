package record

import (
	"reflect"
	"testing"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

func TestTransitions(t *testing.T) {
	var (
		head, tree       = gitsafe.Hash{1}, gitsafe.Hash{2}
		newHead, newTree = gitsafe.Hash{3}, gitsafe.Hash{4}

		lint   = gate.Result{Name: "lint", Status: gate.Passed}
		test   = gate.Result{Name: "test", Status: gate.Passed}
		broken = gate.Result{Name: "test", Status: gate.Failed}
		both   = []string{"lint", "test"}

		marked  = Conflict{Path: "text", Markers: true}
		binary  = Conflict{Path: "image"}
		landing = history.Landing{Head: head, Commit: newHead, Ref: "refs/heads/main"}
	)
	checked := func(results ...gate.Result) func(*Record) {
		return func(r *Record) { r.Checked(gate.Verdict{Tree: tree.String(), Gates: results}, both, both) }
	}
	wasPassed := []BeforeLanding{{Standing: Standing{State: Passed}}}
	for _, row := range []struct {
		name   string
		before Record
		change func(*Record)
		after  Record
	}{
		{
			"a run begins",
			Record{State: Failed},
			func(r *Record) { r.BeginRun(Run{Agent: "a", FollowUp: "more"}) },
			Record{State: Running, Agent: "a", Unsent: "more", AgentOwesWork: true},
		},
		{
			"a run after a landing builds on what landed",
			Record{State: Merged, Head: head, Tree: tree},
			func(r *Record) { r.BeginRun(Run{}) },
			Record{State: Running, Head: head, Tree: tree, Start: head, StartTree: tree, AgentOwesWork: true},
		},
		{
			"a task has not passed while its git is in the middle of something",
			Record{State: Passed},
			func(r *Record) { r.SetUnfinished(UnfinishedOperation("bisect")) },
			Record{State: Unchecked, Reason: "it was left with a git bisect unfinished", Unfinished: UnfinishedOperation("bisect")},
		},
		{
			"git that is in order again changes no state",
			Record{State: Failed, Unfinished: UnfinishedOperation("rebase")},
			func(r *Record) { r.SetUnfinished(Unfinished{}) },
			Record{State: Failed},
		},
		{
			"a rebase moves the start",
			Record{State: Passed, Start: head, StartTree: tree},
			func(r *Record) { r.Rebase(newHead, newTree) },
			Record{State: Passed, Start: newHead, StartTree: newTree},
		},
		{
			"another agent has no conversation",
			Record{Agent: "a", Conversation: true},
			func(r *Record) { r.BeginRun(Run{Agent: "b"}) },
			Record{State: Running, Agent: "b", AgentOwesWork: true},
		},
		{
			"an agent that had finished is not run again",
			Record{State: Interrupted, AgentDone: true},
			func(r *Record) { r.BeginRun(Run{}) },
			Record{State: Running, AgentDone: true},
		},
		{
			"unless it is asked for",
			Record{State: Interrupted, AgentDone: true},
			func(r *Record) { r.BeginRun(Run{NeedsAgent: true}) },
			Record{State: Running, AgentOwesWork: true},
		},
		{
			"a run can begin with the gates",
			Record{State: Unchecked},
			func(r *Record) { r.BeginRun(Run{SkipAgent: true}) },
			Record{State: Running, AgentDone: true},
		},
		{
			"a follow-up waits behind one that was never delivered",
			Record{Unsent: "do this"},
			func(r *Record) { r.BeginRun(Run{FollowUp: "this"}) },
			Record{State: Running, Unsent: "do this\n\nthis", AgentOwesWork: true},
		},
		{
			"the same follow-up waits once",
			Record{Unsent: "first\n\nsecond"},
			func(r *Record) { r.BeginRun(Run{FollowUp: "second"}) },
			Record{State: Running, Unsent: "first\n\nsecond", AgentOwesWork: true},
		},
		{
			"a path has one conflict at most",
			Record{Conflicts: []Conflict{binary}},
			func(r *Record) {
				r.AddConflict(marked)
				r.AddConflict(marked)
			},
			Record{Conflicts: []Conflict{binary, marked}},
		},
		{
			"the agent finishes a follow-up",
			Record{Prompt: "p", Unsent: "more", AgentOwesWork: true},
			(*Record).AgentFinished,
			Record{Prompt: "p", FollowUps: []string{"more"}, Attempts: 1, Conversation: true, AgentDone: true},
		},
		{
			"the first message becomes the prompt",
			Record{Unsent: "first"},
			(*Record).AgentFinished,
			Record{Prompt: "first", Attempts: 1, Conversation: true, AgentDone: true},
		},
		{
			"a failed agent's message still waits",
			Record{Unsent: "more"},
			(*Record).AgentFailed,
			Record{Unsent: "more", Attempts: 1, AgentOwesWork: true},
		},
		{
			"failures go back to the agent",
			Record{AgentDone: true},
			(*Record).RetryAgent,
			Record{},
		},
		{
			"a run passes",
			Record{State: Running, Tree: tree, AgentDone: true},
			func(r *Record) { r.EndRun(Outcome{State: Passed}, tree) },
			Record{State: Passed, Tree: tree},
		},
		{
			"a pass of other files is none",
			Record{State: Running, Tree: newTree},
			func(r *Record) { r.EndRun(Outcome{State: Passed}, tree) },
			Record{State: Unchecked, Reason: "its files changed while the gates ran", Tree: newTree},
		},
		{
			"a failure of other files is still one",
			Record{State: Running, Tree: newTree},
			func(r *Record) { r.EndRun(Outcome{State: Failed}, tree) },
			Record{State: Failed, Tree: newTree},
		},
		{
			"a run that is stopped in its gates remembers that the agent is done",
			Record{State: Running, AgentDone: true},
			func(r *Record) { r.EndRun(Outcome{State: Interrupted, Reason: "stopped"}, tree) },
			Record{State: Interrupted, Reason: "stopped", AgentDone: true},
		},
		{
			"its process dies",
			Record{State: Running},
			(*Record).Interrupt,
			Record{State: Interrupted, Reason: "its taskr was killed"},
		},
		{
			"one of two gates is no pass",
			Record{State: Failed, Reason: "old", Tree: tree},
			checked(lint),
			Record{State: Unchecked, Tree: tree, Gates: []gate.Result{lint}},
		},
		{
			"verdicts on the same files add up, the later one counting",
			Record{State: Failed, Tree: tree, Gates: []gate.Result{lint, broken}},
			checked(test),
			Record{State: Passed, Tree: tree, Gates: []gate.Result{lint, test}},
		},
		{
			"but not across isolations",
			Record{Tree: tree, Isolation: "landlock", Gates: []gate.Result{lint}},
			checked(test),
			Record{State: Unchecked, Tree: tree, Gates: []gate.Result{test}},
		},
		{
			"a gate fails",
			Record{State: Passed, Tree: tree},
			checked(broken),
			Record{State: Failed, Tree: tree, Gates: []gate.Result{broken}},
		},
		{
			"a verdict on other files changes nothing",
			Record{State: Unchecked, Tree: newTree},
			checked(lint, test),
			Record{State: Unchecked, Tree: newTree},
		},
		{
			"nor does one on a merged task",
			Record{State: Merged, Tree: tree},
			checked(broken),
			Record{State: Merged, Tree: tree},
		},
		{
			"nor one on a task with conflicts",
			Record{State: Conflicted, Tree: tree, Conflicts: []Conflict{marked}},
			checked(lint, test),
			Record{State: Conflicted, Tree: tree, Conflicts: []Conflict{marked}},
		},
		{
			"new files end a pass",
			Record{State: Passed, Tree: tree, Gates: []gate.Result{test}},
			func(r *Record) { r.MoveHead(newHead, newTree, nil) },
			Record{State: Unchecked, Head: newHead, Tree: newTree},
		},
		{
			"a new commit of the same files does not",
			Record{State: Passed, Tree: tree, Gates: []gate.Result{test}},
			func(r *Record) { r.MoveHead(newHead, tree, nil) },
			Record{State: Passed, Head: newHead, Tree: tree, Gates: []gate.Result{test}},
		},
		{
			"new files leave a run running",
			Record{State: Running, Tree: tree},
			func(r *Record) { r.MoveHead(newHead, newTree, nil) },
			Record{State: Running, Head: newHead, Tree: newTree},
		},
		{
			"new files after a landing build on it",
			Record{State: Merged, Head: head, Tree: tree},
			func(r *Record) { r.MoveHead(newHead, newTree, nil) },
			Record{State: Unchecked, Start: head, StartTree: tree, Head: newHead, Tree: newTree},
		},
		{
			"markers make it conflicted",
			Record{State: Unchecked, Tree: tree},
			func(r *Record) { r.MoveHead(newHead, newTree, []Conflict{marked}) },
			Record{State: Conflicted, Head: newHead, Tree: newTree, Conflicts: []Conflict{marked}},
		},
		{
			"a sync with conflicts is a draft",
			Record{State: Passed},
			func(r *Record) {
				r.BeginSync(Sync{From: head, FromTree: tree, Result: newHead, Conflicts: []Conflict{marked}}, *r)
			},
			Record{State: Unchecked, Start: head, StartTree: tree, Pending: newHead, Draft: newHead, Conflicts: []Conflict{marked},
				BeforeSync: &BeforeSync{Standing: Standing{State: Passed}, Result: newHead}},
		},
		{
			"a failure outlasts a sync",
			Record{State: Unchecked},
			func(r *Record) { r.EndSync(Record{State: Failed, Gates: []gate.Result{broken}}) },
			Record{State: Failed, Gates: []gate.Result{broken}},
		},
		{
			"a pass does not",
			Record{State: Unchecked},
			func(r *Record) { r.EndSync(Record{State: Passed, Gates: []gate.Result{test}}) },
			Record{State: Unchecked},
		},
		{
			"conflicts without markers are accepted",
			Record{State: Conflicted, Conflicts: []Conflict{binary}},
			func(r *Record) { r.AcceptConflicts() },
			Record{State: Unchecked, Conflicts: []Conflict{}},
		},
		{
			"those with markers are not",
			Record{State: Conflicted, Conflicts: []Conflict{binary, marked}},
			func(r *Record) { r.AcceptConflicts() },
			Record{State: Conflicted, Conflicts: []Conflict{marked}},
		},
		{
			"a landing is announced",
			Record{State: Passed},
			func(r *Record) { r.BeginLanding(landing) },
			Record{State: Passed, Landing: landing},
		},
		{
			"it lands",
			Record{State: Passed, Head: head, Landing: landing},
			func(r *Record) { r.Land(landing, &gate.Verdict{Gates: []gate.Result{test}}) },
			Record{State: Merged, Head: head, Landed: landing, Landings: wasPassed, Gates: []gate.Result{test}},
		},
		{
			"a landing that was cut short is completed",
			Record{State: Passed, Head: head, Landing: landing},
			(*Record).RecoverLanding,
			Record{State: Merged, Head: head, Landed: landing, Landings: wasPassed},
		},
		{
			"a landing that is undone gives the standing back",
			Record{State: Merged, Head: head, Landed: landing, Landings: wasPassed, Gates: []gate.Result{test}},
			func(r *Record) { r.Unland("why") },
			Record{State: Passed, Reason: "why", Head: head, Landings: []BeforeLanding{}},
		},
		{
			"one of an earlier release has none to give",
			Record{State: Merged, Head: head, Landed: landing},
			func(r *Record) { r.Unland("why") },
			Record{State: Unchecked, Reason: "why", Head: head},
		},
		{
			"an interrupted task is not merged by what it has so far",
			Record{State: Interrupted, Head: head},
			func(r *Record) { r.LandElsewhere(landing, nil) },
			Record{State: Interrupted, Head: head, Landed: landing, Landings: []BeforeLanding{{Standing: Standing{State: Interrupted}}}},
		},
		{
			"files that changed during the landing have not landed",
			Record{State: Unchecked, Head: newHead, Landing: landing},
			(*Record).RecoverLanding,
			Record{State: Unchecked, Head: newHead, Landed: landing, Landings: []BeforeLanding{{Standing: Standing{State: Unchecked}}}},
		},
		{
			"a merge sets it aside",
			Record{State: Passed, Head: head},
			func(r *Record) { r.EndMerge(head, Outcome{State: Conflicted, Reason: "why"}, nil) },
			Record{State: Conflicted, Reason: "why", Head: head},
		},
		{
			"a lost worktree needs its files, copies and setup again",
			Record{State: Passed, Copied: []string{".env"}, SetupKey: "key"},
			func(r *Record) { r.LoseWorktree(head) },
			Record{State: Passed, Pending: head},
		},
	} {
		t.Run(row.name, func(t *testing.T) {
			got := row.before.Clone()
			row.change(&got)
			if !reflect.DeepEqual(got, row.after) {
				t.Errorf("got\n%+v\nwant\n%+v", got, row.after)
			}
		})
	}
}
