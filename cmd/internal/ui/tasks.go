package ui

import (
	"cmp"
	"fmt"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

// Status writes how a task stands, and the next command to type.
func (p *Printer) Status(status task.Status) {
	p.gateResults(gate.Verdict{Gates: status.Gates, Setup: status.Setup, Setups: status.Setups})
	p.Out.Denials(status.Denials)
	p.Out.Protected(status.Protected)
	p.Out.cautions(status.Cautions, status.Target)
	for _, path := range status.Conflicts {
		p.Out.labelled(bad, "conflict:", Escape(path))
	}
	detail := cmp.Or(status.Problem, status.Reason, Plural(status.Files, "file")+" changed")
	p.Out.Linef("%s %s: %s", Escape(status.Name), p.Out.paintStatus(string(status.State)), Escape(detail))
	if status.Attention == task.AttendQuestion {
		p.Out.labelled(warn, "question:", Escape(status.LastLine))
	}
	if status.WaitingMessages > 0 {
		p.Out.labelled(warn, "note:", "the agent has yet to get "+Plural(status.WaitingMessages, "message"))
	}
	p.Out.Next(nextCommand(status))
}

// Protected flags the changed paths that land only with --approve.
func (s *Stream) Protected(paths []string) {
	for _, path := range paths {
		s.labelled(warn, "protected:", Escape(path))
	}
}

func nextCommand(status task.Status) string {
	name := ShellQuote(status.Name)
	switch {
	case status.Attention == task.AttendQuestion:
		return "taskr send " + name + " ANSWER"
	case status.Held && status.State != task.Running:
		return "make " + ShellQuote(cmp.Or(status.After, "its parent")) + " pass, then run `taskr resume " + name + "`"
	case status.Interactive:
		return "taskr attach " + name
	case status.WaitingMessages > 0 && status.State != task.Running:
		return "taskr resume " + name
	case status.Head.IsZero() && status.State == task.Interrupted && status.Problem == "":
		return "run its batch again"
	}
	//exhaustive:enforce
	switch status.State {
	case task.Failed:
	case task.Interrupted:
		used := status.Usage.InputTokens + status.Usage.OutputTokens
		if status.MaxTokens > 0 && used >= status.MaxTokens {
			return fmt.Sprintf("taskr resume %s --max-tokens %d", name, 2*used)
		}
	case task.Running:
		return "taskr logs -f " + name
	case task.Merged:
		return "taskr rm " + name
	case task.Unchanged:
		return "taskr logs " + name
	case task.Unchecked:
		if status.Files == 0 {
			return "taskr shell " + name
		}
		if status.NoGates {
			return "add a gate for tasks to taskr.toml, then run `taskr gate --task " + name + "`"
		}
		return "taskr gate --task " + name
	case task.Passed:
		return landingCommand(status)
	case task.Conflicted:
		// The agent can resolve conflicts only once a sync has put them in the files.
		if len(status.Conflicts) == 0 {
			return syncCommand(status)
		}
	}
	return "taskr resume " + name
}

// landingCommand is the next step for a task that has passed.
func landingCommand(status task.Status) string {
	name := ShellQuote(status.Name)
	switch {
	case status.IsBlocked():
		return syncCommand(status)
	case status.Head == status.Base: // there is no work to land
		return "taskr shell " + name
	case status.Files == 0:
		return "taskr rm " + name
	}
	merge := "taskr merge "
	if len(status.Protected) > 0 {
		merge += "--approve "
	}
	if status.After != "" && len(status.Proposed) == 0 {
		merge += ShellQuote(status.After) + " "
	}
	merge += name
	if len(status.Proposed) > 0 {
		merge += " --new-branch " + ShellQuote(status.Proposed[len(status.Proposed)-1])
	}
	if status.Target == "" {
		merge += " --into BRANCH"
	}
	return "taskr diff " + name + " && " + merge
}

func syncCommand(status task.Status) string {
	command := "taskr sync " + ShellQuote(status.Name)
	if status.Target == "" {
		command += " --from BRANCH"
	}
	return command
}

// Garbage writes what a collection found, and ends with the total size and its label.
func (p *Printer) Garbage(found []task.Garbage, totalLabel string) {
	var rows [][]string
	var total int64
	for _, item := range found {
		rows = append(rows, []string{formatBytes(item.Bytes), Escape(item.What), p.Out.paint(faint, Escape(item.Path))})
		total += item.Bytes
	}
	rows = append(rows, []string{formatBytes(total), totalLabel})
	p.Out.Line(table("", rows))
}
