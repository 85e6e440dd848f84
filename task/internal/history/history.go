// Package history answers questions about commits and branches.
package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

const branchPrefix = "refs/heads/"

// ShortName returns a branch's name without refs/heads/. Any other name stays as it is.
func ShortName(ref string) string { return strings.TrimPrefix(ref, branchPrefix) }

// BranchRef returns the full name of a branch, given its short or its full one.
func BranchRef(name string) string { return branchPrefix + ShortName(name) }

// TreeOf returns a commit's tree. The zero commit has the zero tree, which is empty.
func TreeOf(store *gitsafe.Store, commit gitsafe.Hash) (gitsafe.Hash, error) {
	if commit.IsZero() {
		return gitsafe.Hash{}, nil
	}
	c, err := store.Commit(commit)
	if err != nil {
		return gitsafe.Hash{}, fmt.Errorf("read commit %.12s: %w", commit, err)
	}
	return c.Tree, nil
}

// Resolve returns the commit that a revision names, and its tree.
func Resolve(store *gitsafe.Store, revision string) (commit, tree gitsafe.Hash, err error) {
	commit, err = store.Resolve(revision)
	if err != nil {
		return gitsafe.Hash{}, gitsafe.Hash{}, err
	}
	tree, err = TreeOf(store, commit)
	return commit, tree, err
}

// HasPath reports whether a tree has a file, link or directory at path.
func HasPath(store *gitsafe.Store, tree gitsafe.Hash, path string) (bool, error) {
	entry, err := store.Lookup(tree, path)
	if err != nil {
		return false, fmt.Errorf("look for %s in tree %.12s: %w", path, tree, err)
	}
	return entry.Mode != 0, nil
}

// Contains reports whether commit is tip or one of its ancestors. A commit that
// git has pruned is in no history, and neither is the zero commit.
func Contains(store *gitsafe.Store, tip, commit gitsafe.Hash) (bool, error) {
	if tip.IsZero() || commit.IsZero() || !store.Has(commit) {
		return false, nil
	}
	found, err := store.IsAncestor(commit, tip)
	if err != nil {
		return false, fmt.Errorf("look for %.12s in the history of %.12s: %w", commit, tip, err)
	}
	return found, nil
}

// BranchContains is Contains for the tip of a ref. A ref that does not exist contains nothing.
func BranchContains(repo *gitsafe.Repo, store *gitsafe.Store, ref string, commit gitsafe.Hash) (bool, error) {
	if commit.IsZero() {
		return false, nil
	}
	tip, err := repo.Ref(ref)
	if err != nil {
		return false, err
	}
	return Contains(store, tip, commit)
}

// Only returns the commits that tip contains and none of the others does, newest
// first. Others that are zero, or that git has pruned, contain nothing.
func Only(store *gitsafe.Store, tip gitsafe.Hash, others ...gitsafe.Hash) ([]gitsafe.Hash, error) {
	others = slices.DeleteFunc(slices.Clone(others), func(other gitsafe.Hash) bool {
		return other.IsZero() || !store.Has(other)
	})
	commits, err := store.Between(tip, others...)
	if err != nil {
		return nil, fmt.Errorf("walk the history of %.12s: %w", tip, err)
	}
	return commits, nil
}

// ForkPoint returns the newest commit that tip builds on and other contains.
// If other contains tip itself, or the two have nothing in common, that is tip.
func ForkPoint(store *gitsafe.Store, tip, other gitsafe.Hash) (gitsafe.Hash, error) {
	own, err := Only(store, tip, other)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	isOwn := map[gitsafe.Hash]bool{}
	for _, hash := range own {
		isOwn[hash] = true
	}
	for _, hash := range own {
		commit, err := store.Commit(hash)
		if err != nil {
			return gitsafe.Hash{}, fmt.Errorf("read commit %.12s: %w", hash, err)
		}
		// In a merge of the other branch, its last parent is the newer commit of that branch.
		for _, parent := range slices.Backward(commit.Parents) {
			if !isOwn[parent] {
				return parent, nil
			}
		}
	}
	return tip, nil
}

// SandboxRefs returns the refs that git in a sandbox gets copies of: the tags,
// the remote-tracking branches and the target.
func SandboxRefs(repo *gitsafe.Repo, target string) (map[string]gitsafe.Hash, error) {
	refs := map[string]gitsafe.Hash{}
	for _, prefix := range []string{"refs/tags/", "refs/remotes/"} {
		found, err := repo.Refs(prefix)
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", prefix, err)
		}
		maps.Copy(refs, found)
	}
	tip, err := repo.Ref(target)
	if err != nil {
		return nil, err
	}
	if !tip.IsZero() {
		refs[target] = tip
	}
	return refs, nil
}
