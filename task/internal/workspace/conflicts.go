package workspace

import (
	"bytes"
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// describeConflicts notes what a merge left in each conflicted path.
func describeConflicts(objects *gitsafe.Store, merged sandboxgit.Merged, ours, theirs sandboxgit.Side) ([]record.Conflict, error) {
	var conflicts []record.Conflict
	for _, path := range merged.Conflicts {
		conflict := record.Conflict{Path: path, Ours: ours.Label, Theirs: theirs.Label}
		for _, side := range []sandboxgit.Side{ours, theirs} {
			tree, err := history.TreeOf(objects, side.Commit)
			if err != nil {
				return nil, err
			}
			_, markers, err := inspect(objects, tree, conflict)
			if err != nil {
				return nil, err
			}
			conflict.OwnMarkers = max(conflict.OwnMarkers, markers)
		}
		blob, markers, err := inspect(objects, merged.Tree, conflict)
		if err != nil {
			return nil, err
		}
		conflict.Blob = blob
		conflict.Markers = markers > conflict.OwnMarkers
		conflicts = append(conflicts, conflict)
	}
	return conflicts, nil
}

// unresolved returns the conflicts that are untouched in a tree, or that had markers and still do.
func (tx *Tx) unresolved(tree gitsafe.Hash) ([]record.Conflict, error) {
	var remaining []record.Conflict
	for _, conflict := range tx.Record.Conflicts {
		blob, markers, err := inspect(tx.task.objects, tree, conflict)
		if err != nil {
			return nil, err
		}
		untouched := blob == conflict.Blob
		stillMarked := conflict.Markers && markers > conflict.OwnMarkers
		if untouched || stillMarked {
			remaining = append(remaining, conflict)
		}
	}
	return remaining, nil
}

// inspect returns what a tree has at a conflict's path, and how many of its lines are that conflict's markers.
func inspect(objects *gitsafe.Store, tree gitsafe.Hash, conflict record.Conflict) (blob gitsafe.Hash, markers int, err error) {
	entry, err := objects.Lookup(tree, conflict.Path)
	if err != nil {
		return blob, 0, fmt.Errorf("look for conflict markers in %s: %w", conflict.Path, err)
	}
	if !entry.Mode.IsFile() {
		return entry.Hash, 0, nil
	}
	data, err := objects.Blob(entry.Hash)
	if err != nil {
		return blob, 0, fmt.Errorf("look for conflict markers in %s: %w", conflict.Path, err)
	}
	for line := range bytes.Lines(data) {
		if isMarker(line, "<", conflict.Ours) || isMarker(line, ">", conflict.Theirs) {
			markers++
		}
	}
	return entry.Hash, markers, nil
}

// isMarker takes a row of signs of any length, since an attribute can set that.
// Without a label to go by, only the usual length counts.
func isMarker(line []byte, sign, label string) bool {
	rest := bytes.TrimLeft(line, sign)
	signs := len(line) - len(rest)
	if signs == 0 || (label == "" && signs != 7) {
		return false
	}
	return bytes.HasPrefix(rest, []byte(" "+label))
}
