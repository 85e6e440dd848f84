package task

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/task/internal/eventlog"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// LogEntry is one line of a task's event log.
type LogEntry struct {
	Time time.Time `json:"time"`
	Task string    `json:"task"`
	// Kind is "state", "phase", "gate", "attention", "message", "notice", "removed" or "restored". Later releases may add more.
	Kind string `json:"kind"`
	// State is set where it has changed.
	State State `json:"state,omitempty"`
	// Attention is set where a run has ended or fallen silent, and needs the user.
	// Work that needs approval or would conflict has [AttendReview] here.
	Attention Attention `json:"attention,omitempty"`
	Phase     Phase     `json:"phase,omitempty"`
	Attempt   int       `json:"attempt,omitempty"`
	// Gate has ended with Status.
	Gate   string `json:"gate,omitempty"`
	Status string `json:"status,omitempty"`
	// Text is the start of a reason, a question, a message or a notice.
	Text string `json:"text,omitempty"`
}

// EventOptions choose entries of the event logs.
type EventOptions struct {
	// Tasks, if empty, are all, also those that are started later.
	Tasks []string
	// Since leaves out what is older.
	Since time.Time
	// Follow goes on until the context ends, which is then no error.
	Follow bool
}

// Events reports what has happened to tasks, oldest first. An error of report ends it.
func (p *Project) Events(ctx context.Context, o EventOptions, report func(LogEntry) error) error {
	op, err := p.begin()
	if err != nil {
		return err
	}
	for _, name := range o.Tasks {
		if _, err := op.find(ctx, name); err != nil {
			return err
		}
	}
	logs := &eventLogs{op: op, only: o.Tasks, open: map[statedir.Task]*eventLog{}, since: o.Since}
	defer logs.close()
	for {
		entries, err := logs.read(ctx)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := report(exportEntry(entry)); err != nil {
				return err
			}
		}
		if !o.Follow || !pause(ctx) {
			return nil
		}
	}
}

func exportEntry(e eventlog.Entry) LogEntry {
	return LogEntry{
		Time:      e.Time,
		Task:      e.Task,
		Kind:      e.Kind,
		State:     State(e.State),
		Attention: Attention(e.Attention),
		Phase:     Phase(e.Phase),
		Attempt:   e.Attempt,
		Gate:      e.Gate,
		Status:    e.Status,
		Text:      e.Text,
	}
}

// eventLogs reads the logs of several tasks as one.
type eventLogs struct {
	op    *operation
	only  []string
	open  map[statedir.Task]*eventLog
	since time.Time
	// reported has the time of each removal, so that the entries of a restored task are not reported again.
	reported map[string]time.Time
}

type eventLog struct {
	reader *eventlog.Reader
	stamp  statedir.Stamp
	// running names the task while its last entry leaves it running.
	running string
}

func (l *eventLogs) close() {
	for _, log := range l.open {
		log.reader.Close()
	}
}

// read returns the entries that are new, oldest first.
func (l *eventLogs) read(ctx context.Context) ([]eventlog.Entry, error) {
	if err := l.openNew(); err != nil {
		return nil, err
	}
	var all []eventlog.Entry
	for dir, log := range l.open {
		all = append(all, log.readNew(dir)...)
		// A run that is killed logs nothing. Whoever looks at the task next does.
		if log.running != "" && !l.op.state.RunLock(log.running).IsHeld() {
			_, _ = l.op.tasks.Show(ctx, log.running) // it may have been removed
			all = append(all, log.readNew(dir)...)
		}
		if log.stamp.IsZero() && statedir.IsGone(string(dir)) {
			log.reader.Close()
			delete(l.open, dir)
		}
	}
	slices.SortStableFunc(all, func(a, b eventlog.Entry) int { return a.Time.Compare(b.Time) })
	return slices.DeleteFunc(all, l.isOld), nil
}

func (l *eventLogs) isOld(entry eventlog.Entry) bool {
	if entry.Time.Before(l.since) || !entry.Time.After(l.reported[entry.Task]) {
		return true
	}
	if entry.Kind == eventlog.Removed {
		if l.reported == nil {
			l.reported = map[string]time.Time{}
		}
		l.reported[entry.Task] = entry.Time
	}
	return false
}

func (l *eventLogs) openNew() error {
	paths, err := statedir.Children(l.op.state.Tasks())
	if err != nil {
		return fmt.Errorf("list the tasks: %w", err)
	}
	for _, path := range paths {
		dir := statedir.Task(path)
		isItsDir := func(name string) bool { return statedir.TaskID(name) == filepath.Base(path) }
		if l.open[dir] == nil && (len(l.only) == 0 || slices.ContainsFunc(l.only, isItsDir)) {
			l.open[dir] = &eventLog{reader: eventlog.NewReader(dir.EventLog()), stamp: statedir.Unseen()}
		}
	}
	return nil
}

func (log *eventLog) readNew(dir statedir.Task) []eventlog.Entry {
	stamp := statedir.StampOf(dir.EventLog())
	if stamp == log.stamp {
		return nil
	}
	log.stamp = stamp
	entries := log.reader.Read()
	for _, entry := range entries {
		if entry.State == string(record.Running) {
			log.running = entry.Task
		} else if entry.State != "" {
			log.running = ""
		}
	}
	return entries
}
