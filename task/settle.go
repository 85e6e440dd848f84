package task

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/protect"
)

// The file armed exists from before a confined run until the worktree is safe
// for the user's git again. It holds the isolation.
func (t *handle) armed() string { return t.path + "/armed" }

// refresh settles the task.
func (t *handle) refresh() error { return t.locked(t.settle) }

// settle commits the worktree's files to the branch, together with the commits
// that the agent and the user have made. It also repairs what a kill left.
// The caller holds the mutex.
func (t *handle) settle() error {
	busy, armed := t.busy(), exists(t.armed())
	if !busy {
		if err := t.repair(armed); err != nil {
			return err
		}
	}
	before := t.record
	head, err := t.snapshot(busy, armed)
	if err != nil {
		t.record = before
		return err
	}
	if head != before.Head || t.Private != before.Private || t.Draft != before.Draft {
		if err := errors.Join(t.adopt(head), t.save()); err != nil {
			return err
		}
	}
	if armed && !busy {
		return os.Remove(t.armed())
	}
	return nil
}

func (t *handle) repair(armed bool) error {
	if !exists(t.path+"/work") && t.Pending.IsZero() {
		t.say("the worktree was missing; it is written again from the branch")
		tip, err := t.repo.Ref(t.branch())
		if err != nil {
			return err
		}
		t.Pending, t.Copied, t.SetupKey = cmp.Or(tip, t.Head), nil, ""
		if err := t.save(); err != nil {
			return err
		}
	}
	if !t.Pending.IsZero() {
		return t.resumeCheckout()
	}
	if !armed && exists(t.linked.GitDir) && exists(t.path+"/work/.git") {
		return nil
	}
	trusted, err := treeOf(t.store, t.Base)
	if err != nil {
		return err
	}
	return errors.Join(t.worktree().Disarm(trusted), t.worktree().Link(t.branch()))
}

// resumeCheckout completes a checkout that was cut short. Whatever the files
// were meanwhile goes to a ref first, unless the user was never given them.
func (t *handle) resumeCheckout() error {
	tip, err := t.repo.Ref(t.branch())
	switch {
	case err != nil:
		return err
	case tip.IsZero():
		err = t.moveBranch(tip, t.Pending, "create")
	case tip != t.Pending:
		t.Pending = gitsafe.Hash{}
		return t.save()
	case exists(t.path + "/work/.git"):
		err = t.keepFiles()
	}
	if err != nil {
		return err
	}
	return t.checkOut()
}

func (t *handle) keepFiles() error {
	tree, err := t.worktree().Snapshot(t.Tree)
	if wanted, _ := treeOf(t.store, t.Pending); err != nil || tree == t.Tree || tree == wanted {
		return err
	}
	commit, err := t.store.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{t.Head}, Message: "Files of " + t.Name + " after an interrupted sync"})
	if err != nil {
		return err
	}
	ref := fmt.Sprint("refs/taskr/kept/", time.Now().UnixMilli(), "-", t.id)
	t.say("completing an interrupted sync; the files as they were are in " + ref)
	return t.repo.UpdateRef(gitsafe.RefUpdate{Name: ref, To: commit, Reason: "taskr: keep", Store: t.store, Known: []gitsafe.Hash{t.Head}})
}

// checkOut writes the pending commit, which the branch already has.
func (t *handle) checkOut() error {
	tree, err := treeOf(t.store, t.Pending)
	for _, step := range []func() error{
		func() error { return t.worktree().Sync(tree) },
		func() error { return t.worktree().Link(t.branch()) },
		func() error { return t.worktree().WriteIndex() },
		func() error { return t.adopt(t.Pending) },
	} {
		if err == nil {
			err = step()
		}
	}
	if err != nil {
		return err
	}
	t.Pending = gitsafe.Hash{}
	return t.save()
}

// snapshot returns the branch's new tip.
func (t *handle) snapshot(busy, armed bool) (gitsafe.Hash, error) {
	onBranch, err := t.repo.Ref(t.branch())
	if err != nil {
		return onBranch, err
	}
	tip := cmp.Or(onBranch, t.Head) // a branch that was deleted comes back
	last, err := t.store.Commit(tip)
	if err != nil {
		return tip, err
	}
	next := gitsafe.Commit{Tree: last.Tree, Parents: []gitsafe.Hash{tip}, Message: t.message()}
	if tip == t.Draft {
		next = last
		next.Parents = slices.Clone(last.Parents)
	}
	var private gitsafe.Hash
	if armed && !busy { // or a draft would keep a file that was staged for a moment
		private, _ = treeOf(t.store, t.Private)
	}
	if armed && !t.Private.IsZero() && !gitsafe.PrivateAt(t.worktree().GitDir(), t.branch(), t.Private) {
		if err := t.followAgent(&next, tip, busy); err != nil {
			return tip, err
		}
	}
	elsewhere := t.linked.Branch() != t.branch()
	if t.linked.Branch() == "" { // the user has detached HEAD there
		head, _ := t.linked.Ref("HEAD")
		t.addParent(&next, head)
	}
	if next.Tree, err = t.worktree().SnapshotFaces(next.Tree, last.Tree, private); err != nil {
		return tip, err
	}
	if err := t.checkAside(next.Tree, tip, last.Tree); err != nil {
		return tip, err
	}
	for _, path := range t.worktree().ChangedSubmodules() {
		t.say("the changes inside the submodule " + path + " stay in the worktree; they are neither gated nor merged")
	}
	head, err := t.commit(next, tip, last)
	if err != nil {
		return tip, err
	}
	// While a run goes on, or markers remain, this is no state worth keeping in the history.
	if t.Draft = (gitsafe.Hash{}); !slices.Contains(next.Parents, head) && (busy || len(t.unresolved(next.Tree)) > 0 || t.unfinished() != "") {
		t.Draft = head
	}
	if head == onBranch {
		return head, nil
	}
	if err := t.moveBranch(onBranch, head, "snapshot"); err != nil || elsewhere {
		return head, err
	}
	return head, t.worktree().WriteIndex()
}

// commit stores next, unless it adds nothing to its parent or repeats the tip.
func (t *handle) commit(next gitsafe.Commit, tip gitsafe.Hash, last gitsafe.Commit) (gitsafe.Hash, error) {
	if tree, err := treeOf(t.store, next.Parents[0]); err != nil || len(next.Parents) == 1 && tree == next.Tree {
		return next.Parents[0], err
	}
	if next.Tree == last.Tree && slices.Equal(next.Parents, last.Parents) {
		return tip, nil
	}
	return t.store.WriteCommit(next)
}

func (t *handle) message() string {
	subject, _, _ := strings.Cut(strings.TrimSpace(t.Prompt), "\n")
	if runes := []rune(strings.TrimSpace(subject)); len(runes) > 72 {
		subject = string(runes[:71]) + "…"
	}
	return cmp.Or(strings.TrimSpace(subject), t.Name) + "\n\nTaskr-Task: " + t.Name
}

func (t *handle) addParent(c *gitsafe.Commit, parent gitsafe.Hash) {
	if missing, _ := t.store.Between(parent, c.Parents...); len(missing) > 0 {
		c.Parents = append(c.Parents, parent)
	}
}

// adopt brings the record in line with a new tip. A verdict on other files no longer counts.
func (t *handle) adopt(head gitsafe.Hash) error {
	tree, err := treeOf(t.store, head)
	if err != nil {
		return err
	}
	if tree != t.Tree && t.State == Merged {
		t.Base, t.StartTree = t.Head, t.Tree
	}
	changed := tree != t.Tree
	t.Head, t.Tree, t.Conflicts = head, tree, t.unresolved(tree)
	if changed {
		t.Gates, t.Setup = nil, nil
		if t.State != Running && t.State != Interrupted {
			t.State, t.Reason = Unchecked, ""
		}
	}
	if len(t.Conflicts) > 0 && t.State == Unchecked {
		t.State = Conflicted
	}
	base, err := treeOf(t.store, t.Base)
	if err != nil || base == tree {
		t.Files, t.Protected = 0, nil
		return err
	}
	changes, err := t.store.Diff(base, tree)
	// Settings that cannot be read stop a merge, but need not stop a snapshot.
	c, _ := t.readSettings(t.origin, false)
	t.Files, t.Protected = len(changes), protect.Paths(t.store, tree, changes, protectPatterns(t.origin, c))
	return err
}

func protectPatterns(repo *gitsafe.Repo, c *config) []string {
	var patterns []string
	if c != nil && c.Project != nil {
		patterns = slices.Clone(c.Protect)
	}
	hooks, _ := repo.HooksDir()
	if inside, ok := strings.CutPrefix(hooks, repo.Root+"/"); ok && repo.Root != "" {
		patterns = append(patterns, inside)
	}
	return append(patterns, protect.Targets(repo.Root, hooks)...)
}

// unresolved returns the conflicts that still have their markers or, having none, are untouched.
func (t *handle) unresolved(tree gitsafe.Hash) []conflict {
	return slices.DeleteFunc(slices.Clone(t.Conflicts), func(c conflict) bool {
		e, _ := t.store.Lookup(tree, c.Path)
		return e.Hash != c.Blob && (!c.Markers || !hasMarkers(t.store, e))
	})
}

func hasMarkers(store *gitsafe.Store, e gitsafe.Entry) bool {
	if !e.Mode.IsFile() {
		return false
	}
	data, _ := store.Blob(e.Hash)
	data = append([]byte("\n"), data...)
	return bytes.Contains(data, []byte("\n<<<<<<< ")) || bytes.Contains(data, []byte("\n>>>>>>> "))
}
