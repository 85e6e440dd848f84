package gatedir

import "github.com/taskr-dev/taskr/gitsafe"

// ForTrial returns a gate checkout for a commit that has the work of several tasks, so that none
// of them leaves anything in another's. It borrows the objects.
func (p *Pool) ForTrial(commit gitsafe.Hash, objects *gitsafe.Store) *Dir {
	return &Dir{pool: p, path: p.Dir.RevisionGates(commit), objects: objects, original: p.Repo.Root, revision: commit}
}
