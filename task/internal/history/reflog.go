package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

// maxFormerTips bounds how far back a branch's reflog is read.
const maxFormerTips = 500

// Tips returns where a branch is and where its reflog says that it has been.
func Tips(repo *gitsafe.Repo, branch string) ([]gitsafe.Hash, error) {
	tip, err := repo.Ref(branch)
	if err != nil {
		return nil, err
	}
	tips := []gitsafe.Hash{tip}
	moves := repo.Reflog(branch)
	for _, move := range moves[max(0, len(moves)-maxFormerTips):] {
		tips = append(tips, move.From)
	}
	return tips, nil
}

// LandingReason, followed by what has landed, is in the reflog of a branch that `taskr merge` has moved.
const LandingReason = "taskr: merge "

// CameByTaskr reports whether, by its reflog, a branch got a commit from `taskr merge`.
func CameByTaskr(repo *gitsafe.Repo, store *gitsafe.Store, branch string, commit gitsafe.Hash) (bool, error) {
	moves := repo.Reflog(branch)
	for _, move := range slices.Backward(moves[max(0, len(moves)-maxFormerTips):]) {
		if !strings.HasPrefix(move.Reason, LandingReason) || !store.Has(move.To) || !store.Has(move.From) {
			continue
		}
		brought, err := Only(store, move.To, move.From)
		if err != nil || slices.Contains(brought, commit) {
			return true, err
		}
	}
	return false, nil
}

// Amendments returns, from a reflog, each commit that `git commit --amend` has made, with the one that it first stood for.
func Amendments(moves []gitsafe.Move) map[gitsafe.Hash]gitsafe.Hash {
	originals := map[gitsafe.Hash]gitsafe.Hash{}
	for _, move := range moves {
		if isAmend(move) {
			originals[move.To] = cmp.Or(originals[move.From], move.From)
		}
	}
	return originals
}

func isAmend(move gitsafe.Move) bool { return strings.HasPrefix(move.Reason, "commit (amend)") }

// FindAmended returns the first of some candidates that rebases, and the amends in a reflog, have made of a commit. Otherwise it is zero.
func FindAmended(store *gitsafe.Store, candidates []gitsafe.Hash, commit gitsafe.Hash, moves []gitsafe.Move) (gitsafe.Hash, error) {
	original, err := Read(store, commit)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	versions := []gitsafe.Commit{original}
	isVersion := func(hash gitsafe.Hash) bool {
		other, err := store.Commit(hash) // git may have pruned it
		return err == nil && slices.ContainsFunc(versions, other.IsCopyOf)
	}
	for _, move := range moves {
		if !isAmend(move) || !isVersion(move.From) {
			continue
		}
		if amended, err := store.Commit(move.To); err == nil {
			versions = append(versions, amended)
		}
	}
	if i := slices.IndexFunc(candidates, isVersion); i >= 0 {
		return candidates[i], nil
	}
	return gitsafe.Hash{}, nil
}

// MadeOn returns the commits that, by its reflog, git made on a branch.
func MadeOn(repo *gitsafe.Repo, branch string) []gitsafe.Hash {
	var commits []gitsafe.Hash
	for _, move := range repo.Reflog(branch) {
		command, _, _ := strings.Cut(strings.Replace(move.Reason, ":", " ", 1), " ")
		if slices.Contains([]string{"commit", "cherry-pick", "revert", "am"}, command) {
			commits = append(commits, move.To)
		}
	}
	return commits
}

// LeftDetached returns, from the reflog of HEAD, the commits at which it was
// detached when git switched away. No branch may have them.
func LeftDetached(moves []gitsafe.Move) []gitsafe.Hash {
	var commits []gitsafe.Hash
	for _, move := range moves {
		wasDetached := strings.HasPrefix(move.Reason, "checkout: moving from "+move.From.String()+" ")
		if wasDetached && !slices.Contains(commits, move.From) {
			commits = append(commits, move.From)
		}
	}
	return commits
}
