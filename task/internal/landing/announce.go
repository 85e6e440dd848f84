package landing

import (
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// This file names what the user may not expect of a pull request.

// announceUnpushed names the commits of the target that a pull request from it would show too.
func (m *merge) announceUnpushed() error {
	if m.target.Tip != m.localTip { // it begins on a commit that a remote has
		return nil
	}
	remotes, err := m.serversCopies(m.target.Ref)
	if err != nil || len(remotes) == 0 {
		return err
	}
	var pushed []gitsafe.Hash
	for _, remote := range remotes {
		pushed = append(pushed, remote.Commit)
	}
	unpushed, err := history.ListOnly(m.candidate.source.Objects, m.target.Tip, pushed...)
	if err != nil || unpushed.Count == 0 {
		return err
	}
	const warning = "%s also gets %s of %s that %s lacks: %s"
	m.report().Notice(fmt.Sprintf(warning, m.options.NewBranch, unpushed.Amount(), history.ShortName(m.target.Ref), history.UpstreamName(remotes[0].Ref), unpushed))
	return nil
}

// announceRejectedPush names the commits of the remote's branch that the pull request's new tip lacks.
func (m *merge) announceRejectedPush(newTip gitsafe.Hash) error {
	name := m.options.NewBranch
	remote := history.RemoteRef(m.queue.Repo.PushRemote(name), name)
	pushed, err := m.queue.Repo.Ref(remote)
	if err != nil || pushed.IsZero() {
		return err
	}
	lacking, err := history.ListOnly(m.candidate.source.Objects, pushed, newTip)
	if err != nil || lacking.Count == 0 {
		return err
	}
	isOnlyThere, err := m.isOnlyOnRemote(pushed)
	if err != nil {
		return err
	}
	if isOnlyThere {
		const warning = "%s begins anew, so its push will need force; to add to %s instead, run `git branch -f %[1]s %[2]s` and merge again"
		m.report().Notice(fmt.Sprintf(warning, name, history.UpstreamName(remote)))
		return nil
	}
	const warning = "%s lacks %s of %s: %s; pull that into %[1]s before you push, or push with force to drop it"
	m.report().Notice(fmt.Sprintf(warning, name, lacking.Amount(), history.UpstreamName(remote), lacking))
	return nil
}

// isOnlyOnRemote reports whether the task has had a branch of this name before, which is gone but for the remote's tip.
func (m *merge) isOnlyOnRemote(pushed gitsafe.Hash) (bool, error) {
	if m.newBranchExists {
		return false, nil
	}
	source := m.candidate.source
	isOnOtherBranch := func(l history.Landing) bool { return !l.IsProposal || l.Ref != history.BranchRef(m.options.NewBranch) }
	earlier, err := history.LandingIn(source.Objects, pushed, slices.DeleteFunc(slices.Clone(source.Landings), isOnOtherBranch))
	return earlier.IsProposal, err
}

// announceStaleBase is for a branch that has a part of the work which its target has since taken in other commits.
func (m *merge) announceStaleBase() error {
	r := m.candidate.record
	if r == nil {
		return nil
	}
	objects := m.candidate.source.Objects
	landed := r.Landed
	if isTaken, err := history.Contains(objects, m.target.Upstream, landed.Commit); err != nil || !isTaken {
		return err
	}
	if isOriginal, err := history.Contains(objects, m.target.Upstream, landed.Head); err != nil || isOriginal {
		return err
	}
	for _, tip := range []gitsafe.Hash{m.target.Tip, r.Head} {
		if hasLanding, err := history.Contains(objects, tip, landed.Commit); err != nil || hasLanding {
			return err
		}
	}
	const warning = "%s has taken a part of its work that %s still shows; run `taskr sync %s`, and merge again"
	m.report().Notice(fmt.Sprintf(warning, m.target.UpstreamName, m.options.NewBranch, r.Name))
	return nil
}

// announceDropped names the commits that a branch has from the target, which has dropped them since.
func (m *merge) announceDropped() error {
	source := m.candidate.source
	commits, err := history.Only(source.Objects, m.target.Tip, m.target.Upstream, source.Below)
	if err != nil {
		return err
	}
	commits, err = source.droppedAmong(commits)
	if err != nil || len(commits) == 0 {
		return err
	}
	dropped, err := history.List(source.Objects, commits)
	if err != nil {
		return err
	}
	const warning = "%s has %s that %s has dropped: %s; to leave that out, delete %[1]s, run `taskr sync %[5]s`, and merge again"
	m.report().Notice(fmt.Sprintf(warning, m.options.NewBranch, dropped.Amount(), history.ShortName(m.candidate.target), dropped, m.result.Name))
	return nil
}
