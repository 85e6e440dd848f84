package record

import (
	"fmt"

	"github.com/taskr-dev/taskr/gitsafe"
)

// Unfinished is a state that git in the sandbox was left in, and in which the
// task's files are not its result. The zero value means that there is none.
type Unfinished struct {
	// Left completes the words "the agent left".
	Left string `json:"left"`
	// Advice tells the agent what to do.
	Advice string `json:"advice"`
	// WayOut is a git command by which the user can end the state.
	WayOut string `json:"way_out"`
}

// IsZero reports whether git is in order.
func (u Unfinished) IsZero() bool { return u == Unfinished{} }

// UnfinishedOperation describes a git command, such as rebase, that is under way. It takes "" for none.
func UnfinishedOperation(command string) Unfinished {
	left := "a git " + command + " unfinished"
	switch command {
	case "":
		return Unfinished{}
	case "bisect":
		return Unfinished{Left: left, Advice: "End it with `git bisect reset`.", WayOut: "git bisect reset"}
	}
	return Unfinished{Left: left, Advice: "Complete it or abort it.", WayOut: "git " + command + " --abort"}
}

// UnmergedPaths describes conflicts in the index, as `git stash pop` or `git merge --squash` leave them.
func UnmergedPaths(paths []string) Unfinished {
	const shown = 10
	list := gitsafe.JoinPaths(paths[:min(len(paths), shown)])
	if len(paths) > shown {
		list += fmt.Sprintf(" and %d more", len(paths)-shown)
	}
	return Unfinished{
		Left:   "unmerged paths in git's index: " + list,
		Advice: "Resolve the conflicts, remove every marker, and `git add` the files.",
		WayOut: "git add --update",
	}
}

// AwayFromBranch describes a HEAD that lacks commits of the task's branch. Its files would undo those.
func AwayFromBranch(branch string, head gitsafe.Hash) Unfinished {
	return Unfinished{
		Left:   fmt.Sprintf("HEAD at %.12s, which lacks commits of the task's branch", head),
		Advice: fmt.Sprintf("Only %s counts. Switch back to it, and merge or cherry-pick what you want to keep.", branch),
		WayOut: "git switch " + branch,
	}
}

// CommitsOnTarget describes work on the sandbox's copy of the target, which is never read back.
func CommitsOnTarget(target, branch string) Unfinished {
	return Unfinished{
		Left:   "commits on its copy of " + target,
		Advice: fmt.Sprintf("Only %s counts. Merge them into it or, if they are not wanted, keep them with `git branch unwanted %s`.", branch, target),
		WayOut: "git merge --no-edit " + target,
	}
}
