package fleet

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

// Table is one [[task]] of a batch file.
type Table struct {
	// File is the batch file's absolute path.
	File string
	Task settings.BatchTask
}

// Entry identifies the table in a record. The digest is stored, so its form may not change.
func (t Table) Entry() record.BatchEntry {
	text := fmt.Appendf(nil, "%q %q %q", t.Task.Prompt, t.Task.Agent, t.Task.Run.Args)
	return record.BatchEntry{File: t.File, Digest: fmt.Sprintf("%x", sha256.Sum256(text))}
}

// describes reports whether a task's work is the table's, from whatever file or from a start by hand.
func (t Table) describes(r record.Record) bool {
	if r.Entry == (record.BatchEntry{}) {
		return r.Prompt == t.Task.Prompt && slices.Equal(r.Command, t.Task.Run.Args)
	}
	return r.Entry.Digest == t.Entry().Digest
}

// Owns reports whether the batch may run an existing task of the table's name.
func (t Table) Owns(r record.Record) bool { return t.describes(r) || r.Entry.File == t.File }

// IsDone reports whether a batch has nothing more to do for a task.
func (t Table) IsDone(r record.Record) bool { return r.NeedsNoRun() && t.describes(r) }

// Changes is what a resume has to be told. With nothing in it, an agent that had finished is not run again.
type Changes struct {
	Prompt  string
	Agent   string
	Command []string
	// OnlyGates says that the table's work is done, and only has not been checked.
	OnlyGates bool
}

// ChangesSince returns what the table asks for that a task has not been told.
func (t Table) ChangesSince(r record.Record) Changes {
	if t.describes(r) && r.NeedsOnlyGates() {
		return Changes{OnlyGates: true}
	}
	var changes Changes
	otherAgent := t.Task.Agent != "" && t.Task.Agent != r.Agent
	if otherAgent || !slices.Equal(t.Task.Run.Args, r.Command) {
		changes.Agent = t.Task.Agent
		changes.Command = t.Task.Run.Args
	}
	if !t.describes(r) && t.Task.Prompt != r.LastInstruction() {
		changes.Prompt = t.Task.Prompt
	}
	return changes
}

// Shard returns every shards-th table, beginning with number shard, counted from 1. With no
// shards it returns all. A table that comes after another is not counted, and goes with that one.
func Shard(tables []Table, shard, shards int) []Table {
	if shards == 0 {
		return tables
	}
	shardOf := map[string]int{}
	counted := 0
	for _, t := range record.ParentsFirst(tables, func(t Table) (own, parent string) { return t.Task.Name, t.Task.After }) {
		number, hasParent := shardOf[t.Task.After]
		if !hasParent {
			number = counted%shards + 1
			counted++
		}
		shardOf[t.Task.Name] = number
	}
	return slices.DeleteFunc(slices.Clone(tables), func(t Table) bool { return shardOf[t.Task.Name] != shard })
}
