package sandboxgit

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
)

// Side is one of a merge's two commits, and its label in conflict markers.
type Side struct {
	Label  string
	Commit gitsafe.Hash
}

// Merged is the result of a merge.
type Merged struct {
	// Tree has markers in the paths of Conflicts.
	Tree      gitsafe.Hash
	Conflicts []string
	Versions  map[string]history.Versions
	// Drivers are those that git merge would have run.
	Drivers []Driver
}

// Merge merges two commits as git would, and brings the resulting tree into the store.
func (g *Git) Merge(ctx context.Context, store *gitsafe.Store, ours, theirs Side) (Merged, error) {
	// git takes the labels from the names that it is given, so each side gets a tag of that name.
	tags := map[string]gitsafe.Hash{"refs/tags/" + ours.Label: ours.Commit, "refs/tags/" + theirs.Label: theirs.Commit}
	s, err := g.openNew(store, gitsafe.Private{Head: ours.Commit, Refs: tags})
	if err != nil {
		return Merged{}, err
	}
	defer s.close()
	attrs := &attributes{session: s}
	if err := attrs.write(g.Repo.Settings(), ours.Commit, theirs.Commit); err != nil {
		return Merged{}, fmt.Errorf("give git the attributes of %s: %w", ours.Label, err)
	}
	merged, changedByBoth, err := s.mergeTree(ctx, attrs.environment(), ours.Label, theirs.Label)
	if err != nil {
		return Merged{}, err
	}
	merged.Drivers, err = attrs.drivers(ctx, changedByBoth)
	if err != nil {
		return Merged{}, err
	}
	// git packs only commits. It finds this one among the objects that it borrows.
	carrier, err := store.WriteCommit(gitsafe.Commit{Tree: merged.Tree, Parents: []gitsafe.Hash{ours.Commit, theirs.Commit}, Message: "merge"})
	if err != nil {
		return Merged{}, fmt.Errorf("fetch the merged tree: %w", err)
	}
	return merged, s.fetch(ctx, carrier, ours.Commit, theirs.Commit)
}

func (s *session) mergeTree(ctx context.Context, env []string, ours, theirs string) (merged Merged, changedByBoth []string, err error) {
	const (
		exitConflicted    = 1
		exitUnknownOption = 129
	)
	var output bytes.Buffer
	// A target whose first commit was amended has nothing in common with its older branches.
	args := []string{"merge-tree", "--write-tree", "-z", "--messages", "--allow-unrelated-histories", ours, theirs}
	code, err := s.run(ctx, confine.Command{Stdout: &output, Env: env}, args...)
	if code == exitUnknownOption {
		return merged, nil, problem.Usage("this git cannot merge without a worktree", "install git 2.38 or later")
	}
	// git also exits as for a conflict when it cannot find a commit, but then prints no tree.
	conflicted := code == exitConflicted && output.Len() > 0
	if err != nil && !conflicted {
		return merged, nil, err
	}
	// The tree, the versions of the conflicted paths, an empty field, and the messages.
	result, messages, _ := strings.Cut(output.String(), "\x00\x00")
	fields := strings.Split(strings.TrimSuffix(result, "\x00"), "\x00")
	if err := merged.Tree.UnmarshalText([]byte(fields[0])); err != nil || merged.Tree.IsZero() {
		return merged, nil, fmt.Errorf("%w: git merge-tree named no tree", errGit)
	}
	if err := merged.readVersions(fields[1:]); err != nil {
		return merged, nil, err
	}
	if conflicted && len(merged.Conflicts) == 0 {
		merged.Conflicts = []string{"a renamed directory"} // the one conflict for which git names no file
	}
	return merged, contentMerges(messages), nil
}

// readVersions takes lines as git ls-files --stage prints them.
func (m *Merged) readVersions(lines []string) error {
	m.Versions = map[string]history.Versions{}
	for _, line := range lines {
		details, path, _ := strings.Cut(line, "\t")
		versions, isKnown := m.Versions[path]
		var mode gitsafe.Mode
		var hash []byte
		var stage int
		_, err := fmt.Sscanf(details, "%o %s %d", &mode, &hash, &stage)
		if err != nil || stage < 1 || stage > len(versions) || versions[stage-1].Hash.UnmarshalText(hash) != nil {
			return fmt.Errorf("%w: git merge-tree printed %q", errGit, line)
		}
		versions[stage-1].Mode = mode
		m.Versions[path] = versions
		if !isKnown {
			m.Conflicts = append(m.Conflicts, path)
		}
	}
	return nil
}

// contentMerges returns the paths whose lines git had to merge. Each of its
// messages is a number of paths, those paths, a kind, and a text.
func contentMerges(messages string) []string {
	var paths []string
	fields := strings.Split(messages, "\x00")
	for len(fields) > 0 {
		count, err := strconv.Atoi(fields[0])
		if err != nil || count < 1 || len(fields) < count+3 {
			break
		}
		if kind := fields[count+1]; kind == "Auto-merging" {
			paths = append(paths, fields[1])
		}
		fields = fields[count+3:]
	}
	return slices.Compact(paths)
}
