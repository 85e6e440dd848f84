package task

import (
	"os"
	"time"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/transcript"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// Phase is what a [Running] task is busy with.
type Phase string

// The phases.
const (
	PhaseSetup  = Phase(record.InSetup)  // its worktree and dependencies are being made
	PhaseAgent  = Phase(record.InAgent)  // the agent, or the command, is at work
	PhaseGate   = Phase(record.InGate)   // the gates are checking it
	PhaseQueued = Phase(record.IsQueued) // it waits for its turn in a batch, or for a slot for its gates
)

// Attention is why a task needs the user.
type Attention string

// The reasons. A task that needs nobody has none.
const (
	AttendQuestion = Attention(record.AttendQuestion) // the agent has asked something
	AttendApprove  = Attention(record.AttendApprove)  // it is finished, and changes protected paths
	AttendDenied   = Attention(record.AttendDenied)   // it did not pass, and the sandbox denied it something
	AttendConflict = Attention(record.AttendConflict) // it has conflicts, or would have with its target
	AttendIdle     = Attention(record.AttendIdle)     // the agent is silent, or was interrupted for that
	AttendFailed   = Attention(record.AttendFailed)   // it did not pass, and the user did not stop it
	AttendReview   = Attention(record.AttendReview)   // it is finished, and has changes to land
)

// Activity is what is happening in a task, and whether it needs the user.
type Activity struct {
	Attention Attention `json:"attention,omitempty"`
	// Phase and RunningGates are set while the task is [Running].
	Phase        Phase    `json:"phase,omitempty"`
	RunningGates []string `json:"running_gates,omitempty"`
	// Interactive says that its agent is on a terminal, or is about to be.
	Interactive bool `json:"interactive,omitempty"`
	// LastOutput is when the agent last printed something, or the setup or gate that is running. LastLog is the file of that.
	LastOutput time.Time `json:"last_output,omitzero"`
	LastLog    string    `json:"-"`
	// LastLine is the agent's question, or else the last line of a running task, or the start of another's last message.
	LastLine string `json:"last_line,omitempty"`
	// WaitingMessages counts those of [Project.Send] that the agent has yet to get.
	WaitingMessages int `json:"waiting_messages,omitempty"`
}

// addActivity needs the rest of the status.
func (s *Status) addActivity(found workspace.Status, dir statedir.Task) {
	r := found.Record
	s.WaitingMessages = len(r.Inbox)
	s.LastLine = r.LastWords.Line
	s.noteOutput(dir.AgentLog())
	switch {
	case found.IsQueued:
		s.Reason = ""
		s.Phase = PhaseQueued
	case r.State == record.Running:
		s.Interactive = r.Interactive
		s.addRun(record.ReadActivity(dir), dir)
	case found.Problem != "":
		s.Attention = AttendFailed
	default:
		prospect := record.Prospect{HasChanges: s.Files > 0, IsBlocked: s.IsBlocked(), NeedsApproval: len(s.Protected) > 0}
		s.Attention = Attention(r.Attention(prospect))
	}
}

func (s *Status) addRun(run record.Activity, dir statedir.Task) {
	s.Attention = Attention(run.Attention())
	s.Phase = Phase(run.Phase)
	s.RunningGates = run.Gates
	s.Attempts = max(s.Attempts, run.Attempt)
	if run.Phase == record.InSetup {
		run.Logs = dir.SetupLogs()
	}
	s.noteOutput(run.Logs...)
	if s.Interactive && s.Phase == PhaseAgent {
		s.LastLine = run.Screen.Line
	} else if line := transcript.LastWordsOfOutput(gate.Tail(s.LastLog, 4<<10)).Line; line != "" {
		s.LastLine = line
	}
}

// noteOutput takes note of whichever log was written last.
func (s *Status) noteOutput(logs ...string) {
	for _, path := range logs {
		if info, err := os.Stat(path); err == nil && !info.ModTime().Before(s.LastOutput) {
			s.LastOutput = info.ModTime().UTC()
			s.LastLog = path
		}
	}
}
