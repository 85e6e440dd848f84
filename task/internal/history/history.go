// Package history answers questions about commits and branches.
package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

const branchPrefix, remotePrefix = "refs/heads/", "refs/remotes/"

// ShortName returns a branch's name without refs/heads/. Any other name stays as it is.
func ShortName(ref string) string { return strings.TrimPrefix(ref, branchPrefix) }

// RemoteRef returns the full name of a remote's copy of a branch.
func RemoteRef(remote, branch string) string { return remotePrefix + remote + "/" + ShortName(branch) }

// RemoteCopies returns the full names that a branch may have on the remotes: that of the one which it follows, and its own on each.
func RemoteCopies(repo *gitsafe.Repo, branch string) []string {
	var copies []string
	if upstream := repo.Upstream(branch); strings.HasPrefix(upstream, remotePrefix) {
		copies = append(copies, upstream)
	}
	for _, remote := range repo.Remotes() {
		if ref := RemoteRef(remote, branch); !slices.Contains(copies, ref) {
			copies = append(copies, ref)
		}
	}
	return copies
}

// RefTip is a ref's full name, and a commit that it has.
type RefTip struct {
	Ref    string
	Commit gitsafe.Hash
}

// ExistingTips reads some refs, and leaves out those that do not exist.
func ExistingTips(repo *gitsafe.Repo, refs []string) ([]RefTip, error) {
	var tips []RefTip
	for _, ref := range refs {
		commit, err := repo.Ref(ref)
		if err != nil {
			return nil, err
		}
		if !commit.IsZero() {
			tips = append(tips, RefTip{Ref: ref, Commit: commit})
		}
	}
	return tips, nil
}

// UpstreamName is [ShortName] for what may also be a remote-tracking branch.
func UpstreamName(ref string) string { return strings.TrimPrefix(ShortName(ref), remotePrefix) }

// BranchRef returns the full name of a branch, given its short or its full one.
func BranchRef(name string) string { return branchPrefix + ShortName(name) }

// Read returns a commit.
func Read(store *gitsafe.Store, hash gitsafe.Hash) (gitsafe.Commit, error) {
	commit, err := store.Commit(hash)
	if err != nil {
		return commit, fmt.Errorf("read commit %.12s: %w", hash, err)
	}
	return commit, nil
}

// TreeOf returns a commit's tree. The zero commit has the zero tree, which is empty.
func TreeOf(store *gitsafe.Store, hash gitsafe.Hash) (gitsafe.Hash, error) {
	if hash.IsZero() {
		return gitsafe.Hash{}, nil
	}
	commit, err := Read(store, hash)
	return commit.Tree, err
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
// git has pruned is in no history and has none, and the same goes for the zero commit.
func Contains(store *gitsafe.Store, tip, commit gitsafe.Hash) (bool, error) {
	if tip.IsZero() || commit.IsZero() || !store.Has(commit) || !store.Has(tip) {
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

// ForkPoint returns the newest commit that tip builds on and one of the others contains.
// If they contain tip itself, or have nothing in common with it, that is tip.
func ForkPoint(store *gitsafe.Store, tip gitsafe.Hash, others ...gitsafe.Hash) (gitsafe.Hash, error) {
	own, err := Only(store, tip, others...)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	shared, err := parentsOutside(store, own)
	if err != nil || len(shared) == 0 {
		return tip, err
	}
	return shared[0], nil
}

// FirstParentBelow follows first parents from tip for as long as they are among some commits, and returns the next.
func FirstParentBelow(store *gitsafe.Store, tip gitsafe.Hash, commits []gitsafe.Hash) (gitsafe.Hash, error) {
	for among := setOf(commits); among[tip]; {
		var err error
		tip, err = store.FirstParent(tip)
		if err != nil {
			return gitsafe.Hash{}, err
		}
	}
	return tip, nil
}

// SandboxRefs returns the refs that git in a sandbox gets copies of: the tags,
// the remote-tracking branches and the target.
func SandboxRefs(repo *gitsafe.Repo, target string) (map[string]gitsafe.Hash, error) {
	refs := map[string]gitsafe.Hash{}
	for _, prefix := range []string{"refs/tags/", remotePrefix} {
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
