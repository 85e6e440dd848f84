package ui

import (
	"time"

	"github.com/taskr-dev/taskr/task"
)

// Removed writes a table with a row for each removed task.
func (p *Printer) Removed(removed []task.RemovedTask) {
	if len(removed) == 0 {
		p.Out.Line("no removed tasks are kept")
		return
	}
	rows := [][]string{p.Out.header("TASK", "REMOVED", "SIZE", "ID")}
	for _, r := range removed {
		rows = append(rows, []string{Escape(r.Name), formatDuration(time.Since(r.Removed)) + " ago", formatBytes(r.Bytes), Escape(r.ID)})
	}
	p.Out.Line(table("", rows))
}

// KeptRemoved follows [Printer.Garbage] with the removed tasks that a collection has spared, if any.
func (p *Printer) KeptRemoved(removed []task.RemovedTask) {
	if len(removed) == 0 {
		return
	}
	p.Out.Line("")
	p.Out.Line("These removed tasks are kept for `taskr restore`, until `taskr gc --older-than DURATION` takes them:")
	p.Removed(removed)
}
