package task

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/worktree"
)

// A handle is an open task. Three locks guard it:
//
//   - the run lock is held throughout a start, resume, sync, merge or removal;
//   - the users lock is shared by the confined runs in its worktree;
//   - the mutex is held while its record, branch and git directories change.
type handle struct {
	record
	*Project
	id, path string
	// origin is the checkout that it was started in, and linked its own worktree.
	origin, linked *gitsafe.Repo
	store          *gitsafe.Store
	work           *worktree.Dir // valid while the mutex is held
	releases       []func()
}

func (p *Project) taskDir(name string) string { return p.dir + "/tasks/" + idOf(name) }

func (p *Project) newHandle(r record) (*handle, error) {
	t := &handle{record: r, Project: p, id: idOf(r.Name), path: p.taskDir(r.Name), origin: p.repo}
	if r.GitDir != p.repo.GitDir && exists(r.GitDir+"/HEAD") && (r.Checkout == "" || exists(r.Checkout)) {
		t.origin = p.repo.At(gitsafe.Checkout{Root: r.Checkout, GitDir: r.GitDir})
	}
	t.linked = t.origin.Linked(t.id, t.path+"/work")
	var err error
	t.store, err = t.origin.OpenStore(t.path + "/objects")
	return t, err
}

func (p *Project) read(name string) (record, error) {
	r, err := readRecord(p.taskDir(name))
	if errors.Is(err, os.ErrNotExist) && exists(p.taskDir(name)+"/work") {
		return r, fmt.Errorf("the record of task %s %w: it is missing; `taskr rm` keeps the task's branch and files", name, errDamaged)
	}
	if errors.Is(err, os.ErrNotExist) && p.stray(name) {
		return r, usage("task "+name+" was "+startedElsewhere, "go back to that, or land its last snapshot with `taskr merge "+short(branchOf(name))+"`")
	}
	if errors.Is(err, os.ErrNotExist) || err == nil && r.Name != name {
		return r, usage(fmt.Sprintf("no task is named %q", name), "`taskr list` shows the tasks")
	}
	return r, err
}

const startedElsewhere = "started while the repository had another path, or with another TASKR_HOME"

// stray reports whether git still knows the worktree of a task that has no record here.
func (p *Project) stray(name string) bool { return exists(p.repo.Linked(idOf(name), "").GitDir) }

func (p *Project) open(name string) (*handle, error) {
	r, err := p.read(name)
	if err != nil {
		return nil, err
	}
	return p.newHandle(r)
}

// openToRun opens a task with the settings of the checkout that it came from.
func (p *Project) openToRun(name string) (*handle, *config, error) {
	t, err := p.open(name)
	if err != nil {
		return nil, nil, err
	}
	c, err := p.config(t.origin)
	if err != nil {
		t.close()
		return nil, nil, err
	}
	return t, c, nil
}

// claim takes a task's run lock.
func (p *Project) claim(name string) (release func(), err error) {
	release, err = p.locks.Try("run " + name)
	if errors.Is(err, lock.ErrHeld) {
		return nil, refusal("task "+name+" is in use by another taskr", "wait with `taskr wait "+name+"`, or end it with `taskr stop "+name+"`")
	}
	return release, err
}

// own opens a task with its run lock.
func (p *Project) own(name string) (*handle, error) {
	release, err := p.claim(name)
	if err != nil {
		return nil, err
	}
	t, err := p.open(name)
	if err != nil {
		release()
		return nil, err
	}
	if t.releases = append(t.releases, release); t.State == Running {
		err = t.update(func() error { t.State = Interrupted; return nil })
	}
	if err != nil {
		t.close()
	}
	return t, err
}

func (t *handle) close() {
	t.store.Close()
	for _, release := range t.releases {
		release()
	}
}

func (t *handle) busy() bool { return t.locks.Held("users " + t.Name) }

func (t *handle) idle() error {
	if t.busy() {
		return refusal("a command is still running in task "+t.Name, "end its `taskr exec` or `taskr shell` first")
	}
	return nil
}

// locked runs change under the mutex, on the record as it is now.
func (t *handle) locked(change func() error) error {
	release, err := t.locks.Wait(context.Background(), "mutex "+t.Name)
	if err != nil {
		return err
	}
	defer release()
	current, err := t.read(t.Name)
	if err != nil {
		return err
	}
	if t.record, t.work = current, nil; t.justLanded(t.repo, t.store) {
		t.State, t.Landed, t.Landing = Merged, t.Landing, landed{}
	}
	return change()
}

// update is locked, and then saves the record.
func (t *handle) update(change func() error) error {
	return t.locked(func() error { return errors.Join(change(), t.save()) })
}

func (t *handle) save() error { return t.write(t.path) }

func (t *handle) worktree() *worktree.Dir {
	if t.work == nil {
		t.work = t.openDir(t.linked, t.store, t.path+"/work", t.path+"/meta", t.Name, t.Copied)
	}
	return t.work
}

func (t *handle) branch() string { return branchOf(t.Name) }

func (t *handle) moveBranch(from, to gitsafe.Hash, reason string) error {
	return t.linked.UpdateRef(gitsafe.RefUpdate{
		Name: t.branch(), From: from, To: to, Reason: "taskr: " + reason, Store: t.store, Known: []gitsafe.Hash{t.Base},
	})
}

func (t *handle) say(text string) { t.notice(t.Name)(text) }

func (t *handle) phase(name string) {
	t.emit(Event{Task: t.Name, Phase: name, Attempt: t.Attempts + 1})
}

// in reports whether tree has a path.
func in(store *gitsafe.Store, tree gitsafe.Hash) func(string) bool {
	return func(path string) bool { e, _ := store.Lookup(tree, path); return e.Mode != 0 }
}

// treeOf returns a commit's tree. No commit has the empty one.
func treeOf(store *gitsafe.Store, commit gitsafe.Hash) (gitsafe.Hash, error) {
	if commit.IsZero() {
		return commit, nil
	}
	c, err := store.Commit(commit)
	return c.Tree, err
}
