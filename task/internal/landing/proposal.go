package landing

import (
	"context"
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// This file is about Options.NewBranch, a branch for a pull request. What lands there is a proposal.

// checkNewBranch reports whether the branch exists. It may if one of the tasks has made it.
func (q Queue) checkNewBranch(ctx context.Context, name string, entries []*entry) (exists bool, err error) {
	if name == "" {
		return false, nil
	}
	if err := gitsafe.CheckBranchName(name); err != nil {
		return false, err
	}
	ref := history.BranchRef(name)
	takenErr := q.Repo.CheckFree(ref)
	if takenErr == nil {
		return false, nil
	}
	objects, err := q.Repo.OpenStore("")
	if err != nil {
		return false, err
	}
	defer objects.Close()
	for _, e := range entries {
		r, err := q.Tasks.Read(e.name)
		if err != nil {
			continue // it is a plain branch
		}
		// Its target may have taken the pull request since the record was saved.
		r, err = q.Tasks.Recall(ctx, workspace.Trace{Name: r.Name, Roots: workspace.RootsOf(r)})
		if err != nil {
			return false, err
		}
		madeIt, err := q.madeBranch(objects, append(r.Proposals, r.Landing), ref)
		if err != nil || madeIt {
			return true, err
		}
		for _, before := range r.Landings {
			if slices.ContainsFunc(before.Proposals, func(old history.Landing) bool { return old.Ref == ref }) {
				takenErr = problem.Refusal("the work that "+r.Name+" had on "+name+" has landed", "put what is new on another branch")
			}
		}
	}
	return true, takenErr
}

// madeBranch reports whether a branch has one of some proposals or, by its reflog, has had it.
func (q Queue) madeBranch(objects *gitsafe.Store, proposals []history.Landing, ref string) (bool, error) {
	tips, err := history.Tips(q.Repo, ref)
	if err != nil {
		return false, err
	}
	for _, proposal := range proposals {
		if proposal.Ref != ref || !proposal.IsProposal {
			continue
		}
		hasIt, err := history.Contains(objects, tips[0], proposal.Commit)
		if err != nil || hasIt || slices.Contains(tips, proposal.Commit) {
			return true, err
		}
	}
	return false, nil
}

// followParentsBranch drops Options.Into if that is the branch of a pull request of the task's parent, which the target has taken.
func (m *merge) followParentsBranch(ctx context.Context) error {
	r := m.candidate.record
	if r == nil || r.After.Name == "" || m.options.NewBranch == "" || m.options.Into == "" {
		return nil
	}
	log, err := m.queue.Tasks.Landings()
	if err != nil {
		return err
	}
	for _, entry := range slices.Backward(log) {
		if entry.Name != r.After.Name || !entry.Landing.IsProposal || entry.Landing.Ref != m.destination() {
			continue
		}
		parent, err := m.queue.Tasks.Recall(ctx, entry.Trace(log))
		if err != nil || slices.ContainsFunc(parent.Proposals, entry.Landing.IsSameMove) {
			return err
		}
		target := history.ShortName(r.Target)
		m.report().Notice(fmt.Sprintf("%s has taken %s, so %s is now for %[1]s", target, m.options.Into, m.options.NewBranch))
		m.options.Into = ""
		break
	}
	return nil
}

// findUpstream finds the branch that an existing pull request is for. While the task's parent has one too, it is that.
func (m *merge) findUpstream(ctx context.Context) error {
	refs := []string{m.destination()}
	r := m.candidate.record
	if r != nil && m.options.Into == "" {
		parent, err := m.queue.Tasks.ReadParent(*r)
		if err != nil {
			return err
		}
		if parent != nil && len(parent.Record.Proposals) > 0 {
			refs = append(refs, parent.Record.Proposals[len(parent.Record.Proposals)-1].Ref)
		}
	}
	for i, ref := range refs {
		local, err := m.queue.Repo.Ref(ref)
		if err != nil {
			return err
		}
		upstream, err := m.fetchedTip(ref, local)
		if err != nil {
			return err
		}
		tip := upstream.Commit
		hasParent := false
		if r != nil && r.After.Name != "" && ref != m.target.Ref && !tip.IsZero() {
			lacking, err := m.queue.Tasks.ParentBefore(ctx, m.candidate.source.Objects, *r, tip)
			if err != nil {
				return err
			}
			hasParent = lacking == nil
		}
		if i == 0 || hasParent {
			m.target.Upstream = tip
			m.target.UpstreamName = history.UpstreamName(upstream.Ref)
			m.target.UpstreamHasParent = hasParent
			m.result.Upstream = tip
		}
		if hasParent {
			break
		}
	}
	return nil
}

// proposed records a proposal. The task is not Merged, since its target still lacks it.
// It is Passed, unless a gate that only tasks run has yet to pass.
func (m *merge) proposed(ctx context.Context, proposal history.Landing) error {
	r := m.candidate.record
	if r == nil {
		return nil
	}
	if err := m.candidate.updateRecord(ctx, func(r *record.Record) { r.Propose(proposal) }); err != nil || m.result.Verdict == nil {
		return err
	}
	due, err := m.candidate.config.GatesFor(gate.OnTask)
	if err != nil {
		return err
	}
	for _, name := range due {
		isItsResult := func(result gate.Result) bool { return result.Name == name }
		if r.State != record.Passed && !slices.ContainsFunc(m.result.Verdict.Gates, isItsResult) {
			return nil
		}
	}
	return m.recordOutcome(ctx, record.Outcome{State: record.Passed, Reason: record.OnBranchReason(proposal.Ref)})
}
