package sandboxgit

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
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
	if err := s.writeAttributes(ours.Commit); err != nil {
		return Merged{}, fmt.Errorf("give git the attributes of %s: %w", ours.Label, err)
	}
	merged, err := s.mergeTree(ctx, ours.Label, theirs.Label)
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

// writeAttributes puts a commit's .gitattributes where git looks. They can name its built-in merge drivers.
func (s *session) writeAttributes(commit gitsafe.Hash) error {
	tree, err := history.TreeOf(s.store, commit)
	if err != nil {
		return err
	}
	entry, err := s.store.Lookup(tree, ".gitattributes")
	if err != nil || !entry.Mode.IsFile() {
		return err
	}
	data, err := s.store.Blob(entry.Hash)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.dir, ".gitattributes"), data, 0o600)
}

func (s *session) mergeTree(ctx context.Context, ours, theirs string) (Merged, error) {
	const (
		exitConflicted    = 1
		exitUnknownOption = 129
	)
	var output bytes.Buffer
	command := confine.Command{Stdout: &output, Env: []string{"GIT_ATTR_SOURCE=HEAD"}}
	code, err := s.run(ctx, command, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
	if code == exitUnknownOption {
		return Merged{}, problem.Usage("this git cannot merge without a worktree", "install git 2.38 or later")
	}
	// git also exits as for a conflict when it cannot find a commit, but then prints no tree.
	conflicted := code == exitConflicted && output.Len() > 0
	if err != nil && !conflicted {
		return Merged{}, err
	}

	fields := strings.Split(strings.TrimRight(output.String(), "\x00"), "\x00")
	merged := Merged{Conflicts: fields[1:]}
	if err := merged.Tree.UnmarshalText([]byte(fields[0])); err != nil || merged.Tree.IsZero() {
		return Merged{}, fmt.Errorf("%w: git merge-tree named no tree", errGit)
	}
	if conflicted && len(merged.Conflicts) == 0 {
		merged.Conflicts = []string{"a renamed directory"} // the one conflict for which git names no file
	}
	return merged, nil
}
