package config

import (
	"slices"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// readGrants returns the paths that the policy makes readable, links resolved.
func readGrants(policy *confine.Policy) []string {
	var paths []string
	for _, grant := range policy.Grants() {
		if grant.Kind == "read" {
			paths = append(paths, grant.Value)
		}
	}
	return paths
}

// warnOfExposure names each grant through which a gate could test the user's
// copy of a tracked file, instead of the one in the tree under test.
func (l *Loader) warnOfExposure(policy *confine.Policy) {
	checkouts := l.Repo.Checkouts()
	for _, path := range readGrants(policy) {
		if slices.ContainsFunc(checkouts, func(c gitsafe.Checkout) bool { return l.exposesTrackedFiles(c, path) }) {
			l.Events.Notice("WARNING: the read grant " + gitsafe.JoinPaths([]string{path}) + " exposes tracked files of your checkout. " +
				"A gate that reads them tests your copy, and may pass broken code. The sandbox has its own: remove the grant")
		}
	}
}

func (l *Loader) exposesTrackedFiles(checkout gitsafe.Checkout, granted string) bool {
	if _, holdsCheckout := symlink.Within(granted, checkout.Root); holdsCheckout {
		return true
	}
	name, inside := symlink.Within(checkout.Root, granted)
	if !inside {
		return false
	}
	tracked, err := headHas(l.Repo.At(checkout), name)
	return tracked && err == nil // the operation itself reports a repository that cannot be read
}

func headHas(checkout *gitsafe.Repo, name string) (bool, error) {
	store, err := checkout.OpenStore("")
	if err != nil {
		return false, err
	}
	defer store.Close()
	_, tree, err := history.Resolve(store, "HEAD")
	if err != nil {
		return false, err
	}
	return history.HasPath(store, tree, name)
}
