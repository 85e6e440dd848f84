package record

import (
	"slices"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// Standing is a state, with the results that it rests on.
type Standing struct {
	State     State             `json:"state"`
	Reason    string            `json:"reason,omitempty"`
	Isolation confine.Isolation `json:"isolation"`
	Gates     []gate.Result     `json:"gates,omitempty"`
	Setup     *gate.Result      `json:"setup,omitempty"`
	Setups    []gate.Result     `json:"setups,omitempty"`
}

func (r Record) standing() Standing {
	return Standing{State: r.State, Reason: r.Reason, Isolation: r.Isolation, Gates: r.Gates, Setup: r.Setup, Setups: r.Setups}
}

// Regain gives the task a standing that it had with the same files.
func (r *Record) Regain(s Standing) {
	r.State = s.State
	r.Reason = s.Reason
	r.Isolation = s.Isolation
	r.Gates = s.Gates
	r.Setup = s.Setup
	r.Setups = s.Setups
}

// BeforeLanding is what a task gets back if a landing is undone.
type BeforeLanding struct {
	Standing  Standing          `json:"standing"`
	Start     gitsafe.Hash      `json:"base"`
	Landed    history.Landing   `json:"landed,omitzero"`
	Proposals []history.Landing `json:"proposals,omitempty"`
}

// AllLandings lists the task's proposals and landings, newest first. Their branches may have lost them.
func (r Record) AllLandings() []history.Landing {
	var all []history.Landing
	for _, before := range r.Landings {
		all = append(all, before.Landed)
	}
	all = slices.Concat(all, []history.Landing{r.Landed}, r.Proposals)
	slices.Reverse(all)
	return all
}

// BranchesNamed lists the target, and the branches of the last landing and of the open proposals.
func (r Record) BranchesNamed() []string {
	refs := []string{r.Target, r.Landed.Ref}
	for _, proposal := range r.Proposals {
		refs = append(refs, proposal.Ref)
	}
	return slices.Compact(refs)
}

// FollowRenames gives those branches the names that they have now.
func (r *Record) FollowRenames(repo *gitsafe.Repo) (wasRenamed bool, err error) {
	renames := history.Renames{Repo: repo}
	for _, ref := range r.BranchesNamed() {
		now, err := renames.Follow(ref, r.Created)
		if err != nil {
			return false, err
		}
		if now != ref {
			r.renameBranch(ref, now)
			wasRenamed = true
		}
	}
	return wasRenamed, nil
}

func (r *Record) renameBranch(old, now string) {
	rename := func(ref *string) {
		if *ref == old {
			*ref = now
		}
	}
	renamed := func(proposals []history.Landing) []history.Landing {
		proposals = slices.Clone(proposals) // a clone of the record may share them
		for i := range proposals {
			rename(&proposals[i].Ref)
		}
		return proposals
	}
	if r.Reason == OnBranchReason(old) {
		r.Reason = OnBranchReason(now)
	}
	rename(&r.Target)
	rename(&r.Landed.Ref)
	r.Proposals = renamed(r.Proposals)
	for i := range r.Landings {
		before := &r.Landings[i]
		rename(&before.Landed.Ref)
		before.Proposals = renamed(before.Proposals)
	}
}

// BeginLanding says that a branch is about to move, so that a kill cannot hide that it did.
func (r *Record) BeginLanding(landing history.Landing) { r.Landing = landing }

// RecoverLanding says that the landing under way had moved its branch when it was cut short.
func (r *Record) RecoverLanding() {
	if r.Landing.IsProposal {
		r.Propose(r.Landing)
	} else {
		r.Land(r.Landing, nil)
	}
}

// Propose says that a commit of the task is on a branch for a pull request.
func (r *Record) Propose(landing history.Landing) {
	r.Landing = history.Landing{}
	if !slices.Contains(r.Proposals, landing) {
		r.Proposals = append(r.Proposals, landing)
	}
}

// OnBranchReason is that of a task whose work is on another branch than its target, such as that of a pull request.
func OnBranchReason(ref string) string { return "it is on the branch " + history.ShortName(ref) }

// Withdraw says that a proposal has been taken back. It does nothing for any other landing.
func (r *Record) Withdraw(landing history.Landing) {
	r.Proposals = slices.DeleteFunc(r.Proposals, landing.IsSameMove)
	if landing.IsProposal && r.State == Passed {
		r.Reason = ""
	}
}

// Land says that a commit of the task is on its target. The verdict is nil if no gate had to run.
func (r *Record) Land(landing history.Landing, verdict *gate.Verdict) {
	r.addLanding(landing, nil)
	if last := len(r.Landings) - 1; last >= 0 && verdict != nil && r.Landings[last].Standing.isOutdatedBy(*verdict) {
		r.Landings[last].Standing = Standing{State: Unchecked, Isolation: r.Isolation} // for an undo
	}
	outcome := Outcome{State: Merged}
	if r.Target != "" && landing.Ref != r.Target {
		outcome.Reason = OnBranchReason(landing.Ref)
	}
	r.EndMerge(landing.Head, outcome, verdict)
}

// isOutdatedBy reports whether the standing rests on failed gates, each of which has passed since.
func (s Standing) isOutdatedBy(pass gate.Verdict) bool {
	failures := gate.Verdict{Gates: s.Gates}.Failures()
	for _, failure := range failures {
		if !slices.ContainsFunc(pass.Gates, func(result gate.Result) bool { return result.Name == failure.Name }) {
			return false
		}
	}
	return s.State == Failed && len(failures) > 0
}

// LandElsewhere says that work has got onto the target without taskr. Open are the proposals that have more than that.
func (r *Record) LandElsewhere(landing history.Landing, open []history.Landing) {
	r.addLanding(landing, open)
	isToGoOn := r.State == Interrupted || r.Unsent != "" || len(r.Inbox) > 0
	if landing.Head == r.Head && !isToGoOn {
		r.State = Merged
		r.Reason = ""
	}
}

func (r *Record) addLanding(landing history.Landing, open []history.Landing) {
	if landing == r.Landed {
		return
	}
	r.Landings = append(r.Landings, BeforeLanding{Standing: r.standing(), Start: r.Start, Landed: r.Landed, Proposals: r.Proposals})
	r.Landed = landing
	r.Proposals = open
}

// Unland says that the last landing's branch has lost it. A Merged task is again as it was before.
func (r *Record) Unland(reason string) {
	// Earlier releases kept nothing.
	before := BeforeLanding{Standing: Standing{State: Unchecked, Isolation: r.Isolation}, Start: r.Start}
	if last := len(r.Landings) - 1; last >= 0 {
		before = r.Landings[last]
		r.Landings = r.Landings[:last]
	}
	if r.Landed.Head != r.Head { // the standing is that of other files
		before.Standing = Standing{State: Unchecked, Isolation: r.Isolation}
	}
	if r.Start == r.Landed.Head {
		r.Start = before.Start
	}
	r.Landed = before.Landed
	r.Proposals = slices.Concat(before.Proposals, r.Proposals)
	if r.State != Merged {
		return
	}
	r.Regain(before.Standing)
	if r.State == Conflicted { // that was with an earlier target
		r.State = Unchecked
	}
	if r.State == Passed || r.State == Unchecked {
		r.Reason = reason
	}
}

// Reject is [Record.Unland] for a landing that the user has reverted or changed. A Merged
// task is then Unchecked, so that it does not land again with all those that have passed.
func (r *Record) Reject(reason string) {
	wasMerged := r.State == Merged
	r.Unland(reason)
	if wasMerged && r.State == Passed {
		r.State = Unchecked
	}
}

// Reopen says that the last landing was undone by accident, and that head, on top of start, has all of the work anew.
func (r *Record) Reopen(start, head, tree gitsafe.Hash) {
	r.State = Unchecked
	r.MoveHead(head, tree, nil)
	r.Reason = "its merge was cut short, and a later commit undid part of it; merge it again"
	r.Start = start
	r.Origins = &history.Origins{Own: []gitsafe.Hash{head}}
	r.Landing = history.Landing{}
}
