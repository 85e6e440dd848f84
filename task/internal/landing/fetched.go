package landing

import (
	"cmp"
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// A pull request lives on the server. The user may have fetched its branch, or the one that it is for, and given
// that to the work without pulling. Those commits are then no part of the work, although the local branch lacks them.

// serversCopies returns the refs that a pull request for a branch may be for: the one
// that the branch follows or would by default, and that of "upstream", as the clone of a fork names the original.
func (m *merge) serversCopies(branch string) ([]history.RefTip, error) {
	repo := m.queue.Repo
	followed := cmp.Or(repo.Upstream(branch), history.RemoteRef(repo.DefaultRemote(), branch))
	return history.ExistingTips(repo, slices.Compact([]string{followed, history.RemoteRef("upstream", branch)}))
}

// requirePulled refuses while the server has taken work that the task's target has yet to get.
func (m *merge) requirePulled(ctx context.Context) error {
	r := m.candidate.record
	if r == nil {
		return nil
	}
	remotes, err := m.serversCopies(r.Target)
	if err != nil {
		return err
	}
	for _, remote := range remotes {
		if err := m.queue.Tasks.RequirePulled(ctx, m.candidate.source.Objects, *r, remote); err != nil {
			return err
		}
	}
	return nil
}

// fetchedTip returns the newest commit that the work has from a remote's copy of a branch, if the branch's tip lacks that. Otherwise it is that tip.
func (m *merge) fetchedTip(ref string, tip gitsafe.Hash) (history.RefTip, error) {
	newest := history.RefTip{Ref: ref, Commit: tip}
	if tip.IsZero() {
		return newest, nil
	}
	remotes, err := history.ExistingTips(m.queue.Repo, history.RemoteCopies(m.queue.Repo, ref))
	if err != nil {
		return newest, err
	}
	for _, remote := range remotes {
		shared, err := m.sharedWith(remote.Commit, tip, newest.Commit)
		if err != nil {
			return newest, err
		}
		if len(shared) > 0 {
			newest = history.RefTip{Ref: remote.Ref, Commit: shared[0]}
		}
	}
	return newest, nil
}

// sharedWith returns the newest commits that the work and a tip have, and some others lack. There are none if
// its target has dropped some, or if some are the task's own and in no landing, as after an undo: those have yet to be approved.
func (m *merge) sharedWith(tip gitsafe.Hash, others ...gitsafe.Hash) ([]gitsafe.Hash, error) {
	source := m.candidate.source
	commits, err := history.Only(source.Objects, tip, others...)
	if err != nil || len(commits) == 0 {
		return nil, err
	}
	notInWork, err := history.Only(source.Objects, tip, append(others, source.Commit)...)
	if err != nil {
		return nil, err
	}
	shared := history.Except(commits, notInWork)
	unlanded, err := source.ownUnlanded(others...)
	if err != nil || len(history.Among(shared, unlanded)) > 0 {
		return nil, err
	}
	dropped, err := source.droppedAmong(shared)
	if err != nil || len(dropped) > 0 {
		return nil, err
	}
	return history.Tops(source.Objects, shared)
}

// buildOnFetched makes a pull request go on from the fetched copy of the target. If the
// local one has commits of its own that are needed, the pull request gets a merge of that copy instead.
func (m *merge) buildOnFetched(ctx context.Context) error {
	if err := m.requirePulled(ctx); err != nil {
		return err
	}
	fetched, err := m.fetchedTip(m.target.Ref, m.target.Tip)
	if err != nil || fetched.Commit == m.target.Tip {
		return err
	}
	needsLocal, err := m.needsCommitsBeyond(fetched.Commit)
	switch {
	case err != nil:
		return err
	case !needsLocal:
		m.target.Tip = fetched.Commit
	case !m.newBranchExists:
		m.target.Upstream = fetched.Commit
		m.target.UpstreamName = history.UpstreamName(fetched.Ref)
	}
	return nil
}

// needsCommitsBeyond reports whether the target has commits that a fetched one lacks, and that the pull request must have.
func (m *merge) needsCommitsBeyond(fetched gitsafe.Hash) (bool, error) {
	source := m.candidate.source
	local, err := history.Only(source.Objects, m.target.Tip, fetched)
	if err != nil || len(local) == 0 {
		return false, err
	}
	isLanding := func(landing history.Landing) bool { return slices.Contains(local, landing.Commit) }
	mayBeParents := !source.Below.IsZero()
	if m.newBranchExists || mayBeParents || slices.ContainsFunc(source.Landings, isLanding) {
		return true, nil
	}
	notInWork, err := history.Only(source.Objects, m.target.Tip, fetched, source.Commit)
	return len(notInWork) < len(local), err
}
