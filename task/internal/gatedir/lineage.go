package gatedir

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/treefiles"
)

// This file keeps a task's code from shaping a pass for a tree without that
// code. Such code could reach it through a stored pass, or through what a run
// leaves in a gate checkout: ignored files, the home and the caches.

// placeFor returns the gate checkout in which a subject is checked, and whether it has only the user's own code.
func (d *Dir) placeFor(subject Subject, occasion gate.Occasion) (path statedir.GateDir, isOwn bool, err error) {
	if !d.isUsers {
		if !d.revision.IsZero() && subject.Commit != d.revision {
			// A trial merge of that commit, with a target that may have tasks' work.
			return d.pool.Dir.GuestGates(d.path, d.revision), false, nil
		}
		return d.path, false, nil
	}
	guest, err := d.incomingCommit(occasion)
	if err == nil && guest.IsZero() {
		guest, err = d.checkedOutCommit()
	}
	if err != nil {
		return "", false, fmt.Errorf("look for a task's commits in your checkout: %w", err)
	}
	if !guest.IsZero() {
		return d.pool.Dir.GuestGates(d.path, guest), false, nil
	}
	return d.path, true, nil
}

// incomingCommit returns the head of a task that the user's git is merging or
// picking, if it is. The user may yet abort that.
func (d *Dir) incomingCommit(occasion gate.Occasion) (gitsafe.Hash, error) {
	var named []byte
	for _, name := range []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "SQUASH_MSG"} {
		text, _ := os.ReadFile(filepath.Join(d.pool.Repo.GitDir, name)) // it exists only meanwhile
		named = append(named, text...)
	}
	if len(named) == 0 && occasion != gate.OnMerge {
		return gitsafe.Hash{}, nil
	}
	work, _, err := d.pool.taskTips()
	if err != nil {
		return gitsafe.Hash{}, err
	}
	for _, head := range work {
		// git runs pre-merge-commit before it writes MERGE_HEAD, but with a variable for each commit.
		inHook := d.pool.User.Getenv("GITHEAD_"+head.String()) != ""
		if inHook || bytes.Contains(named, []byte(head.String())) {
			return head, nil
		}
	}
	return gitsafe.Hash{}, nil
}

// checkedOutCommit is unlandedCommit for the user's HEAD. It remembers a HEAD that has none.
func (d *Dir) checkedOutCommit() (gitsafe.Hash, error) {
	head, err := d.pool.Repo.Ref("HEAD")
	if err != nil {
		return gitsafe.Hash{}, err
	}
	marker := d.path.OwnCommitMarker()
	known, _ := os.ReadFile(marker) // without it, the answer is worked out again
	if string(known) == head.String() {
		return gitsafe.Hash{}, nil
	}
	guest, err := d.unlandedCommit(head)
	if err == nil && guest.IsZero() {
		_ = statedir.WriteFile(marker, []byte(head.String()), 0o600) // it only saves time
	}
	return guest, err
}

// unlandedCommit returns the newest commit in head's history that a task has
// made and that is on no task's target, as when the user tries a task's branch.
func (d *Dir) unlandedCommit(head gitsafe.Hash) (gitsafe.Hash, error) {
	work, accepted, err := d.pool.taskTips()
	if err != nil || len(work) == 0 || head.IsZero() {
		return gitsafe.Hash{}, err
	}
	unlanded, err := history.Only(d.objects, head, accepted...)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	usersOwn, err := history.Only(d.objects, head, slices.Concat(accepted, work)...)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	isUsers := map[gitsafe.Hash]bool{}
	for _, commit := range usersOwn {
		isUsers[commit] = true
	}
	for _, commit := range unlanded {
		if !isUsers[commit] {
			return commit, nil
		}
	}
	return gitsafe.Hash{}, nil
}

// taskTips returns the heads of the tasks, and the commits whose history is no
// task's unlanded work: the targets, and where tasks began from the user's commits.
func (p *Pool) taskTips() (work, accepted []gitsafe.Hash, err error) {
	dirs, err := statedir.Children(p.Dir.Tasks())
	if err != nil {
		return nil, nil, err
	}
	var starts []gitsafe.Hash
	targets := map[string]bool{}
	for _, dir := range dirs {
		r, err := record.Read(statedir.Task(dir))
		if err != nil {
			continue // a task without a record must not stop the user's gates
		}
		if r.Head != r.Start {
			work = append(work, r.Head)
		}
		if r.After.Name == "" { // otherwise it began from its parent's work, which may have moved on since
			starts = append(starts, r.Start)
		}
		targets[r.Target] = true
	}
	for target := range targets {
		tip, err := p.Repo.Ref(target)
		if err != nil {
			return nil, nil, err
		}
		accepted = append(accepted, tip)
	}
	// A task that began at another's head began from that task's work.
	starts = slices.DeleteFunc(starts, func(start gitsafe.Hash) bool { return slices.Contains(work, start) })
	return work, append(accepted, starts...), nil
}

func (c *checkout) lineage() gate.Lineage {
	objects := c.dir.objects
	baseTree, err := history.TreeOf(objects, c.subject.Base)
	if err != nil {
		// Git may have pruned the base. Only the gates that read it need it.
		baseTree = gitsafe.Hash{}
	}
	lineage := gate.Lineage{
		Foreign:      !c.isOwn,
		BaseTree:     baseTree.String(),
		Accepted:     c.isAccepted,
		SingleCommit: c.isSingleCommit,
	}
	lineage.Related = append(lineage.Related, treefiles.New(objects, baseTree).All, c.listSettingsTree)
	if c.subject.Commit != c.subject.Base {
		lineage.Commit = c.subject.Commit.String()
	}
	return lineage
}

// listSettingsTree lists HEAD of the checkout that the settings come from.
func (c *checkout) listSettingsTree() ([]gate.File, map[string]gate.Link, error) {
	head, err := c.config.Checkout().Ref("HEAD")
	if err != nil {
		return nil, nil, err
	}
	tree, err := history.TreeOf(c.dir.objects, head)
	if err != nil {
		return nil, nil, err
	}
	return treefiles.New(c.dir.objects, tree).All()
}

// isSingleCommit counts uncommitted changes as one more commit, as git in the sandbox shows them.
func (c *checkout) isSingleCommit() bool {
	commits, err := history.Only(c.dir.objects, c.subject.Commit, c.subject.Base)
	if err != nil || len(commits) != 1 {
		return false
	}
	tree, err := history.TreeOf(c.dir.objects, c.subject.Commit)
	return err == nil && tree == c.subject.Tree
}

// isAccepted reports whether a tree is known to be the user's own. In doubt it is not, and a gate runs again.
func (c *checkout) isAccepted(name string) bool {
	var tree gitsafe.Hash
	if err := tree.UnmarshalText([]byte(name)); err != nil {
		return false
	}
	return c.isInAcceptedHistory(tree) || c.isUsersSnapshot(tree)
}

// maxAcceptedDepth bounds the search for a tree among the base's ancestors.
const maxAcceptedDepth = 200

// isInAcceptedHistory looks for a tree along the first parents of a base that is the user's own.
func (c *checkout) isInAcceptedHistory(tree gitsafe.Hash) bool {
	if !c.isBaseAccepted() {
		return false
	}
	next := c.subject.Base
	for range maxAcceptedDepth {
		commit, err := c.dir.objects.Commit(next)
		if err != nil {
			return false
		}
		if commit.Tree == tree {
			return true
		}
		if len(commit.Parents) == 0 {
			return false
		}
		next = commit.Parents[0]
	}
	return false
}

// isBaseAccepted reports whether the base is on the user's own line of work.
func (c *checkout) isBaseAccepted() bool {
	if c.dir.isUsers {
		found, err := history.Contains(c.dir.objects, c.subject.Commit, c.subject.Base)
		return c.isOwn && err == nil && found
	}
	found, err := history.BranchContains(c.dir.pool.Repo, c.dir.objects, c.subject.Target, c.subject.Base)
	return err == nil && found
}

// isUsersSnapshot reports whether a tree is only among the snapshots of the user's uncommitted files.
func (c *checkout) isUsersSnapshot(tree gitsafe.Hash) bool {
	checkout := c.config.Checkout()
	committed, err := checkout.OpenStore("")
	if err != nil {
		return false
	}
	defer committed.Close()
	path := c.dir.pool.Dir.CheckoutGates(checkout.Root).Objects()
	if committed.Has(tree) || !statedir.Exists(path) {
		return false
	}
	snapshots, err := checkout.OpenStore(path)
	if err != nil {
		return false
	}
	defer snapshots.Close()
	return snapshots.Has(tree)
}
