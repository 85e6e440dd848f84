package task

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

// SyncOptions change what Sync does.
type SyncOptions struct {
	// From is the revision to bring in, instead of the task's target.
	From string
	// Resolved only accepts the conflicted files that have no markers as they are.
	Resolved bool
}

// Sync merges the target branch into a task. Conflicts are left as markers in
// the files, and the task is then [Conflicted].
func (p *Project) Sync(ctx context.Context, name string, o SyncOptions) (Status, error) {
	t, err := p.own(name)
	if err != nil {
		return Status{}, err
	}
	defer t.close()
	err = t.update(func() error {
		if err := t.idle(); err != nil {
			return err
		}
		if err := t.settle(); err != nil {
			return err
		}
		if !o.Resolved {
			return t.bringIn(ctx, cmp.Or(o.From, t.Target))
		}
		if t.Conflicts = slices.DeleteFunc(t.Conflicts, func(c conflict) bool { return !c.Markers }); len(t.Conflicts) == 0 && t.State == Conflicted {
			t.State = Unchecked
		}
		return nil
	})
	return t.status(), err
}

func (t *handle) bringIn(ctx context.Context, revision string) error {
	switch changed := t.worktree().ChangedSubmodules(); {
	case len(t.Conflicts) > 0:
		return t.unresolvedError()
	case t.unfinished() != "":
		return t.finished()
	case len(changed) > 0:
		return refusal("a sync would undo the changes inside "+strings.Join(changed, ", "), "move them out of the worktree first")
	case revision == "":
		return usage(t.Name+" has no target branch, since HEAD was detached", "name one with --from REV")
	}
	tip, err := t.store.Resolve(revision)
	if is[*gitsafe.RepoError](err) && revision == t.Target {
		return usage("its target, "+short(revision)+", no longer exists", "name another with --from REV")
	} else if err != nil {
		return err
	}
	if contained, err := t.store.IsAncestor(tip, t.Head); err != nil || contained {
		t.say("it has all of " + short(revision) + " already")
		return err
	}
	label := short(revision)
	if gitsafe.CheckBranchName(label) != nil {
		label = "target"
	}
	head, conflicts, err := t.mergeIn(ctx, side{label, tip})
	if err != nil {
		return err
	}
	// The record first: from here on the next command completes what this one cannot.
	previous := t.record
	t.Pending, t.Base, t.Conflicts, t.State = head, tip, conflicts, Unchecked
	if t.StartTree, err = treeOf(t.store, tip); len(conflicts) > 0 {
		t.Draft = head
	}
	if err = cmp.Or(err, t.save()); err == nil {
		err = t.moveBranch(t.Head, head, "sync")
	}
	if err != nil {
		t.record = previous
		return err
	}
	if err := t.checkOut(); err != nil || previous.State != Failed || len(conflicts) > 0 {
		return err
	}
	// What failed at the merge is what the agent has to hear of.
	t.Gates, t.Setup, t.State = previous.Gates, previous.Setup, Failed
	return nil
}

func (t *handle) mergeIn(ctx context.Context, target side) (gitsafe.Hash, []conflict, error) {
	if forward, err := t.store.IsAncestor(t.Head, target.commit); err != nil || forward {
		return target.commit, nil, err
	}
	tree, paths, err := t.mergeSinceLanding(ctx, target, side{short(t.branch()), t.Head}, target)
	if err != nil {
		return tree, nil, err
	}
	var conflicts []conflict
	for _, path := range paths {
		e, _ := t.store.Lookup(tree, path)
		conflicts = append(conflicts, conflict{path, e.Hash, hasMarkers(t.store, e)})
	}
	head, err := t.store.WriteCommit(gitsafe.Commit{
		Tree: tree, Parents: []gitsafe.Hash{t.Head, target.commit}, Message: "Merge " + target.label + " into " + short(t.branch()),
	})
	return head, conflicts, err
}
