package gitsafe

import (
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/taskr-dev/taskr/gitsafe/internal/odb"
)

// publish copies the objects that tip needs into the repository, as loose
// files, and returns those that it copied. Once a ref reaches them, pass them
// to [Store.repackIfPruned].
func (s *Store) publish(tip Hash, known []Hash) ([]plumbing.Hash, error) {
	repository := odb.OpenRepository(s.repo.objectsDir(), s.repo.sharing())
	defer repository.Close()
	// Git may have pruned what the caller knew it to have.
	known = slices.DeleteFunc(known, func(h Hash) bool { return h.IsZero() || !repository.Has(h.id()) })
	var copied []plumbing.Hash
	err := s.walkNewObjects(tip, known, func(h Hash, _ plumbing.ObjectType) error {
		// An object that this store wrote is copied without asking: that is one
		// link, which is cheaper than a search that misses.
		if !s.db.HasLoose(h.id()) && repository.Has(h.id()) {
			return nil
		}
		copied = append(copied, h.id())
		return s.explainMissing(repository.CopyFrom(s.db, h.id()))
	})
	return copied, err
}

// repackIfPruned protects published objects from `git gc --prune=now`. A gc
// that started before their ref moved takes them for garbage. So if one is
// running, or any of them is gone already, they are stored again as a pack,
// which git prune leaves alone.
func (s *Store) repackIfPruned(published []plumbing.Hash) error {
	if len(published) == 0 {
		return nil
	}
	repository := odb.OpenRepository(s.repo.objectsDir(), s.repo.sharing())
	defer repository.Close()
	gcIsRunning := exists(s.repo.commonPath("gc.pid"))
	isGone := func(id plumbing.Hash) bool { return !repository.HasLoose(id) }
	if !gcIsRunning && !slices.ContainsFunc(published, isGone) {
		return nil
	}
	if err := repository.WritePack(s.db, published); err != nil {
		return fmt.Errorf("protect new objects from git gc: %w", err)
	}
	return nil
}
