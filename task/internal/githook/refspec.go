package githook

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
)

// pushCommand is a `git push` as the user typed it.
type pushCommand struct {
	repo     *gitsafe.Repo
	line     commandLine
	remote   string
	refspecs []string
}

// runningPush returns the command that runs the hook, if it is a push.
func runningPush(repo *gitsafe.Repo) (command pushCommand, found bool) {
	args, found := callerArgs("push")
	return parsePush(repo, args), found
}

func parsePush(repo *gitsafe.Repo, args []string) pushCommand {
	line := parseCommandLine(args, "o", "--push-option", "--repo", "--receive-pack", "--exec", "--recurse-submodules")
	if len(line.operands) > 0 {
		return pushCommand{repo: repo, line: line, remote: line.operands[0], refspecs: line.operands[1:]}
	}
	return pushCommand{repo: repo, line: line, remote: repo.PushRemote(repo.Branch())}
}

// cannotTell refuses a push whose refs only git's own list would tell.
func cannotTell() error {
	return problem.Refusal(
		"cannot tell what is being pushed: git's list of refs did not reach taskr",
		"name the refs, as in `git push origin BRANCH`, or call taskr first in the pre-push hook and let it read stdin",
	)
}

// updates returns the refs that the command names, apart from those that the remote is known to have.
func (c pushCommand) updates(objects *gitsafe.Store) ([]refUpdate, error) {
	if c.line.has("--delete", "-d") {
		return nil, nil
	}
	refspecs, err := c.allRefspecs()
	if err != nil {
		return nil, err
	}
	var updates []refUpdate
	for _, refspec := range refspecs {
		expanded, err := c.expand(strings.TrimPrefix(refspec, "+"))
		if err != nil {
			return nil, err
		}
		updates = append(updates, expanded...)
	}
	return slices.DeleteFunc(updates, func(u refUpdate) bool { return isUpToDate(objects, u) }), nil
}

func isUpToDate(objects *gitsafe.Store, u refUpdate) bool {
	old, oldErr := objects.Resolve(u.old)
	local, localErr := objects.Resolve(u.local)
	return oldErr == nil && localErr == nil && old == local
}

// allRefspecs adds those that options and defaults stand for.
func (c pushCommand) allRefspecs() ([]string, error) {
	var refspecs []string
	for i := 0; i < len(c.refspecs); i++ {
		refspec := c.refspecs[i]
		if refspec == "tag" && i+1 < len(c.refspecs) {
			i++
			refspec = "refs/tags/" + c.refspecs[i]
		}
		refspecs = append(refspecs, refspec)
	}
	if c.line.has("--all", "--branches", "--mirror") {
		refspecs = append(refspecs, "refs/heads/*")
	}
	if c.line.has("--tags", "--mirror") {
		refspecs = append(refspecs, "refs/tags/*")
	}
	if len(refspecs) > 0 {
		return refspecs, nil
	}
	section := "remote." + c.remote
	hasOwnRefspecs := c.repo.ConfigValue(section+".push") != "" || c.repo.ConfigValue(section+".mirror") == "true"
	if hasOwnRefspecs || c.repo.ConfigValue("push.default") == "matching" {
		return nil, cannotTell()
	}
	return []string{"HEAD"}, nil
}

// expand returns the updates of one refspec, SOURCE[:DESTINATION].
func (c pushCommand) expand(refspec string) ([]refUpdate, error) {
	source, destination, _ := strings.Cut(refspec, ":")
	switch {
	case refspec == ":":
		return nil, cannotTell()
	case source == "" || strings.HasPrefix(source, "^"): // a deletion, or a ref to leave out
		return nil, nil
	case strings.Contains(source, "*"):
		return c.expandPattern(source, cmp.Or(destination, source))
	case source == "HEAD" || source == "@":
		source = cmp.Or(c.repo.Branch(), source)
	}
	for _, prefix := range []string{"", "refs/tags/", "refs/heads/"} {
		ref := prefix + source
		if !strings.HasPrefix(ref, "refs/") {
			continue
		}
		object, err := c.repo.Ref(ref)
		if err != nil || !object.IsZero() {
			return []refUpdate{c.update(object.String(), cmp.Or(destination, ref))}, err
		}
	}
	return []refUpdate{c.update(source, destination)}, nil
}

func (c pushCommand) expandPattern(source, destination string) ([]refUpdate, error) {
	refs, err := c.repo.Refs("refs/")
	if err != nil {
		return nil, fmt.Errorf("list the refs that match %s: %w", source, err)
	}
	prefix, suffix, _ := strings.Cut(source, "*")
	var updates []refUpdate
	for _, ref := range slices.Sorted(maps.Keys(refs)) {
		rest, hasPrefix := strings.CutPrefix(ref, prefix)
		match, hasSuffix := strings.CutSuffix(rest, suffix)
		if hasPrefix && hasSuffix {
			updates = append(updates, c.update(refs[ref].String(), strings.Replace(destination, "*", match, 1)))
		}
	}
	return updates, nil
}

// update takes the remote-tracking branch for the old value of the remote's ref.
func (c pushCommand) update(local, remoteRef string) refUpdate {
	if !strings.HasPrefix(remoteRef, "refs/") {
		remoteRef = history.BranchRef(remoteRef)
	}
	return refUpdate{local: local, remoteRef: remoteRef, old: trackingBranch(c.remote, remoteRef)}
}
