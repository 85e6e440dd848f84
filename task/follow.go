package task

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
)

// followAgent builds next on the commits that were made inside the sandbox.
func (t *handle) followAgent(next *gitsafe.Commit, tip gitsafe.Hash, busy bool) error {
	head, left, err := t.agentHeads(busy)
	if err != nil || head.IsZero() {
		return err
	}
	switch {
	case !left.IsZero():
		t.say(fmt.Sprintf("git in the sandbox had left the branch at %.12s; that stays in its history, and the files are taken as they are", left))
		t.buildOn(next, tip, left)
		t.addParent(next, head)
	case head != t.Private:
		t.buildOn(next, tip, head)
	default:
		return nil
	}
	t.Private = head
	next.Tree, err = treeOf(t.store, head)
	return err
}

func (t *handle) buildOn(next *gitsafe.Commit, tip, head gitsafe.Hash) {
	// If nobody else has committed meanwhile, the agent may also have rewritten its history.
	if contains, _ := t.store.IsAncestor(tip, head); contains || tip == t.Private {
		next.Parents, next.Message = []gitsafe.Hash{head}, t.message()
	} else if next.Parents[0] == t.Private {
		next.Parents[0] = head
	} else {
		t.addParent(next, head)
	}
}

// agentHeads returns the commit that the agent has got to and, if that lacks
// it, where it left the task's branch. In the middle of its work only the
// branch counts: HEAD may be anywhere.
func (t *handle) agentHeads(busy bool) (head, left gitsafe.Hash, err error) {
	if !gitsafe.PrivateOn(t.worktree().GitDir(), t.branch()) {
		if left, err = t.collect(t.branch()); err != nil || busy || t.unfinished() != "" {
			return left, gitsafe.Hash{}, err
		}
	}
	if head, err = t.collect("HEAD"); err != nil || head.IsZero() {
		return left, gitsafe.Hash{}, err
	}
	if contains, _ := t.store.IsAncestor(left, head); left.IsZero() || contains {
		left = gitsafe.Hash{}
	}
	return head, left, nil
}

// collect imports a commit of the private git directory. If the agent has broken
// that, the hash is zero: the files are still there to be taken.
func (t *handle) collect(ref string) (gitsafe.Hash, error) {
	s, err := t.newScratch(t.store, t.worktree().GitDir())
	if err != nil {
		return gitsafe.Hash{}, err
	}
	defer s.close()
	var head gitsafe.Hash
	name, err := s.askHash("rev-parse", "--verify", ref+"^{commit}")
	if errors.Is(err, errGit) && ref != "HEAD" { // it was renamed or deleted
		return head, nil
	} else if err == nil {
		err = head.UnmarshalText(bytes.TrimSpace(name))
	}
	if err == nil && head != t.Private {
		if err = s.fetch(context.Background(), head, t.Private, t.Base); err == nil {
			err = t.checkFilters(head)
		}
	}
	if err != nil && !is[*confine.SetupError](err) && !errors.Is(err, unix.ENOSPC) {
		t.say("the agent's commits are left out, and its files are taken as they are: " + err.Error())
		return gitsafe.Hash{}, nil
	}
	return head, err
}

func (t *handle) checkFilters(head gitsafe.Hash) error {
	commits, err := t.store.Between(head, t.Private, t.Base)
	if err != nil {
		return err
	}
	return t.worktree().CheckFilters(commits)
}

// unfinished names the operation that git in the sandbox is in the middle of, if any.
func (t *handle) unfinished() string { return gitsafe.PrivateBusy(t.worktree().GitDir()) }

// finished refuses a task whose files are only a step of such an operation.
func (t *handle) finished() error {
	operation := t.unfinished()
	if operation == "" {
		return nil
	}
	return refusal("a git "+operation+" is unfinished in task "+t.Name,
		"hand it to the agent with `taskr resume "+t.Name+"`, or run `taskr exec "+t.Name+" -- git "+operation+" --abort`")
}

// hasSideWork reports whether git in the sandbox may have a stash, or commits on other branches.
func (t *handle) hasSideWork() bool {
	if t.Private.IsZero() {
		return false
	}
	s, err := t.newScratch(t.store, t.worktree().GitDir())
	if err != nil {
		return true
	}
	defer s.close()
	found, err := s.askHash("rev-list", "-1", "--exclude="+short(t.Target), "--exclude="+short(t.branch()), "--branches", "--glob=refs/stash*", "^"+t.Head.String())
	return err != nil || len(found) > 0
}
