package refs

import (
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"
)

// LockSuffix makes the name of a file into that of its lock.
const LockSuffix = ".lock"

// ValidName applies the rules of git check-ref-format --allow-onelevel, and
// also refuses a name whose lock file would be too long for the file system.
//
// [plumbing.ReferenceName.Validate] would hide refs that git makes and reads,
// such as ORIG_HEAD, refs/heads/a/@ and refs/tags/-rc.
func ValidName(name plumbing.ReferenceName) bool {
	text := name.String()
	if strings.ContainsFunc(text, forbiddenInName) {
		return false
	}
	if strings.Contains(text, "..") || strings.Contains(text, "@{") || strings.HasSuffix(text, ".") {
		return false
	}
	for component := range strings.SplitSeq(text, "/") {
		if !validComponent(component) {
			return false
		}
	}
	return true
}

func forbiddenInName(r rune) bool {
	const del = 0x7f
	return r <= ' ' || r == del || strings.ContainsRune(`~^:?*[\`, r)
}

func validComponent(component string) bool {
	if component == "" || len(component)+len(LockSuffix) > unix.NAME_MAX {
		return false
	}
	return !strings.HasPrefix(component, ".") && !strings.HasSuffix(component, LockSuffix)
}

// IsShared reports whether all of a repository's worktrees share a ref. Others,
// such as HEAD, belong to one worktree.
func IsShared(name plumbing.ReferenceName) bool { return strings.HasPrefix(name.String(), "refs/") }
