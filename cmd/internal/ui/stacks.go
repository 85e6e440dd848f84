package ui

import (
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/task"
)

// inStacks puts each task below the parent that it waits for. A stack takes the place of its first task.
func inStacks(statuses []task.Status) []task.Status {
	children := map[string][]task.Status{}
	for _, status := range statuses {
		children[status.After] = append(children[status.After], status)
	}
	stacks := NewStacks(statuses)
	var ordered []task.Status
	isPlaced := map[string]bool{}
	var place func(task.Status)
	place = func(status task.Status) {
		if isPlaced[status.Name] {
			return
		}
		isPlaced[status.Name] = true
		ordered = append(ordered, status)
		for _, child := range children[status.Name] {
			place(child)
		}
	}
	for _, status := range statuses {
		if ancestors := stacks.ancestors(status); len(ancestors) > 0 {
			place(stacks[ancestors[len(ancestors)-1]])
		}
		place(status)
	}
	return ordered
}

// Stacks has the tasks of a list by their names.
type Stacks map[string]task.Status

// NewStacks takes the tasks of a list.
func NewStacks(statuses []task.Status) Stacks {
	stacks := Stacks{}
	for _, status := range statuses {
		stacks[status.Name] = status
	}
	return stacks
}

// ancestors names those in the list, the parent first.
func (s Stacks) ancestors(status task.Status) []string {
	var names []string
	for {
		parent, isListed := s[status.After]
		if !isListed || status.After == "" || slices.Contains(names, parent.Name) {
			return names
		}
		names = append(names, parent.Name)
		status = parent
	}
}

// Label is a task's name, escaped, and indented below its parent.
func (s Stacks) Label(status task.Status) string {
	const deepest = 6
	depth := min(len(s.ancestors(status)), deepest)
	if depth == 0 {
		return Escape(status.Name)
	}
	return strings.Repeat("  ", depth-1) + "└ " + Escape(status.Name)
}
