package landing

import (
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// A pull request is for the server's branch. The user may have fetched that and given it to the
// work, without pulling. Its commits are then no part of the work, although the local branch lacks them.

// fetchedTip returns the newest commit that the work has from a remote's copy of a branch, if the branch's tip lacks that. Otherwise it is that tip.
func (m *merge) fetchedTip(ref string, tip gitsafe.Hash) (gitsafe.Hash, error) {
	if tip.IsZero() {
		return tip, nil
	}
	repo := m.queue.Repo
	var copies []string
	if upstream := repo.Upstream(ref); history.IsRemoteRef(upstream) {
		copies = append(copies, upstream)
	}
	for _, remote := range repo.Remotes() {
		copies = append(copies, history.RemoteRef(remote, ref))
	}
	newest := tip
	for _, name := range copies {
		shared, err := m.sharedWith(name, tip, newest)
		if err != nil {
			return tip, err
		}
		if len(shared) > 0 {
			newest = shared[0]
		}
	}
	return newest, nil
}

// sharedWith returns the newest commits that the work and a ref have, and some others lack.
// There are none if the work has them from its target, which has dropped them since.
func (m *merge) sharedWith(ref string, others ...gitsafe.Hash) ([]gitsafe.Hash, error) {
	source := m.candidate.source
	tip, err := m.queue.Repo.Ref(ref)
	if err != nil || tip.IsZero() {
		return nil, err
	}
	commits, err := history.Only(source.Objects, tip, others...)
	if err != nil {
		return nil, err
	}
	notInWork, err := history.Only(source.Objects, tip, append(others, source.Commit)...)
	if err != nil {
		return nil, err
	}
	shared := history.Except(commits, notInWork)
	dropped, err := source.droppedAmong(shared)
	if err != nil || len(dropped) > 0 {
		return nil, err
	}
	return history.Tops(source.Objects, shared)
}

// newBranchBase returns the commit on which a pull request's branch begins, given the tip of the branch that it is for.
func (m *merge) newBranchBase(ref string, tip gitsafe.Hash) (gitsafe.Hash, error) {
	fetched, err := m.fetchedTip(ref, tip)
	if err != nil {
		return tip, err
	}
	isOnlyBehind, err := history.Contains(m.candidate.source.Objects, fetched, tip)
	if err != nil || !isOnlyBehind {
		return tip, err
	}
	return fetched, nil
}
