package workspace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// OriginsOf says where a task's commits came from. A record of the first
// release does not tell, so for that it goes by the target's reflog.
func OriginsOf(repo *gitsafe.Repo, objects *gitsafe.Store, r record.Record) (*history.Origins, error) {
	if r.Origins != nil {
		return r.Origins, nil
	}
	targetTips, err := history.Tips(repo, r.Target)
	if err != nil {
		return nil, err
	}
	notOwn := []gitsafe.Hash{targetTips[0]}
	if r.Start != r.Landed.Head {
		notOwn = append(notOwn, r.Start)
	}
	origins := &history.Origins{}
	origins.Own, err = history.Only(objects, r.Head, notOwn...)
	if err != nil || r.Target == "" {
		return origins, err
	}
	_, err = origins.Bring(objects, r.Start, targetTips...)
	return origins, err
}

// origins returns the record's, to be changed in place.
func (tx *Tx) origins() (*history.Origins, error) {
	origins, err := OriginsOf(tx.task.origin, tx.task.objects, tx.Record)
	if err != nil {
		return nil, fmt.Errorf("find where the commits of %s came from: %w", tx.Record.Name, err)
	}
	tx.Record.Origins = origins
	return origins, nil
}

// bring notes that the user has asked for a commit. It returns what the target lacks of its history.
func (tx *Tx) bring(commit gitsafe.Hash) (history.Listing, error) {
	t := tx.task
	targetTip, err := t.origin.Ref(tx.Record.Target)
	if err != nil || targetTip.IsZero() || targetTip == commit {
		return history.Listing{}, err
	}
	if err := tx.requireFinishedSource(commit); err != nil {
		return history.Listing{}, err
	}
	origins, err := tx.origins()
	if err != nil {
		return history.Listing{}, err
	}
	brought, err := origins.Bring(t.objects, commit, targetTip)
	if err != nil {
		return history.Listing{}, err
	}
	return history.List(t.objects, history.Except(brought, origins.Own))
}

func (tx *Tx) announceBrought(brought history.Listing) {
	if brought.Count > 0 {
		target := history.ShortName(tx.Record.Target)
		tx.task.report.Notice(fmt.Sprintf("%s that %s lacks will land with it: %s", brought.Amount(), target, brought))
	}
}

// noteOrigins sorts the commits that the branch has gained between the record's head and a new one.
func (tx *Tx) noteOrigins(head gitsafe.Hash) error {
	t := tx.task
	r := tx.Record
	origins, err := tx.origins()
	if err != nil {
		return err
	}
	known := []gitsafe.Hash{r.Head, r.Start, r.SandboxTarget, r.After.Base}
	gained, err := history.Only(t.objects, head, known...)
	if err != nil || len(history.Except(gained, origins.Own)) == 0 {
		return err
	}
	// The user may have merged or copied the branch since they committed to it.
	notMadeHere := history.Except(gained, history.MadeOn(t.origin, r.Branch()))
	origins.AddOwn(history.Except(gained, notMadeHere)...)

	targetTips, err := history.Tips(t.origin, r.Target)
	if err != nil {
		return err
	}
	known = append(known, targetTips...)
	otherTips, err := tx.otherBranchTips()
	if err != nil {
		return err
	}
	own, err := history.Only(t.objects, head, slices.Concat(known, otherTips)...)
	if err != nil {
		return err
	}
	origins.AddOwn(own...)
	if len(history.Except(gained, origins.Own)) == 0 {
		return nil
	}
	_, err = origins.Bring(t.objects, head, known...)
	return err
}

// otherBranchTips returns the tips of the local and remote branches, apart from the task's and its pushed copies,
// and from those of its group: tries of one command can make the very same commit.
func (tx *Tx) otherBranchTips() ([]gitsafe.Hash, error) {
	t := tx.task
	ownSuffix := "/" + history.ShortName(tx.Record.Branch())
	var tips []gitsafe.Hash
	for _, prefix := range []string{"refs/heads/", "refs/remotes/"} {
		refs, err := t.origin.Refs(prefix)
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", prefix, err)
		}
		for name, tip := range refs {
			if group := tx.Record.Group; group != "" && strings.HasPrefix(name, statedir.Branch(group+"-")) {
				continue
			}
			// A ref that leads to no commit is no reason to fail a snapshot.
			if _, err := t.objects.Commit(tip); err == nil && !strings.HasSuffix(name, ownSuffix) {
				tips = append(tips, tip)
			}
		}
	}
	return tips, nil
}

// followRebase moves the record's start to where head leaves the target, if head
// no longer builds on it. Nothing keeps git from pruning the old start then.
func (tx *Tx) followRebase(head gitsafe.Hash) error {
	t := tx.task
	buildsOnStart, err := history.Contains(t.objects, head, tx.Record.Start)
	if err != nil || buildsOnStart {
		return err
	}
	targetTip, err := t.origin.Ref(tx.Record.Target)
	if err != nil {
		return err
	}
	below := tx.Record.After.Base
	if isOnParent, err := history.Contains(t.objects, head, below); err == nil && isOnParent {
		targetTip = below
	}
	fork, err := history.ForkPoint(t.objects, head, targetTip)
	if err != nil {
		return err
	}
	related, err := history.Contains(t.objects, targetTip, fork)
	if err != nil {
		return err
	}
	if !related {
		if t.objects.Has(tx.Record.Start) {
			return nil
		}
		fork = cmp.Or(targetTip, head)
	}
	tree, err := tx.treeOf(fork)
	if err != nil {
		return err
	}
	tx.Record.Rebase(fork, tree)
	return nil
}

// followPrunedHistory takes the branch as it is, if the user has rewritten it and git has pruned what the record names.
func (tx *Tx) followPrunedHistory() error {
	objects := tx.task.objects
	if objects.Has(tx.Record.Head) && objects.Has(tx.Record.Start) {
		return nil
	}
	tip, err := tx.branchTip()
	if err != nil || tip.IsZero() {
		return err
	}
	return tx.recordHead(tip)
}
