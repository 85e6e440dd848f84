package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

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
		if !landing.Landed {
			p.Out.Linef("%s %s", name, p.Out.paint(bad, "set aside"))
			continue
		}
		line := fmt.Sprintf("%s %s %s at %.12s", name, p.Out.paint(good, "landed on"), Escape(landing.Into), landing.Commit)
		if landing.Signed {
			line += ", signed"
		}
		if landing.Removed {
			line += ", and is removed"
		}
		p.Out.Line(line)
	}
}

// HowToSign says, for each branch that has got unsigned commits which the user's git would have signed, how to sign them.
func (s *Stream) HowToSign(landings []task.Landing) {
	var branches []string
	for _, landing := range landings {
		if !landing.Landed || landing.Unsigned == "" || slices.Contains(branches, landing.Into) {
			continue
		}
		branches = append(branches, landing.Into)
		s.labelled(warn, "note:", "the commits on "+Escape(landing.Into)+" are unsigned, since "+Escape(landing.Unsigned)+". To sign them:")
		commits := fmt.Sprintf("%.12s..%s --not --remotes", landing.From, ShellQuote(landing.Into))
		if !landing.Upstream.IsZero() {
			commits += fmt.Sprintf(" %.12s", landing.Upstream)
		}
		// Unlike a rebase, this keeps each commit's files, and switches to no other branch.
		s.Line(`  FILTER_BRANCH_SQUELCH_WARNING=1 git filter-branch -f --commit-filter 'git commit-tree -S "$@"' -- ` + commits)
	}
}

// NewBranchSteps writes the commands that sign and push the branch on which
// tasks have landed. It writes nothing if none has.
func (p *Printer) NewBranchSteps(branch, remote string, landings []task.Landing, hasKey bool) {
	landed := slices.DeleteFunc(slices.Clone(landings), func(landing task.Landing) bool { return !landing.Landed })
	if len(landed) == 0 {
		return
	}
	first := landed[0]
	last := landed[len(landed)-1]
	branch = ShellQuote(branch)

	p.Out.Line("")
	if isNew := first.Upstream.IsZero(); isNew && hasKey && !last.Signed && last.Unsigned == "" {
		p.Out.Line("To sign it as one commit, which keeps the tree and so the verdict:")
		p.Out.Linef(`  git branch -f %s "$(git log -1 --format=%%B %s | git commit-tree -S -p %s '%[2]s^{tree}')"`, branch, last.Commit, first.From)
	}
	p.Out.Line("To push it:")
	p.Out.Line("  git push -u " + ShellQuote(remote) + " " + branch)
}

// Undone writes what an undo has done, and how its task stands.
func (p *Printer) Undone(undone task.Undone) {
	if undone.To.IsZero() {
		p.Out.Linef("took back %s: the branch %s is deleted; it was at %.12s", Escape(undone.Name), Escape(undone.Branch), undone.From)
	} else {
		p.Out.Linef("took back %s: %s is at %.12s again; it was at %.12s", Escape(undone.Name), Escape(undone.Branch), undone.To, undone.From)
	}
	if undone.Task != nil {
		p.Status(*undone.Task)
	}
}

// Ranking writes tasks that try the same work, which come best first.
func (p *Printer) Ranking(ranked []task.Status) {
	rows := [][]string{p.Out.header("TASK", "STATE", "GATES", "FILES", "LINES", "USAGE", "AGENT")}
	for _, t := range ranked {
		passed := 0
		for _, result := range t.Gates {
			if result.Status == gate.Passed {
				passed++
			}
		}
		rows = append(rows, []string{
			Escape(t.Name),
			p.Out.paintStatus(string(t.State)),
			fmt.Sprintf("%d/%d", passed, len(t.Gates)),
			strconv.Itoa(t.Files),
			strconv.Itoa(t.Lines),
			cmp.Or(ShortUsage(t.Usage), "-"),
			Escape(strings.TrimSpace(cmp.Or(t.Agent, "-") + " " + t.Model)),
		})
	}
	p.Out.Line(table("", rows))
	for _, t := range ranked {
		if t.State != task.Passed && t.State != task.Merged && cause(t) != "" {
			p.Out.Linef("%s: %s", Escape(t.Name), Escape(cause(t)))
		}
	}
	p.Out.Next(nextCommand(ranked[0]))
}
