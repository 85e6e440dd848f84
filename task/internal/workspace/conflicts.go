package workspace

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// RequireFinished refuses a task whose files, as of the last snapshot, are only
// a step on the way: it has conflicts, or git in the sandbox is in the middle of something.
func (t *Task) RequireFinished() error {
	if paths := t.record.ConflictPaths(); len(paths) > 0 {
		const hint = "hand them to the agent with `taskr resume %s`, or edit the files; " +
			"to keep one without markers as it is, `taskr sync --resolved %[1]s`"
		return problem.Refusal(t.name+" has unresolved conflicts in "+strings.Join(paths, ", "), fmt.Sprintf(hint, t.name))
	}
	if operation := t.UnfinishedGit(); operation != "" {
		const hint = "hand it to the agent with `taskr resume %s`, or run `taskr exec %[1]s -- git %s --abort`"
		return problem.Refusal("a git "+operation+" is unfinished in task "+t.name, fmt.Sprintf(hint, t.name, operation))
	}
	return nil
}

// describeConflicts notes what a merge left in each conflicted path.
func describeConflicts(objects *gitsafe.Store, merged sandboxgit.Merged) ([]record.Conflict, error) {
	var conflicts []record.Conflict
	for _, path := range merged.Conflicts {
		conflict, err := inspect(objects, merged.Tree, path)
		if err != nil {
			return nil, err
		}
		conflicts = append(conflicts, conflict)
	}
	return conflicts, nil
}

// unresolved returns the conflicts that are untouched in a tree, or that had markers and still do.
func (tx *Tx) unresolved(tree gitsafe.Hash) ([]record.Conflict, error) {
	var remaining []record.Conflict
	for _, conflict := range tx.Record.Conflicts {
		now, err := inspect(tx.task.objects, tree, conflict.Path)
		if err != nil {
			return nil, err
		}
		untouched := now.Blob == conflict.Blob
		stillMarked := conflict.Markers && now.Markers
		if untouched || stillMarked {
			remaining = append(remaining, conflict)
		}
	}
	return remaining, nil
}

func inspect(objects *gitsafe.Store, tree gitsafe.Hash, path string) (record.Conflict, error) {
	entry, err := objects.Lookup(tree, path)
	if err != nil {
		return record.Conflict{}, fmt.Errorf("look for conflict markers in %s: %w", path, err)
	}
	found := record.Conflict{Path: path, Blob: entry.Hash}
	if !entry.Mode.IsFile() {
		return found, nil
	}
	data, err := objects.Blob(entry.Hash)
	if err != nil {
		return found, fmt.Errorf("look for conflict markers in %s: %w", path, err)
	}
	for line := range bytes.Lines(data) {
		if bytes.HasPrefix(line, []byte("<<<<<<< ")) || bytes.HasPrefix(line, []byte(">>>>>>> ")) {
			found.Markers = true
		}
	}
	return found, nil
}
