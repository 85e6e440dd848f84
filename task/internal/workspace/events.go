package workspace

import (
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/eventlog"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// Log adds an entry to a task's event log. It does nothing for a name that is no task's.
func (s *Store) Log(name string, entry eventlog.Entry) { logEntry(s.Dir, name, entry) }

func logEntry(state statedir.Repo, name string, entry eventlog.Entry) {
	entry.Task = name
	eventlog.Append(state.Task(name).EventLog(), entry)
}

// logState follows each write of the record.
func (t *Task) logState() {
	r := t.record
	if r.State == t.savedState {
		return
	}
	entry := eventlog.Entry{Kind: eventlog.State, State: string(r.State), Text: r.Reason}
	// After any other command, the user is there already.
	if t.savedState == record.Running {
		entry.Attention = string(r.Attention(record.Prospect{HasChanges: r.Head != r.Start}))
	}
	if r.Asks() && entry.Attention != "" {
		entry.Text = r.LastWords.Line
	}
	t.savedState = r.State
	t.store.Log(t.name, entry)
}

// WithEventLog returns a sink that logs the tasks' phases, their notices and the results of their gates, and passes all events on.
func WithEventLog(state statedir.Repo, next event.Sink) event.Sink {
	return func(e event.Event) {
		if entry, isLogged := entryFor(e); isLogged && e.Task != "" {
			logEntry(state, e.Task, entry)
		}
		if next != nil {
			next(e)
		}
	}
}

func entryFor(e event.Event) (entry eventlog.Entry, isLogged bool) {
	if e.Notice != "" {
		return eventlog.Entry{Kind: eventlog.Notice, Text: e.Notice}, true
	}
	if e.Gate != nil {
		hasEnded := e.Gate.Status != gate.Running && e.Gate.Status != gate.Waiting
		return eventlog.Entry{Kind: eventlog.Gate, Gate: e.Gate.Name, Status: string(e.Gate.Status)}, hasEnded
	}
	phase := PhaseOf(e)
	return eventlog.Entry{Kind: eventlog.Phase, Phase: string(phase), Attempt: e.Attempt}, phase != ""
}

// PhaseOf returns the phase that an event says a run has entered, if it says so.
func PhaseOf(e event.Event) record.Phase {
	switch e.Phase {
	case event.Setup:
		return record.InSetup
	case event.Agent:
		return record.InAgent
	case event.Gates:
		return record.InGate
	}
	return ""
}
