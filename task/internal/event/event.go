// Package event carries progress from the engine to whoever shows it.
package event

import "github.com/taskr-dev/taskr/gate"

// Phase is what a task is busy with.
type Phase string

// The phases. When a run has ended, the task's state takes their place.
const (
	Queued Phase = "queued" // in a batch, before its turn
	Paused Phase = "paused" // in a batch, after a rate limit
	Setup  Phase = "setup"
	Agent  Phase = "agent"
	Gates  Phase = "gates"
	Base   Phase = "base" // finding out whether failed gates fail on the base too
	Merge  Phase = "merge"
)

// Event is one step of progress. One of Notice, Phase and Gate is set.
type Event struct {
	// Task is empty for what concerns no task.
	Task    string
	Notice  string
	Phase   Phase
	Attempt int
	Gate    *gate.Result
}

// Sink takes events, possibly from several goroutines. A nil Sink drops them.
type Sink func(Event)

// For returns a reporter whose events name a task, or none if task is empty.
func (s Sink) For(task string) Reporter { return Reporter{sink: s, task: task} }

// Notice says something that concerns no task in particular.
func (s Sink) Notice(text string) { s.For("").Notice(text) }

// Reporter sends the events of one task.
type Reporter struct {
	sink Sink
	task string
}

// Also returns a reporter that tells a listener too, which may be nil.
func (r Reporter) Also(listener Sink) Reporter {
	if listener == nil {
		return r
	}
	both := func(e Event) {
		listener(e)
		r.send(e)
	}
	return Reporter{sink: both, task: r.task}
}

// Notice says something that the user should know, but that stops nothing.
func (r Reporter) Notice(text string) { r.send(Event{Notice: text}) }

// Phase says that the task has entered a phase. Attempt is zero outside a run of the agent.
func (r Reporter) Phase(phase Phase, attempt int) { r.send(Event{Phase: phase, Attempt: attempt}) }

// Gate says that a gate's status has changed.
func (r Reporter) Gate(result gate.Result) { r.send(Event{Gate: &result}) }

func (r Reporter) send(e Event) {
	if r.sink == nil {
		return
	}
	e.Task = r.task
	r.sink(e)
}
