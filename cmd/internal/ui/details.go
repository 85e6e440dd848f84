package ui

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/taskr-dev/taskr/task"
)

// Details writes what a task was asked and what came of that, then where it lives, and then its [Printer.Status].
func (p *Printer) Details(status task.Status) {
	const maxPromptLines, maxMessageLines = 5, 20

	var rows [][]string
	// add gives a label to the first of some lines.
	add := func(label string, lines ...string) {
		for _, line := range lines {
			if line != "" || label == "" {
				rows = append(rows, []string{p.Out.paint(faint, label), line})
				label = ""
			}
		}
	}
	add("prompt", firstLines(status.Prompt, maxPromptLines)...)
	add("agent", Escape(status.Agent))
	add("model", Escape(status.Model))
	add("last message", firstLines(status.LastMessage, maxMessageLines)...)
	if status.LastMessage == "" || status.State == task.Running {
		add("last line", Escape(status.LastLine))
	}
	if status.State == task.Running {
		add("now", Now(status))
		add("quiet for", Quiet(status))
	}
	add("usage", formatUsage(status.Usage))
	add("commits", commitLines(status.Commits)...)
	if len(rows) > 0 {
		rows = append(rows, nil)
	}

	target := cmp.Or(Escape(status.Target), "none")
	parent := Escape(status.After)
	gained := fmt.Sprintf(", %s ahead of the base", Plural(status.Behind, "commit"))
	if status.Behind > 0 && parent != "" {
		parent += gained
	} else if status.Behind > 0 {
		target += gained
	}
	add("branch", Escape(status.Branch))
	add("worktree", Escape(status.Worktree))
	add("target", target)
	add("after", parent)
	add("proposed on", Escape(strings.Join(status.Proposed, ", ")))
	add("base", fmt.Sprintf("%.12s", status.Base))
	add("head", fmt.Sprintf("%.12s", status.Head))
	add("tree", fmt.Sprintf("%.12s", status.Tree))
	add("attempts", strconv.Itoa(status.Attempts))
	add("isolation", string(status.Isolation))
	p.Out.Line(table("", rows))
	p.Out.Line("")
	p.Status(status)
}

// firstLines returns the start of a text, escaped, and says how much more there is.
func firstLines(text string, limit int) []string {
	const maxCharacters = 1000

	all := strings.Split(strings.TrimSpace(text), "\n")
	var lines []string
	for _, line := range all[:min(len(all), limit)] {
		line = strings.TrimSuffix(line, "\r")
		if start := fmt.Sprintf("%.*s", maxCharacters, line); start != line {
			line = start + "…"
		}
		lines = append(lines, Escape(line))
	}
	if len(all) > limit {
		lines = append(lines, fmt.Sprintf("[%s; --json has all]", Plural(len(all)-limit, "more line")))
	}
	return lines
}

func formatUsage(usage task.TokenUsage) string {
	if usage == (task.TokenUsage{}) {
		return ""
	}
	text := fmt.Sprintf("%d tokens in, %d out", usage.InputTokens, usage.OutputTokens)
	if usage.CostUSD > 0 {
		text += fmt.Sprintf(", $%.4f", usage.CostUSD)
	}
	if usage.CostIsPartial {
		text += " for a part of them"
	}
	return text
}

func commitLines(commits task.Commits) []string {
	var lines []string
	for _, commit := range commits.Newest {
		lines = append(lines, fmt.Sprintf("%.12s %s", commit.Hash, Escape(commit.Subject)))
	}
	if unnamed := commits.Count - len(commits.Newest); unnamed > 0 {
		lines = append(lines, Plural(unnamed, "older commit"))
	}
	return lines
}
