package gitsafe

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/taskr-dev/taskr/gitsafe/internal/odb"
)

// Between returns the commits that tip reaches and none of known does, newest
// first, like git rev-list TIP --not KNOWN. With an error it returns those that
// it had found by then.
func (s *Store) Between(tip Hash, known ...Hash) ([]Hash, error) {
	w := historyWalk{store: s, nodes: map[Hash]*commitNode{}}
	err := w.run(tip, known)
	var commits []Hash
	for _, node := range w.candidates {
		if !node.excluded {
			commits = append(commits, node.hash)
		}
	}
	return commits, err
}

// IsAncestor reports whether descendant is, or reaches, ancestor.
func (s *Store) IsAncestor(ancestor, descendant Hash) (bool, error) {
	unreached, err := s.Between(ancestor, descendant)
	if errors.Is(err, odb.ErrMissing) && s.Has(ancestor) {
		return s.leadsTo(descendant, ancestor)
	}
	if err != nil {
		return false, err
	}
	return len(unreached) == 0, nil
}

// leadsTo is a slower [Store.IsAncestor], for a commit whose own history git has pruned.
func (s *Store) leadsTo(descendant, commit Hash) (bool, error) {
	above, err := s.Between(descendant, commit)
	if err != nil {
		return false, err
	}
	for _, each := range above {
		link, err := s.link(each)
		if err != nil {
			return false, err
		}
		if slices.Contains(link.parents, commit) {
			return true, nil
		}
	}
	return descendant == commit, nil
}

// FirstParent returns zero for a commit that has no parent.
func (s *Store) FirstParent(commit Hash) (Hash, error) {
	link, err := s.link(commit)
	if err != nil || len(link.parents) == 0 {
		return Hash{}, err
	}
	return link.parents[0], nil
}

// A commitLink is what a walk needs of a commit.
type commitLink struct {
	parents []Hash
	time    int64
}

// commitLinks keeps what walks have read, since one command often walks the same history many times.
type commitLinks struct {
	mu     sync.Mutex
	byHash map[Hash]commitLink
}

func (s *Store) link(h Hash) (commitLink, error) {
	s.links.mu.Lock()
	defer s.links.mu.Unlock()
	if link, known := s.links.byHash[h]; known {
		return link, nil
	}
	commit, err := s.Commit(h)
	if err != nil {
		return commitLink{}, err
	}
	if s.links.byHash == nil {
		s.links.byHash = map[Hash]commitLink{}
	}
	link := commitLink{parents: commit.Parents, time: commit.time}
	s.links.byHash[h] = link
	return link, nil
}

// A commitNode is a commit that a walk has come upon.
type commitNode struct {
	commitLink
	hash Hash
	// excluded means that one of the known commits reaches this one.
	excluded bool
	// visited means that the parents have been added to the walk.
	visited bool
}

func isIncluded(node *commitNode) bool { return !node.excluded }

// A historyWalk goes back from the tip and from the known commits at once,
// always by the newest commit, so that it can stop soon after the two meet.
type historyWalk struct {
	store *Store
	nodes map[Hash]*commitNode
	// queue holds the commits that have not been visited, oldest first.
	queue []*commitNode
	// candidates were not excluded when they were visited, but may be later.
	candidates []*commitNode
}

// slop is how many excluded commits, older than every candidate, the walk
// visits before it stops. Dates can tie or run backwards, so such a commit may
// still lead to a candidate.
const slop = 16

func (w *historyWalk) run(tip Hash, known []Hash) error {
	for _, h := range known {
		if err := w.exclude(h); err != nil {
			return err
		}
	}
	if err := w.add(tip); err != nil {
		return err
	}

	oldestCandidate := int64(math.MaxInt64)
	slopLeft := slop
	for len(w.queue) > 0 && slopLeft > 0 {
		node := w.popNewest()
		if !node.excluded {
			w.candidates = append(w.candidates, node)
			oldestCandidate = min(oldestCandidate, node.time)
		}
		if err := w.visit(node); err != nil {
			return err
		}
		switch {
		case slices.ContainsFunc(w.queue, isIncluded):
			slopLeft = slop // there are more candidates to come
		case !slices.ContainsFunc(w.candidates, isIncluded):
			return nil // there is nothing left to exclude
		case node.time < oldestCandidate:
			slopLeft--
		}
	}
	return nil
}

func (w *historyWalk) popNewest() *commitNode {
	last := len(w.queue) - 1
	node := w.queue[last]
	w.queue = w.queue[:last]
	return node
}

// visit adds a commit's parents to the walk. They inherit its exclusion.
// As for git, the history of an excluded commit ends where it has been pruned.
func (w *historyWalk) visit(node *commitNode) error {
	node.visited = true
	follow := w.add
	if node.excluded {
		follow = w.exclude
	}
	for _, parent := range node.parents {
		err := follow(parent)
		isPruned := node.excluded && errors.Is(err, odb.ErrMissing)
		if err != nil && !isPruned {
			return err
		}
	}
	return nil
}

// add queues a commit, unless it is zero or the walk has come upon it before.
func (w *historyWalk) add(h Hash) error {
	if h.IsZero() || w.nodes[h] != nil {
		return nil
	}
	link, err := w.store.link(h)
	if err != nil {
		return err
	}
	node := &commitNode{hash: h, commitLink: link}
	w.nodes[h] = node
	position, _ := slices.BinarySearchFunc(w.queue, node.time, func(queued *commitNode, time int64) int {
		return cmp.Compare(queued.time, time)
	})
	w.queue = slices.Insert(w.queue, position, node)
	return nil
}

// exclude adds a commit and marks it as excluded, along with those of its
// ancestors that the walk has already come upon.
func (w *historyWalk) exclude(h Hash) error {
	if err := w.add(h); err != nil {
		return err
	}
	node := w.nodes[h]
	if node == nil || node.excluded {
		return nil
	}
	node.excluded = true
	if node.visited {
		return w.visit(node)
	}
	return nil
}
