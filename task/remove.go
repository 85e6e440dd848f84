package task

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/worktree"
)

// A removal begins when the task's directory moves to removing/, with its work
// already under a ref. It ends when that is deleted or moves on to removed/.
const (
	removedRefs = "refs/taskr/removed/"
	// keepFiles marks a task whose worktree holds more than its last snapshot.
	keepFiles = "/keep-files"
)

// Remove deletes a task's worktree and branch. Unless a branch has all of its
// work, that stays restorable, apart from ignored files.
func (p *Project) Remove(name string) (restorable bool, err error) {
	t, err := p.own(name)
	if errors.Is(err, errDamaged) {
		t, err = p.ownDamaged(name)
	}
	if err != nil {
		return false, err
	}
	defer t.close()
	entry := fmt.Sprint(time.Now().UnixMilli(), "-", t.id)
	err = t.locked(func() error {
		if err := t.idle(); err != nil {
			return err
		}
		if restorable, err = t.keep(entry); err != nil {
			return err
		}
		return errors.Join(os.MkdirAll(p.dir+"/removing", 0o700), os.Rename(t.path, p.dir+"/removing/"+entry))
	})
	if err != nil {
		return false, err
	}
	return restorable, p.finishRemoval(entry)
}

// ownDamaged gives a task a new record, from its branch.
func (p *Project) ownDamaged(name string) (*handle, error) {
	head, err := p.repo.Ref("HEAD")
	tip, _ := p.repo.Ref(branchOf(name))
	store, storeErr := p.repo.OpenStore("")
	if err := cmp.Or(err, storeErr); err != nil {
		return nil, err
	}
	defer store.Close()
	r := record{
		Version: formatVersion, Name: name, State: Unchecked, Created: time.Now().UTC(), Checkout: p.repo.Root, GitDir: p.repo.GitDir,
		Target: p.repo.Branch(), Head: cmp.Or(tip, head), Isolation: p.Isolation(),
	}
	if r.Base, err = forkPoint(store, r.Head, head); err != nil {
		return nil, err
	}
	r.Tree, _ = treeOf(store, r.Head)
	r.StartTree, _ = treeOf(store, r.Base)
	if err := r.write(p.taskDir(name)); err != nil {
		return nil, err
	}
	return p.own(name)
}

// keep puts the task's work under a ref, unless all of it has landed.
func (t *handle) keep(entry string) (bool, error) {
	err := t.settle()
	if is[*aside](err) {
		return false, err
	}
	incomplete := err != nil || len(t.worktree().ChangedSubmodules()) > 0
	if err != nil {
		t.say("its files are kept as they are, since they could not be committed: " + err.Error())
	}
	if incomplete {
		if err := os.WriteFile(t.path+keepFiles, nil, 0o600); err != nil {
			return false, err
		}
	}
	tip, err := t.repo.Ref(t.branch())
	if err != nil {
		return false, err
	}
	t.Head = cmp.Or(tip, t.Head)
	if !incomplete && t.safe() && !t.hasSideWork() {
		return false, t.save()
	}
	return true, errors.Join(t.save(), t.repo.UpdateRef(gitsafe.RefUpdate{Name: removedRefs + entry, To: t.Head, Reason: "taskr: rm " + t.Name}))
}

func (p *Project) finishRemovals() error {
	entries, _ := os.ReadDir(p.dir + "/removing")
	for _, entry := range entries {
		r, _ := readRecord(p.dir + "/removing/" + entry.Name())
		release, err := p.locks.Try("run " + r.Name)
		if errors.Is(err, lock.ErrHeld) {
			continue
		} else if err != nil {
			return err
		}
		if err := p.finishRemoval(entry.Name()); err != nil {
			p.notice(r.Name)("cannot complete its removal: " + err.Error())
		}
		release()
	}
	return nil
}

func (p *Project) finishRemoval(entry string) error {
	dir := p.dir + "/removing/" + entry
	r, err := readRecord(dir)
	if errors.Is(err, os.ErrNotExist) {
		return worktree.RemoveAll(dir)
	} else if err != nil {
		return err
	}
	if err := p.repo.Linked(idOf(r.Name), "").Unlink(); err != nil {
		return err
	}
	if tip, _ := p.repo.Ref(branchOf(r.Name)); tip == r.Head {
		if err := p.repo.UpdateRef(gitsafe.RefUpdate{Name: branchOf(r.Name), From: tip}); err != nil {
			return err
		}
	}
	kept, err := p.repo.Ref(removedRefs + entry)
	if err != nil {
		return err
	}
	if kept.IsZero() {
		return errors.Join(os.Remove(dir+"/record.json"), worktree.RemoveAll(dir))
	}
	// The private git directory stays, for the agent's stash and other branches.
	names := []string{"gate", "layers", "home", "meta/stat", "work", "objects"}
	if exists(dir + keepFiles) {
		names = names[:2]
	}
	for _, name := range names {
		if err := worktree.RemoveAll(dir + "/" + name); err != nil {
			return err
		}
	}
	return errors.Join(os.MkdirAll(p.dir+"/removed", 0o700), os.Rename(dir, p.dir+"/removed/"+entry))
}

// Restore brings back the last removed task of that name.
func (p *Project) Restore(name string) (Status, error) {
	entries, _ := os.ReadDir(p.dir + "/removed")
	slices.Reverse(entries)
	i := slices.IndexFunc(entries, func(entry os.DirEntry) bool {
		_, id, _ := strings.Cut(entry.Name(), "-")
		return id == idOf(name)
	})
	if i < 0 {
		return Status{}, usage(fmt.Sprintf("no removed task is named %q", name), "`git for-each-ref "+removedRefs+"` lists those that are kept")
	}
	if err := p.moveBack(name, entries[i].Name()); err != nil {
		return Status{}, err
	}
	t, err := p.own(name)
	if err != nil {
		return Status{}, err
	}
	defer t.close()
	kept, ref := t.Head, removedRefs+entries[i].Name()
	if err := t.refresh(); err != nil {
		return t.status(), err
	}
	if tip, _ := p.repo.Ref(ref); tip == kept {
		err = p.repo.UpdateRef(gitsafe.RefUpdate{Name: ref, From: tip})
	}
	return t.status(), err
}

func (p *Project) moveBack(name, entry string) error {
	release, err := p.claim(name)
	if err != nil {
		return err
	}
	defer release()
	if exists(p.taskDir(name) + "/record.json") {
		return refusal("task "+name+" exists", "merge and remove it first")
	}
	dir := p.dir + "/removed/" + entry
	r, err := readRecord(dir)
	if err = cmp.Or(err, p.repo.CheckFree(branchOf(name))); err != nil {
		return err
	}
	if r.SetupKey = ""; !exists(dir + "/work") {
		r.Pending, r.Copied = r.Head, nil
	}
	if err := errors.Join(r.write(dir), os.RemoveAll(dir+keepFiles), os.MkdirAll(p.dir+"/tasks", 0o700)); err != nil {
		return err
	}
	return os.Rename(dir, p.taskDir(name))
}
