package gatedir

import (
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// This file chooses bases. A base is what a change is measured against, so it is
// never the commit under test. It is zero if the change is the whole history.

// revisionBase is where a commit branched off from HEAD, or else from the
// default branch. For a commit that both contain, it is the first parent.
func (d *Dir) revisionBase(commit gitsafe.Hash) (gitsafe.Hash, error) {
	head, err := d.pool.Repo.Ref("HEAD")
	if err != nil {
		return gitsafe.Hash{}, err
	}
	trunk, err := defaultBranchTip(d.pool.Repo)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	for _, other := range []gitsafe.Hash{head, trunk} {
		if other.IsZero() {
			continue
		}
		fork, err := findFork(d.objects, commit, other)
		if err != nil || !fork.point.IsZero() {
			return fork.point, err
		}
	}
	return firstParent(d.objects, commit)
}

// defaultBranchTip returns zero if the repository has none of the usual branches.
func defaultBranchTip(repo *gitsafe.Repo) (gitsafe.Hash, error) {
	usual := []string{"refs/remotes/origin/HEAD", "refs/remotes/origin/main", "refs/remotes/origin/master", "refs/heads/main", "refs/heads/master"}
	for _, name := range usual {
		tip, err := repo.Ref(name)
		if err != nil || !tip.IsZero() {
			return tip, err
		}
	}
	return gitsafe.Hash{}, nil
}

// pushBase is the remote ref's old commit if the push only moves it forward, and
// otherwise the newest commit that the remote is known to have.
func (d *Dir) pushBase(commit, old gitsafe.Hash, onRemote []gitsafe.Hash) (gitsafe.Hash, error) {
	isFastForward, err := history.Contains(d.objects, commit, old)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	if isFastForward && old != commit {
		return old, nil
	}
	fork, err := findFork(d.objects, commit, append(slices.Clone(onRemote), old)...)
	if err != nil || !fork.isContained {
		return fork.point, err
	}
	return firstParent(d.objects, commit)
}

// MeasureAgainst returns the subject with the base at which it branched off from
// a target. If the two share no history, as in a shallow clone, that is the target
// itself. If the target already contains the subject's commit, the base stays.
func (d *Dir) MeasureAgainst(subject Subject, target gitsafe.Hash) (Subject, error) {
	fork, err := findFork(d.objects, subject.Commit, target)
	switch {
	case err != nil:
		return Subject{}, err
	case fork.isContained:
	case fork.point.IsZero():
		subject.Base = target
	default:
		subject.Base = fork.point
	}
	return subject, nil
}

// A fork is where one commit's history leaves that of others.
type fork struct {
	// point is the newest commit that they share. It is zero if there is none, or if isContained.
	point gitsafe.Hash
	// isContained means that the others have the commit itself.
	isContained bool
}

func findFork(store *gitsafe.Store, tip gitsafe.Hash, others ...gitsafe.Hash) (fork, error) {
	own, err := history.Only(store, tip, others...)
	if err != nil {
		return fork{}, err
	}
	shared, err := parentsOutside(store, own)
	if err != nil || len(shared) == 0 {
		return fork{isContained: len(own) == 0}, err
	}
	newest := shared[0]
	for _, candidate := range shared[1:] {
		isNewer, err := history.Contains(store, candidate, newest)
		if err != nil {
			return fork{}, err
		}
		if isNewer {
			newest = candidate
		}
	}
	return fork{point: newest}, nil
}

// parentsOutside returns those parents of some commits that are not among them.
func parentsOutside(store *gitsafe.Store, commits []gitsafe.Hash) ([]gitsafe.Hash, error) {
	seen := map[gitsafe.Hash]bool{}
	for _, hash := range commits {
		seen[hash] = true
	}
	var outside []gitsafe.Hash
	for _, hash := range commits {
		commit, err := store.Commit(hash)
		if err != nil {
			return nil, fmt.Errorf("read commit %.12s: %w", hash, err)
		}
		for _, parent := range commit.Parents {
			if !seen[parent] {
				seen[parent] = true
				outside = append(outside, parent)
			}
		}
	}
	return outside, nil
}

// firstParent returns zero for a root commit, and at the edge of a shallow clone.
func firstParent(store *gitsafe.Store, hash gitsafe.Hash) (gitsafe.Hash, error) {
	commit, err := store.Commit(hash)
	if err != nil {
		return gitsafe.Hash{}, fmt.Errorf("read commit %.12s: %w", hash, err)
	}
	if len(commit.Parents) == 0 {
		return gitsafe.Hash{}, nil
	}
	return commit.Parents[0], nil
}
