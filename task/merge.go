package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/protect"
	"github.com/taskr-dev/taskr/worktree"
)

// MergeOptions say where and how tasks land.
type MergeOptions struct {
	// Into is the target, instead of each task's own.
	Into string
	// NewBranch is created with the result, and the target stays where it is.
	NewBranch string
	Squash    bool
	Message   string
	// Approve allows changes to protected paths.
	Approve bool
}

// Landing is what became of one task or branch.
type Landing struct {
	Name   string `json:"name"`
	Landed bool   `json:"landed"`
	// Into is the branch that has it, at Commit. From is where the target was.
	Into    string        `json:"into"`
	From    gitsafe.Hash  `json:"from"`
	Commit  gitsafe.Hash  `json:"commit"`
	Verdict *gate.Verdict `json:"verdict,omitempty"`
	// Reason and Err say why it was set aside.
	Reason string `json:"reason,omitempty"`
	Err    error  `json:"-"`
}

// Merge lands tasks, or other local branches, in order. Each is merged with what
// is before it, and that very tree must have a clean pass. One that cannot land
// is set aside and the rest go on. The error is for what stops them all.
func (p *Project) Merge(ctx context.Context, names []string, o MergeOptions) ([]Landing, error) {
	names = slices.Clone(names)
	for i, name := range names {
		if task, ok := strings.CutPrefix(name, short(branchOf(""))); ok && !exists(p.taskDir(name)) && exists(p.taskDir(task)) {
			names[i] = task
		}
	}
	if err := p.checkQueue(names, o); err != nil {
		return nil, err
	}
	release, err := p.locks.Wait(ctx, "merge")
	if err != nil {
		return nil, err
	}
	defer release()
	landings, created := []Landing{}, false
	for _, name := range names {
		m := &merge{Project: p, MergeOptions: o, Landing: Landing{Name: name}, created: created}
		if m.Err = m.run(ctx); m.Err != nil {
			m.Reason = m.Err.Error()
		}
		if landings, created = append(landings, m.Landing), created || m.Landed; ctx.Err() != nil || Classify(m.Err) == Unconfinable {
			return landings, m.Err
		}
	}
	return landings, nil
}

// checkQueue also reads the settings, so that no landing changes the gates of the next.
func (p *Project) checkQueue(names []string, o MergeOptions) error {
	for _, name := range names {
		repo := p.repo
		t, err := p.open(name)
		if tip, _ := p.repo.Ref("refs/heads/" + name); err == nil {
			repo = t.origin
			t.close()
		} else if tip.IsZero() {
			if errors.Is(err, errDamaged) {
				continue
			}
			return err
		}
		c, err := p.config(repo)
		if err == nil {
			_, err = p.selectGates(c, "", nil, gate.OnMerge)
		}
		if err != nil {
			return err
		}
	}
	if o.NewBranch == "" {
		return nil
	}
	if err := gitsafe.CheckBranchName(o.NewBranch); err != nil {
		return err
	}
	return p.repo.CheckFree("refs/heads/" + o.NewBranch)
}

type merge struct {
	*Project
	MergeOptions
	Landing
	created bool    // the new branch exists by now
	t       *handle // nil for a plain branch
	site    *site
	source  side
}

func (m *merge) run(ctx context.Context) error {
	if err := m.openSource(); err != nil {
		return err
	}
	if m.t != nil {
		defer m.t.close()
	} else {
		defer m.site.close()
	}
	target := m.site.target
	if into := m.MergeOptions.Into; m.created && m.NewBranch != "" {
		target = "refs/heads/" + m.NewBranch
	} else if into != "" {
		target = "refs/heads/" + short(into)
	}
	if target == "" {
		return usage(m.Name+" has no target branch, since HEAD was detached", "name one with --into BRANCH")
	}
	if m.t == nil && short(target) == m.Name {
		return usage(m.Name+" is the target itself", "name another with --into BRANCH")
	}
	m.Landing.Into = cmp.Or(m.NewBranch, short(target))
	m.emit(Event{Task: m.Name, Phase: "merge"})
	for range 20 {
		err := m.try(ctx, target)
		if conflict, ok := errors.AsType[*gitsafe.ConflictError](err); !ok || !conflict.Moved {
			return err
		}
		m.notice(m.Name)(short(target) + " has moved; merging again")
	}
	return refusal(short(target)+" keeps moving", "merge again when it is quieter")
}

func (m *merge) openSource() error {
	if !exists(m.taskDir(m.Name)) {
		tip, err := m.repo.Ref("refs/heads/" + m.Name)
		c, configErr := m.config(m.repo)
		if err := cmp.Or(err, configErr); err != nil {
			return err
		}
		m.source = side{m.Name, tip}
		if m.site, err = m.newSite(c, m.revisionSite(tip), m.revisionSite(tip)+"/objects"); err == nil {
			m.site.task = m.Name
		}
		return err
	}
	t, err := m.own(m.Name)
	if err != nil {
		return err
	}
	c, err := m.config(t.origin)
	if err = cmp.Or(err, t.idle()); err == nil {
		err = t.refresh()
	}
	if err == nil && len(t.Conflicts) > 0 {
		err = t.unresolvedError()
	}
	if err = cmp.Or(err, t.finished()); err != nil {
		t.close()
		return err
	}
	m.t, m.site, m.source = t, t.site(c), side{short(t.branch()), t.Head}
	return nil
}

func (m *merge) try(ctx context.Context, target string) (err error) {
	s := m.site
	if m.From, err = m.repo.Ref(target); err != nil || m.From.IsZero() {
		return cmp.Or(err, usage("there is no branch "+short(target), "name the target with --into BRANCH"))
	}
	before, err := treeOf(s.store, m.From)
	if err != nil {
		return err
	}
	if err := m.compute(ctx, side{short(target), m.From}); err != nil {
		return err
	}
	if contained, _ := s.store.IsAncestor(m.source.commit, m.From); contained || m.Squash && s.tree == before {
		if m.t != nil && m.t.Head == m.t.Base || m.NewBranch != "" {
			return failure(m.Name+" has nothing that "+short(target)+" lacks", "there is nothing to merge")
		}
		m.notice(m.Name)("already in " + short(target))
		m.Landed, m.Commit = true, m.From
		return m.mark(Merged, "")
	}
	changes, err := s.store.Diff(before, s.tree)
	if err != nil {
		return err
	}
	if paths := protect.Paths(s.store, s.tree, changes, protectPatterns(s.config.repo, s.config)); len(paths) > 0 && !m.Approve {
		return refusal(m.Name+" changes protected paths, which can later run outside the sandbox: "+strings.Join(paths, ", "),
			"read the changes (`taskr diff "+m.Name+"`), then merge with --approve")
	}
	update := gitsafe.RefUpdate{
		Name: target, From: m.From, To: s.commit, Reason: "taskr: merge " + m.Name, Store: s.store, Known: []gitsafe.Hash{m.source.commit, m.From},
	}
	if m.NewBranch != "" && !m.created {
		update.Name, update.From = "refs/heads/"+m.NewBranch, gitsafe.Hash{}
	}
	if checkout, err := m.holder(update.Name); err != nil {
		return err
	} else if checkout != nil {
		if err := worktree.CheckLanding(*checkout, m.From, s.commit); err != nil {
			return err
		}
	}
	if err := m.gate(ctx); err != nil {
		return err
	}
	return m.land(ctx, update)
}

// compute sets the site's tree and commit to the result.
func (m *merge) compute(ctx context.Context, target side) (err error) {
	s := m.site
	s.base, s.commit = target.commit, m.source.commit
	forward, err := s.store.IsAncestor(target.commit, m.source.commit)
	if contained, _ := s.store.IsAncestor(m.source.commit, target.commit); err != nil || contained {
		return err
	}
	var conflicts []string
	switch {
	case forward:
		s.tree, err = treeOf(s.store, m.source.commit)
	case m.t != nil:
		s.tree, conflicts, err = m.t.mergeSinceLanding(ctx, target, target, m.source)
	default:
		s.tree, conflicts, err = m.mergeTrees(ctx, s.store, target, m.source)
	}
	if err != nil || forward && !m.Squash {
		return err
	}
	if len(conflicts) > 0 {
		problem, hint := "it conflicts with "+target.label+" in "+strings.Join(conflicts, ", "), "merge "+target.label+" into it with git"
		if m.t != nil {
			hint = "run `taskr sync " + m.Name + "`, then `taskr resume " + m.Name + "`"
		}
		return errors.Join(refusal(m.Name+" cannot land: "+problem, hint), m.mark(Conflicted, problem))
	}
	c := gitsafe.Commit{Tree: s.tree, Parents: []gitsafe.Hash{target.commit, m.source.commit}, Message: "Merge " + m.source.label}
	if m.Squash {
		if c.Parents, c.Message = c.Parents[:1], m.Name; m.t != nil {
			c.Message = m.t.message()
		}
	}
	c.Message = cmp.Or(m.Message, c.Message)
	s.commit, err = s.store.WriteCommit(c)
	return err
}

// holder returns the checkout that has a branch, if any.
func (m *merge) holder(branch string) (*worktree.Config, error) {
	if name, ok := strings.CutPrefix(branch, branchOf("")); ok && exists(m.taskDir(name)) {
		return nil, refusal(short(branch)+" is a task's branch", "merge into another, then `taskr sync "+name+"`")
	}
	for _, c := range m.repo.Checkouts() {
		if c.Rebasing() == branch {
			return nil, refusal(short(branch)+" is being rebased in "+c.Root, "finish or abort that first")
		}
		if c.Branch == branch && exists(c.Root) {
			return &worktree.Config{Repo: m.repo.At(c), Store: m.site.store, Path: c.Root, Notice: m.notice(m.Name)}, nil
		}
	}
	return nil, nil
}

func (m *merge) gate(ctx context.Context) error {
	s := m.site
	plan, err := s.config.Plan.Select(nil, gate.OnMerge)
	if err != nil || len(plan.Names()) == 0 {
		return cmp.Or(err, usage("no gate is on for merges, so nothing was checked", `add "merge" to the on of at least one`))
	}
	request := s.request(plan)
	request.Clean = true
	v, err := s.check(ctx, request)
	if err != nil {
		return err
	}
	s.compareWithBase(ctx, &v)
	if m.Verdict = &v; v.Passed {
		return nil
	}
	var names []string
	for _, r := range v.Failures() {
		names = append(names, r.Name)
	}
	problem, hint := strings.Join(names, ", ")+" did not pass on the merged tree", "mend the branch, and merge again"
	if m.t != nil {
		if hint = "run `taskr resume " + m.Name + "`"; s.tree != m.t.Tree {
			hint = "run `taskr sync " + m.Name + "`, then `taskr resume " + m.Name + "`"
		}
	}
	return errors.Join(failure(m.Name+" cannot land: "+problem, hint), m.mark(Failed, problem))
}

func (m *merge) land(ctx context.Context, update gitsafe.RefUpdate) error {
	release, err := m.locks.Wait(ctx, "landing")
	if err != nil {
		return err
	}
	defer release()
	if err := worktree.Recover(m.repo, m.site.store, m.journal()); err != nil {
		return err
	}
	if t := m.t; t != nil && m.NewBranch == "" {
		if err := t.update(func() error { t.Landing = landed{m.source.commit, update.To, update.Name}; return nil }); err != nil {
			return err
		}
	}
	checkout, err := m.holder(update.Name)
	switch {
	case err != nil:
	case checkout == nil:
		err = m.repo.UpdateRef(update)
	default:
		err = worktree.Land(*checkout, update, m.journal())
	}
	if err != nil {
		return err
	}
	if m.Landed, m.Commit = true, update.To; m.NewBranch != "" {
		return m.mark(Passed, "it is on the branch "+m.NewBranch)
	}
	return m.mark(Merged, "")
}

func (m *merge) mark(state State, reason string) error {
	t := m.t
	if t == nil {
		return nil
	}
	return t.update(func() error {
		if state == Merged {
			t.Landed = landed{m.source.commit, m.Commit, "refs/heads/" + m.Landing.Into}
		}
		// An exec may have changed the files since they were taken.
		if t.Landing = (landed{}); t.Head != m.source.commit {
			return nil
		}
		if t.State, t.Reason = state, reason; m.Verdict != nil {
			t.Gates, t.Setup, t.Isolation = slices.Clone(m.Verdict.Gates), m.Verdict.Setup, m.Verdict.Isolation
		}
		return nil
	})
}

func (t *handle) unresolvedError() error {
	return refusal(fmt.Sprintf("%s has unresolved conflicts in %s", t.Name, strings.Join(t.status().Conflicts, ", ")),
		"hand them to the agent with `taskr resume "+t.Name+"`, or edit the files; to keep one without markers as it is, `taskr sync --resolved "+t.Name+"`")
}
