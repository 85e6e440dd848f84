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
	merge += name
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

// Landings writes what became of each task of a merge. Of several, only those
// whose gates failed get a gate table.
func (p *Printer) Landings(landings []task.Landing) {
	for _, landing := range landings {
		if landing.Verdict != nil {
			if len(landings) == 1 || !landing.Verdict.Passed {
				p.Verdict(*landing.Verdict)
			}
		}
		name := Escape(landing.Name)
		if landing.Landed {
			p.Out.Linef("%s %s %s at %.12s", name, p.Out.paint(good, "landed on"), Escape(landing.Into), landing.Commit)
		} else {
			p.Out.Linef("%s %s", name, p.Out.paint(bad, "set aside"))
		}
	}
}

// NewBranchSteps writes the commands that sign and push the branch on which
// tasks have landed. It writes nothing if none has.
func (p *Printer) NewBranchSteps(branch string, landings []task.Landing) {
	var landed []task.Landing
	for _, landing := range landings {
		if landing.Landed {
			landed = append(landed, landing)
		}
	}
	if len(landed) == 0 {
		return
	}
	first := landed[0]
	last := landed[len(landed)-1]
	branch = ShellQuote(branch)

	p.Out.Line("")
	p.Out.Line("To sign it as one commit, which keeps the tree and so the verdict:")
	p.Out.Linef(`  git branch -f %s "$(git log -1 --format=%%B %s | git commit-tree -S -p %s %s)"`,
		branch, last.Commit, first.From, last.Verdict.Tree)
	p.Out.Line("To push it:")
	p.Out.Line("  git push -u origin " + branch)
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
