package workspace

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
)

// describeConflicts notes what a merge left in each conflicted path.
func describeConflicts(objects *gitsafe.Store, merged sandboxgit.Merged, ours, theirs sandboxgit.Side) ([]record.Conflict, error) {
	var conflicts []record.Conflict
	for _, path := range merged.Conflicts {
		conflict := record.Conflict{Path: path, Ours: ours.Label, Theirs: theirs.Label, Versions: merged.Versions[path]}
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

// noteAgentsConflicts records the files in which the agent's git has left markers,
// whether they are still unmerged or were added as they were.
func (s *snapshot) noteAgentsConflicts() error {
	if !s.followsRun() {
		return nil
	}
	t := s.tx.task
	before := s.tx.Record.Tree
	if s.tx.Record.Head == s.tx.Record.Draft { // which may have caught the markers already
		before = s.tx.Record.StartTree
	}
	// sides has, for each path that was unmerged, the versions that git had to join.
	sides := map[string][]gitsafe.Hash{}
	for _, entry := range slices.Concat(s.sandboxIndex, gitsafe.PrivateResolved(t.sandboxGitDir())) {
		if entry.Stage != 0 && entry.Mode.IsFile() {
			sides[entry.Name] = append(sides[entry.Name], entry.Hash)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(sides)) {
		conflict := record.Conflict{Path: path, Markers: true}
		blob, markers, err := inspect(t.objects, s.next.Tree, conflict)
		if err != nil {
			return err
		}
		conflict.Blob = blob
		_, conflict.OwnMarkers, err = inspect(t.objects, before, conflict)
		if err != nil {
			return err
		}
		for _, side := range sides[path] {
			// A version that was never committed is only in the sandbox.
			if data, err := t.objects.Blob(side); err == nil {
				conflict.OwnMarkers = max(conflict.OwnMarkers, countMarkers(data, conflict))
			}
		}
		if markers > conflict.OwnMarkers {
			s.tx.Record.AddConflict(conflict)
		}
	}
	return nil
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
		if untouched || isStillMarked(conflict, markers) {
			remaining = append(remaining, conflict)
		} else if conflict.Markers && blob.IsZero() {
			renamed, err := tx.followRename(conflict, tree)
			if err != nil {
				return nil, err
			}
			remaining = append(remaining, renamed...)
		}
	}
	return remaining, nil
}

// isStillMarked takes how many markers a conflict's file has now.
func isStillMarked(conflict record.Conflict, markers int) bool {
	return conflict.Markers && markers > conflict.OwnMarkers
}

// markHalfResolved marks the commits from an earlier head on that still have one of its conflicts, as when somebody commits file by file.
func (tx *Tx) markHalfResolved(oldHead gitsafe.Hash, conflicts []record.Conflict) error {
	if len(conflicts) == 0 {
		return nil
	}
	objects := tx.task.objects
	goesOn, err := history.Contains(objects, tx.Record.Head, oldHead)
	if err != nil || !goesOn {
		return err
	}
	commits, err := history.Only(objects, tx.Record.Head, oldHead)
	if err != nil {
		return err
	}
	for _, commit := range history.Among(append(commits, oldHead), tx.Record.Origins.Own) {
		isSince, err := history.Contains(objects, commit, oldHead)
		if err != nil {
			return err
		}
		hasConflict, err := tx.hasAnyConflict(commit, conflicts)
		if err != nil {
			return err
		}
		if isSince && hasConflict {
			tx.Record.Origins.Mark(commit)
		}
	}
	return nil
}

// hasAnyConflict reports whether a commit has the markers of a conflict, or has a file as the merge left it while the head does not.
func (tx *Tx) hasAnyConflict(commit gitsafe.Hash, conflicts []record.Conflict) (bool, error) {
	tree, err := tx.treeOf(commit)
	if err != nil {
		return false, err
	}
	for _, conflict := range conflicts {
		blob, markers, err := inspect(tx.task.objects, tree, conflict)
		if err != nil {
			return false, err
		}
		atHead, err := tx.task.objects.Lookup(tx.Record.Tree, conflict.Path)
		if err != nil {
			return false, err
		}
		isResolvedLater := blob == conflict.Blob && atHead.Hash != blob
		if isStillMarked(conflict, markers) || isResolvedLater {
			return true, nil
		}
	}
	return false, nil
}

// followRename returns the conflict for each file that is new in a tree and has its markers.
func (tx *Tx) followRename(conflict record.Conflict, tree gitsafe.Hash) ([]record.Conflict, error) {
	changes, err := tx.task.objects.Diff(tx.Record.Tree, tree)
	if err != nil {
		return nil, fmt.Errorf("find out what became of %s: %w", conflict.Path, err)
	}
	var renamed []record.Conflict
	for _, change := range changes {
		if change.From.Mode != 0 {
			continue
		}
		conflict.Path = change.Path
		conflict.Versions = history.Versions{}
		_, markers, err := inspect(tx.task.objects, tree, conflict)
		if err != nil {
			return nil, err
		}
		if markers > conflict.OwnMarkers {
			renamed = append(renamed, conflict)
		}
	}
	return renamed, nil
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
	return entry.Hash, countMarkers(data, conflict), nil
}

func countMarkers(data []byte, conflict record.Conflict) int {
	markers := 0
	for line := range bytes.Lines(data) {
		if isMarker(line, "<", conflict.Ours) || isMarker(line, ">", conflict.Theirs) {
			markers++
		}
	}
	return markers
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
