package task

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
)

// Status describes a task as of its last snapshot.
type Status struct {
	Name      string            `json:"name"`
	State     State             `json:"state"`
	Branch    string            `json:"branch"`
	Worktree  string            `json:"worktree"`
	Base      gitsafe.Hash      `json:"base"`
	Head      gitsafe.Hash      `json:"head"`
	Tree      gitsafe.Hash      `json:"tree"`
	Attempts  int               `json:"attempts"`
	Isolation confine.Isolation `json:"isolation"`
	Gates     []gate.Result     `json:"gates"`
	Denials   []confine.Denial  `json:"denials"`
	Protected []string          `json:"protected"`

	// Reason explains the state, where the gates do not.
	Reason    string       `json:"reason,omitempty"`
	Setup     *gate.Result `json:"setup,omitempty"`
	Conflicts []string     `json:"conflicts,omitempty"`
	Target    string       `json:"target"`
	// Behind counts the commits that the target has gained since the base.
	Behind  int       `json:"behind"`
	Files   int       `json:"files_changed"`
	Created time.Time `json:"created"`
	// Log is the path of the agent's output.
	Log string `json:"log"`
	// Problem says what is wrong with the task's record or directory.
	Problem string `json:"problem,omitempty"`
}

func (t *handle) status() Status { return t.describe(t.record) }

func (p *Project) describe(r record) Status {
	dir := p.taskDir(r.Name)
	s := Status{
		Name: r.Name, State: r.State, Branch: short(branchOf(r.Name)), Worktree: dir + "/work", Base: r.Base, Head: r.Head, Tree: r.Tree,
		Attempts: r.Attempts, Isolation: r.Isolation, Gates: append([]gate.Result{}, r.Gates...), Denials: r.denials(),
		Protected: append([]string{}, r.Protected...), Reason: r.Reason, Setup: r.Setup, Target: short(r.Target),
		Files: r.Files, Created: r.Created, Log: dir + "/logs/agent.log",
	}
	for _, c := range r.Conflicts {
		s.Conflicts = append(s.Conflicts, c.Path)
	}
	if r.Pending.IsZero() && !exists(s.Worktree) {
		s.Problem = "its worktree is missing; the next command on it writes that again from its branch"
	}
	return s
}

// A survey describes tasks from outside.
type survey struct {
	*Project
	store  *gitsafe.Store
	tips   map[string]gitsafe.Hash
	behind map[[2]gitsafe.Hash]int
}

func (p *Project) newSurvey() (*survey, error) {
	store, err := p.repo.OpenStore("")
	return &survey{p, store, map[string]gitsafe.Hash{}, map[[2]gitsafe.Hash]int{}}, err
}

func (s *survey) look(r record) Status {
	if (r.State == Running || !r.Pending.IsZero()) && !s.locks.Held("run "+r.Name) {
		// It may have ended between the reading and the look at the lock.
		if again, err := s.read(r.Name); err == nil {
			r = again
		}
		if r.State == Running || !r.Pending.IsZero() {
			r.State = Interrupted
		}
	}
	if r.justLanded(s.repo, s.store) {
		r.State = Merged
	}
	tip, known := s.tips[r.Target]
	if !known {
		tip, _ = s.repo.Ref(r.Target)
		s.tips[r.Target] = tip
	}
	span := [2]gitsafe.Hash{tip, r.Base}
	if _, known := s.behind[span]; !known {
		commits, _ := s.store.Between(tip, r.Base)
		s.behind[span] = len(commits)
	}
	status := s.describe(r)
	status.Behind = s.behind[span]
	return status
}

// Show describes a task. If its run was killed, it first makes the worktree safe for the user's git.
func (p *Project) Show(name string) (Status, error) {
	t, err := p.open(name)
	if err != nil {
		return Status{}, err
	}
	defer t.close()
	if t.abandoned() {
		if err := t.refresh(); err != nil {
			t.say(err.Error())
		}
	}
	s, err := p.newSurvey()
	if err != nil {
		return Status{}, err
	}
	defer s.store.Close()
	return s.look(t.record), nil
}

func (t *handle) abandoned() bool {
	return (exists(t.armed()) || !t.Pending.IsZero()) && !t.busy() && !t.locks.Held("run "+t.Name)
}

// List describes every task, oldest first. One whose record is damaged has only a name and a problem.
func (p *Project) List() ([]Status, error) {
	entries, err := os.ReadDir(p.dir + "/tasks")
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	s, err := p.newSurvey()
	if err != nil {
		return nil, err
	}
	defer s.store.Close()
	if len(entries) == 0 {
		p.mentionStrays()
	}
	all := []Status{}
	for _, entry := range entries {
		dir := p.dir + "/tasks/" + entry.Name()
		r, err := readRecord(dir)
		switch {
		case err == nil && exists(dir+"/armed"):
			if status, err := p.Show(r.Name); err == nil {
				all = append(all, status)
			}
		case err == nil:
			all = append(all, s.look(r))
		case !errors.Is(err, os.ErrNotExist) || exists(dir+"/work"):
			status := p.describe(record{Name: p.nameOf(entry.Name()), State: Interrupted})
			status.Problem = err.Error()
			all = append(all, status)
		}
	}
	slices.SortStableFunc(all, func(a, b Status) int { return a.Created.Compare(b.Created) })
	return all, nil
}

func (p *Project) mentionStrays() {
	refs, _ := p.repo.Refs(branchOf(""))
	for ref := range refs {
		if p.stray(ref[len(branchOf("")):]) {
			p.notice("")("there are tasks that were " + startedElsewhere + "; `git worktree list` shows them")
			return
		}
	}
}

// nameOf finds a task's name without its record.
func (p *Project) nameOf(id string) string {
	refs, _ := p.repo.Refs(branchOf(""))
	name := ""
	for ref := range refs {
		if idOf(ref[len(branchOf("")):]) == id {
			name = ref[len(branchOf("")):]
		}
	}
	return cmp.Or(name, id)
}

// Wait returns once no taskr is running the task.
func (p *Project) Wait(ctx context.Context, name string) (Status, error) {
	for p.locks.Held("run " + name) {
		if err := pause(ctx, 50*time.Millisecond); err != nil {
			return Status{}, err
		}
	}
	return p.Show(name)
}
