package history

import (
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

// reverted is what one commit says, in git's words, that it reverts.
type reverted struct {
	// hashes may be short, as with revert.reference.
	hashes []string
	// originals are the commits that those brought, where a rebase has since replaced them.
	originals []gitsafe.Commit
}

// Reverts returns those of some candidates that, in git's words, revert any commit.
func (x *Index) Reverts(store *gitsafe.Store, candidates []gitsafe.Hash) ([]gitsafe.Hash, error) {
	var reverts []gitsafe.Hash
	for _, candidate := range candidates {
		named, err := x.revertedBy(store, candidate)
		if err != nil {
			return nil, err
		}
		if len(named.hashes) > 0 {
			reverts = append(reverts, candidate)
		}
	}
	return reverts, nil
}

// FindRevert returns the first of some candidates that reverts one of the commits, or else zero.
func (x *Index) FindRevert(store *gitsafe.Store, candidates, commits []gitsafe.Hash) (gitsafe.Hash, error) {
	for _, candidate := range candidates {
		named, err := x.revertedBy(store, candidate)
		if err != nil {
			return gitsafe.Hash{}, err
		}
		if slices.ContainsFunc(commits, func(commit gitsafe.Hash) bool { return named.includes(store, commit) }) {
			return candidate, nil
		}
	}
	return gitsafe.Hash{}, nil
}

func (r reverted) includes(store *gitsafe.Store, hash gitsafe.Hash) bool {
	if slices.ContainsFunc(r.hashes, func(short string) bool { return strings.HasPrefix(hash.String(), short) }) {
		return true
	}
	if len(r.originals) == 0 {
		return false
	}
	commit, err := store.Commit(hash) // git may have pruned it
	return err == nil && slices.ContainsFunc(r.originals, commit.IsCopyOf)
}

func (x *Index) revertedBy(store *gitsafe.Store, hash gitsafe.Hash) (reverted, error) {
	known, _ := x.reverts.Load(hash)
	if named, isKnown := known.(reverted); isKnown {
		return named, nil
	}
	commit, err := Read(store, hash)
	if err != nil {
		return reverted{}, err
	}
	named := reverted{hashes: revertedHashes(commit.Message)}
	for _, name := range named.hashes {
		originals, err := replacedCommits(store, name, hash)
		if err != nil {
			return reverted{}, err
		}
		named.originals = append(named.originals, originals...)
	}
	x.reverts.Store(hash, named)
	return named, nil
}

func revertedHashes(message string) []string {
	const shortestHash = 4
	var hashes []string
	for _, rest := range strings.Split(message, "This reverts commit ")[1:] {
		afterHash := strings.TrimLeft(rest, "0123456789abcdef")
		if hash := strings.TrimSuffix(rest, afterHash); len(hash) >= shortestHash {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

// replacedCommits returns a reverted commit with those that it merged, as far as the revert's history lacks them.
func replacedCommits(store *gitsafe.Store, name string, revert gitsafe.Hash) ([]gitsafe.Commit, error) {
	original, err := store.Resolve(name)
	if err != nil {
		return nil, nil //nolint:nilerr // this clone never had it, or has pruned it
	}
	parent, err := store.FirstParent(original)
	if err != nil {
		return nil, err
	}
	hashes, err := Only(store, original, parent, revert)
	if err != nil {
		return nil, err
	}
	var commits []gitsafe.Commit
	for _, hash := range hashes {
		commit, err := Read(store, hash)
		if err != nil {
			return nil, err
		}
		commits = append(commits, commit)
	}
	return commits, nil
}
