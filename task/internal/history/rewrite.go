package history

import (
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/message"
)

// Entry is a commit and its name.
type Entry struct {
	Hash gitsafe.Hash
	gitsafe.Commit
}

// IsMerge reports whether the commit has several parents.
func (e Entry) IsMerge() bool { return len(e.Parents) > 1 }

// OldestFirst reads those of some commits that lead up to tip. Each follows its parents, whatever their dates.
func OldestFirst(store *gitsafe.Store, tip gitsafe.Hash, commits []gitsafe.Hash) ([]Entry, error) {
	var ordered []Entry
	unvisited := setOf(commits)
	var visit func(gitsafe.Hash) error
	visit = func(hash gitsafe.Hash) error {
		if !unvisited[hash] {
			return nil
		}
		delete(unvisited, hash)
		commit, err := Read(store, hash)
		if err != nil {
			return err
		}
		for _, parent := range commit.Parents {
			if err := visit(parent); err != nil {
				return err
			}
		}
		ordered = append(ordered, Entry{Hash: hash, Commit: commit})
		return nil
	}
	err := visit(tip)
	return ordered, err
}

// Rewrite says how to write a history anew, with the same shape and the same files at its tip.
type Rewrite struct {
	// Commits are those that may change. One is written anew if its parents are, or if it is among Renewed.
	Commits, Renewed []gitsafe.Hash
	// Folded are left out, and their children take their parents and their messages.
	Folded []gitsafe.Hash
	// Edit, if set, changes the message of each new commit.
	Edit   func(message string) string
	Signer *gitsafe.Signer
	// Replaced, if set, has what stands in for the commits that earlier rewrites have changed, and gains those of this one.
	Replaced map[gitsafe.Hash][]gitsafe.Hash
}

// Apply returns what has become of tip.
func (r Rewrite) Apply(store *gitsafe.Store, tip gitsafe.Hash) (gitsafe.Hash, error) {
	entries, err := OldestFirst(store, tip, r.Commits)
	if err != nil {
		return tip, err
	}
	isRenewed := setOf(r.Renewed)
	replaced := r.Replaced
	if replaced == nil {
		replaced = map[gitsafe.Hash][]gitsafe.Hash{}
	}
	// folded has, for each commit that is left out, the run of such commits that ends with it.
	folded := map[gitsafe.Hash][]Entry{}
	for _, entry := range entries {
		run := []Entry{entry}
		var parents []gitsafe.Hash
		for _, parent := range entry.Parents {
			run = slices.Concat(folded[parent], run)
			standIns, isReplaced := replaced[parent]
			if !isReplaced {
				standIns = []gitsafe.Hash{parent}
			}
			parents = append(parents, Except(standIns, parents)...)
		}
		if entry.Hash != tip && slices.Contains(r.Folded, entry.Hash) {
			folded[entry.Hash] = run
			replaced[entry.Hash] = parents
			continue
		}
		if !isRenewed[entry.Hash] && slices.Equal(parents, entry.Parents) {
			continue
		}
		commit := joined(run)
		commit.Tree = entry.Tree
		commit.Parents = parents
		if r.Edit != nil {
			commit.Message = r.Edit(commit.Message)
		}
		written, err := store.RewriteCommit(commit, r.Signer)
		if err != nil {
			return tip, fmt.Errorf("write commit %.12s anew: %w", entry.Hash, err)
		}
		replaced[entry.Hash] = []gitsafe.Hash{written}
	}
	if newTip, isReplaced := replaced[tip]; isReplaced {
		return newTip[0], nil
	}
	return tip, nil
}

// joined returns the first of some commits, with the messages of all.
func joined(run []Entry) gitsafe.Commit {
	commit := run[0].Commit
	if len(run) == 1 {
		return commit
	}
	var messages []string
	for _, entry := range run {
		messages = append(messages, entry.Message)
	}
	commit.Message = message.Join(messages)
	return commit
}

// Messages returns those of some commits that are no merges.
func Messages(entries []Entry) []string {
	var messages []string
	for _, entry := range entries {
		if !entry.IsMerge() {
			messages = append(messages, entry.Message)
		}
	}
	return messages
}
