package workspace

import (
	"context"
	"path"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/worktree"
)

// minBuildOutput is the size from which an ignored file or directory is taken for
// build output. Smaller ones are more often somebody's notes or settings.
const minBuildOutput = 1 << 20

// BuildOutput returns the whole paths of the worktree's large ignored files and directories.
func (e *Exclusive) BuildOutput(ctx context.Context) (paths []string, err error) {
	err = e.transact(ctx, func(tx *Tx) error {
		paths, err = tx.buildOutput()
		return err
	})
	return paths, err
}

// buildOutput needs no snapshot, for which there may be no room. It spares what
// the last one has, what either git has staged since, and the copied files.
func (tx *Tx) buildOutput() ([]string, error) {
	t := tx.task
	ignored, err := tx.worktree().Ignored()
	if err != nil || len(ignored) == 0 {
		return nil, err
	}
	wanted := slices.Clone(tx.Record.Copied)
	for _, entry := range slices.Concat(t.readHostIndex(), gitsafe.PrivateIndex(t.sandboxGitDir())) {
		wanted = append(wanted, entry.Name)
	}
	spared := withParents(wanted)
	var paths []string
	for _, name := range ignored {
		name = path.Clean(name)
		committed, err := history.HasPath(t.objects, tx.Record.Tree, name)
		if err != nil {
			return nil, err
		}
		onDisk := filepath.Join(t.dir.Work(), name)
		if !committed && !spared[name] && worktree.Size(onDisk) >= minBuildOutput {
			paths = append(paths, onDisk)
		}
	}
	return paths, nil
}

// withParents returns the set of some relative paths and of the directories above them.
func withParents(paths []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range paths {
		for ; name != "." && !set[name]; name = path.Dir(name) {
			set[name] = true
		}
	}
	return set
}
