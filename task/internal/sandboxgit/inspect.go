package sandboxgit

import (
	"context"
	"errors"
	"slices"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// Index returns the index of a sandbox's git directory. If confined code has ruined it, it is empty.
func (g *Git) Index(ctx context.Context, store *gitsafe.Store, gitDir string) ([]gitsafe.IndexEntry, error) {
	entries := gitsafe.PrivateIndex(gitDir)
	isSplit := slices.ContainsFunc(entries, func(entry gitsafe.IndexEntry) bool { return entry.Name == "" })
	if entries != nil && !isSplit {
		return entries, nil
	}
	// The host reads only the plainest form of an index that it cannot trust.
	s, err := g.openExisting(store, gitDir)
	if err != nil {
		return nil, err
	}
	defer s.close()
	_, err = s.run(ctx, confine.Command{Timeout: quickTimeout}, "-c", "core.splitIndex=false", "update-index", "--index-version=2", "--no-split-index")
	if err != nil && !errors.Is(err, errGit) {
		return nil, err
	}
	return gitsafe.PrivateIndex(gitDir), nil
}

// HasCommitsOnlyOn reports whether a branch in a sandbox's git directory has
// work that neither HEAD, another branch nor a known commit contains.
func (g *Git) HasCommitsOnlyOn(ctx context.Context, store *gitsafe.Store, gitDir, branch string, known ...gitsafe.Hash) (bool, error) {
	args := []string{"--no-merges", branch, "--not", "HEAD", "--remotes", "--exclude=" + history.ShortName(branch), "--branches"}
	found, err := g.findCommit(ctx, store, gitDir, append(args, hashArgs(known)...))
	if errors.Is(err, errGit) {
		return false, nil // the directory is broken, and the branch with it
	}
	return found, err
}

// HasOtherWork reports whether a sandbox's git directory has commits that no
// known one contains: in a stash, on a branch other than own, or left on a detached HEAD.
func (g *Git) HasOtherWork(ctx context.Context, store *gitsafe.Store, gitDir, own string, known ...gitsafe.Hash) (bool, error) {
	const maxDetached = 1000
	detached := history.LeftDetached(gitsafe.PrivateReflog(gitDir))
	if len(detached) > maxDetached {
		return true, nil
	}
	return g.findCommit(ctx, store, gitDir, slices.Concat(
		[]string{"--exclude=" + history.ShortName(own), "--branches", "--glob=refs/stash*"}, hashArgs(detached),
		[]string{"--not", "--remotes"}, hashArgs(known)))
}

// findCommit reports whether git rev-list finds any.
func (g *Git) findCommit(ctx context.Context, store *gitsafe.Store, gitDir string, args []string) (bool, error) {
	s, err := g.openExisting(store, gitDir)
	if err != nil {
		return false, err
	}
	defer s.close()
	found, err := s.askHash(ctx, slices.Concat([]string{"rev-list", "-1", "--ignore-missing"}, args, []string{"--"})...)
	return !found.IsZero(), err
}

func hashArgs(commits []gitsafe.Hash) []string {
	var args []string
	for _, commit := range commits {
		if !commit.IsZero() {
			args = append(args, commit.String())
		}
	}
	return args
}
