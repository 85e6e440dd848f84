package githook

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
)

// Push is what git is about to send.
type Push struct {
	// Updates leave out what has no files to check: deletions, notes, and tags of blobs and trees.
	Updates []Update
	// OnRemote are commits that the remote is known to have.
	OnRemote []gitsafe.Hash
}

// Commits returns the commit of each update.
func (p Push) Commits() []gitsafe.Hash {
	var commits []gitsafe.Hash
	for _, update := range p.Updates {
		commits = append(commits, update.Commit)
	}
	return commits
}

// Update moves a ref of the remote to Commit. Old is zero if the ref is new, or
// if its commit has not been fetched.
type Update struct{ Commit, Old gitsafe.Hash }

// PushCall is what a pre-push hook was given.
type PushCall struct {
	// Remote is a remote's name or a URL, or empty if the hook's arguments were not passed on.
	Remote string
	Input  io.Reader
	Getenv func(name string) string
}

// A refUpdate is one line of git's list. Local and old are revisions.
type refUpdate struct{ local, remoteRef, old string }

// ReadPush finds out what is being pushed. git lists that on the hook's input.
// Where another program has taken the list, pre-commit's variables and git's own
// command line stand in for it.
func ReadPush(repo *gitsafe.Repo, call PushCall) (Push, error) {
	objects, err := repo.OpenStore("")
	if err != nil {
		return Push{}, fmt.Errorf("open the repository's objects: %w", err)
	}
	defer objects.Close()
	list, isConnected, err := readShared(repo, call.Input)
	if err != nil {
		return Push{}, fmt.Errorf("read what git is about to push: %w", err)
	}
	updates := parseList(string(list))
	remote := cmp.Or(call.Remote, call.Getenv("PRE_COMMIT_REMOTE_NAME"))
	command, isRunByGit := runningPush(repo)
	if isRunByGit {
		remote = cmp.Or(remote, command.remote)
	}

	if len(updates) == 0 {
		updates = fromPreCommit(call.Getenv)
		isWithheld := !isConnected || len(updates) > 0 || isTakenFirst(repo)
		if isWithheld && isRunByGit {
			named, err := command.updates(objects)
			if err != nil {
				return Push{}, err
			}
			updates = mergeByRef(updates, named)
		}
	}
	return resolvePush(repo, objects, remote, updates)
}

func parseList(list string) []refUpdate {
	var updates []refUpdate
	for line := range strings.Lines(list) {
		// Local ref, local object, remote ref, remote object. The first is as the user
		// typed it, and may have spaces.
		fields := strings.Fields(line)
		if len(fields) >= 4 {
			fields = fields[len(fields)-3:]
			updates = append(updates, refUpdate{local: fields[0], remoteRef: fields[1], old: fields[2]})
		}
	}
	return updates
}

// fromPreCommit returns the one ref of which the pre-commit framework tells its hooks.
func fromPreCommit(getenv func(string) string) []refUpdate {
	local := cmp.Or(getenv("PRE_COMMIT_TO_REF"), getenv("PRE_COMMIT_LOCAL_BRANCH"))
	if local == "" {
		return nil
	}
	return []refUpdate{{local: local, remoteRef: getenv("PRE_COMMIT_REMOTE_BRANCH"), old: getenv("PRE_COMMIT_FROM_REF")}}
}

// mergeByRef adds those of more that are for other refs of the remote.
func mergeByRef(updates, more []refUpdate) []refUpdate {
	for _, next := range more {
		if !slices.ContainsFunc(updates, func(u refUpdate) bool { return u.remoteRef == next.remoteRef }) {
			updates = append(updates, next)
		}
	}
	return updates
}

func resolvePush(repo *gitsafe.Repo, objects *gitsafe.Store, remote string, updates []refUpdate) (Push, error) {
	var push Push
	for _, u := range updates {
		old, err := objects.Resolve(u.old)
		if err == nil { // otherwise there is none here to compare with
			push.OnRemote = append(push.OnRemote, old)
		}
		isDeletion := strings.Trim(u.local, "0") == ""
		if isDeletion || strings.HasPrefix(u.remoteRef, "refs/notes/") {
			continue
		}
		commit, err := objects.Resolve(u.local)
		if problem.Is[*gitsafe.RepoError](err) && isObject(objects, u.local) {
			continue // it leads to a blob or a tree
		}
		if err != nil {
			return Push{}, err
		}
		push.Updates = append(push.Updates, Update{Commit: commit, Old: old})
	}
	tracked, err := trackedCommits(repo, remote)
	push.OnRemote = append(push.OnRemote, withoutStale(objects, tracked, remote, updates)...)
	return push, err
}

// withoutStale drops the tips of remote-tracking branches that, as git has just
// found, the remote does not have: it may be another than at the last fetch.
func withoutStale(objects *gitsafe.Store, tips []gitsafe.Hash, remote string, updates []refUpdate) []gitsafe.Hash {
	for _, u := range updates {
		if u.old != (gitsafe.Hash{}).String() {
			continue
		}
		if stale, err := objects.Resolve(trackingBranch(remote, u.remoteRef)); err == nil {
			tips = slices.DeleteFunc(tips, func(tip gitsafe.Hash) bool { return tip == stale })
		}
	}
	return tips
}

func isObject(objects *gitsafe.Store, name string) bool {
	var hash gitsafe.Hash
	return hash.UnmarshalText([]byte(name)) == nil && objects.Has(hash)
}

const trackingPrefix = "refs/remotes/"

func trackingBranch(remote, remoteRef string) string {
	return trackingPrefix + remote + "/" + history.ShortName(remoteRef)
}

// trackedCommits returns the tips of a remote's branches as they were last
// fetched. Remote is its name or its URL. If that is empty, all remotes count.
func trackedCommits(repo *gitsafe.Repo, remote string) ([]gitsafe.Hash, error) {
	refs, err := repo.Refs(trackingPrefix)
	if err != nil {
		return nil, fmt.Errorf("list the remote's branches: %w", err)
	}
	var tips []gitsafe.Hash
	for ref, tip := range refs {
		branch := strings.TrimPrefix(ref, trackingPrefix)
		name, _, _ := strings.Cut(branch, "/")
		if remote == "" || strings.HasPrefix(branch, remote+"/") || repo.ConfigValue("remote."+name+".url") == remote {
			tips = append(tips, tip)
		}
	}
	return tips, nil
}
