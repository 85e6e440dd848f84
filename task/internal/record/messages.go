package record

import (
	"slices"
	"strings"
)

// A message of the user's is in one of three places, and each move is one write
// of the record. Sent during a run, it waits in Inbox. It is in Unsent while
// the agent works on it, and in FollowUps once the agent has worked it through.

const messageSeparator = "\n\n"

// Post leaves a message for the run that is under way.
func (r *Record) Post(message string) { r.Inbox = append(r.Inbox, message) }

// InboxSize is the length of all messages that wait there.
func (r Record) InboxSize() int { return len(strings.Join(r.Inbox, "")) }

// TakeInbox makes the waiting messages the agent's next turn, and reports whether there were any.
func (r *Record) TakeInbox() bool {
	if len(r.Inbox) == 0 {
		return false
	}
	r.addUnsent(strings.Join(r.Inbox, messageSeparator))
	r.Inbox = nil
	r.AgentDone = false
	r.AgentOwesWork = true
	r.LastWords.IsQuestion = false
	return true
}

func (r *Record) addUnsent(message string) {
	if message == "" {
		return
	}
	if r.Unsent != "" {
		r.Unsent += messageSeparator
	}
	r.Unsent += message
	r.AtLastMessage = r.Position()
}

func (r Record) isLastUnsent(message string) bool {
	return strings.HasSuffix(messageSeparator+r.Unsent, messageSeparator+message)
}

// Position says where the work stands.
func (r Record) Position() Position { return Position{Head: r.Head, Start: r.Start} }

// UnsentGiven says that the agent has the messages in Unsent, and must not get them again.
func (r *Record) UnsentGiven() {
	r.addInstruction(r.Unsent)
	r.Unsent = ""
}

// OpeningGiven says that an interactive agent has read what it was to begin with.
func (r *Record) OpeningGiven() {
	r.UnsentGiven()
	r.PromptGiven = true
}

// MessageTyped says that an interactive agent has read the first message of the inbox, with the work at a position.
func (r *Record) MessageTyped(at Position) {
	r.addInstruction(r.Inbox[0])
	r.Round.Request = strings.TrimSpace(r.Round.Request + messageSeparator + r.Inbox[0])
	r.Inbox = slices.Delete(r.Inbox, 0, 1)
	r.AtLastMessage = at
}

func (r *Record) addInstruction(message string) {
	switch {
	case message == "":
	case r.Prompt == "":
		r.Prompt = message
	default:
		r.FollowUps = append(r.FollowUps, message)
	}
}
