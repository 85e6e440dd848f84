// Package message writes the messages of the commits that taskr makes.
package message

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The keys of taskr's trailers.
const (
	taskKey  = "Taskr-Task"
	roundKey = "Taskr-Round"
	// kindKey marks a snapshot whose message says nothing of the work itself.
	kindKey = "Taskr-Snapshot"
)

// Round is one turn of the agent, or of a gate's fix. It is part of the stored record.
type Round struct {
	Number int `json:"number"`
	// Request is what the user asked for last.
	Request string `json:"request,omitempty"`
	// IsRetry says that the agent has had that before, and is now told of Failures or of unfinished git.
	IsRetry  bool   `json:"retry,omitempty"`
	Failures string `json:"failures,omitempty"`
	// IsFix says that the fixes of gates make the changes.
	IsFix bool `json:"fix,omitempty"`
	// HasCommits is set once the agent has committed by itself.
	HasCommits bool `json:"commits,omitempty"`
}

// Snapshot returns the message for what a round has left uncommitted in a task.
func (r Round) Snapshot(task string) string {
	request := printable(r.Request)
	name := task
	if r.Number > 1 {
		name = fmt.Sprintf("%s, round %d", task, r.Number)
	}
	subject := cmp.Or(headline(request), name)
	var kind string
	switch {
	case r.IsFix:
		subject = "Apply the fixes of the gates to " + task
		kind = "fix"
	case r.HasCommits:
		subject = "Add what was left uncommitted in " + name
		kind = "leftovers"
	case r.IsRetry && r.Failures != "":
		subject = "Make " + r.Failures + " pass in " + name
		kind = "retry"
	case r.IsRetry, request == "" && r.Number > 1:
		subject = name
		kind = "retry"
	}

	m := parts{text: subject}
	if request != "" && request != subject {
		m.text += "\n\n" + strings.TrimPrefix(request, subject+"\n\n")
	}
	m.add(taskKey, task)
	if r.Number > 0 {
		m.add(roundKey, fmt.Sprint(r.Number))
	}
	m.add(kindKey, kind)
	return m.String()
}

// ByHand returns the message for the user's own edits in a task.
func ByHand(task string) string { return byUser("Edits by hand in ", task) }

// Uncommitted returns the message for the edits that a task takes from the user's checkout.
func Uncommitted(task string) string { return byUser("Uncommitted changes at the start of ", task) }

// FromMerge returns the message for the changes that were made in a merge commit, when a rebase leaves out the merge itself.
func FromMerge(merge string) string {
	subject, body, _ := strings.Cut(merge, "\n")
	return With(`Keep the edits made in "`+subject+"\"\n"+body, Trailer{Key: kindKey, Value: "resolution"})
}

func byUser(subject, task string) string {
	m := parts{text: subject + task}
	m.add(taskKey, task)
	m.add(kindKey, "user")
	return m.String()
}

// headline returns a request's first line, or else its first sentence or clause, if that fits a subject.
func headline(request string) string {
	const shortest, longest = 15, 72
	line, _, _ := strings.Cut(request, "\n")
	line = strings.TrimSpace(line)
	if utf8.RuneCountInString(line) <= longest {
		return line
	}
	for _, end := range []string{". ", "? ", "! ", "。", ": ", "; ", ", "} {
		start, _, _ := strings.Cut(line, end)
		if length := utf8.RuneCountInString(start); length >= shortest && length <= longest {
			return start
		}
	}
	return ""
}

// printable drops what a terminal would obey when git prints the message.
func printable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text))
}
