package gitsafe

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/taskr-dev/taskr/gitsafe/internal/refs"
)

// maxSandboxReflogSize holds about 50,000 entries.
const maxSandboxReflogSize = 8 << 20

// Move is one entry of a reflog. Git may have pruned its commits since.
type Move struct {
	From, To Hash
	// Reason is git's, such as "commit: Fix the login" or "checkout: moving from a to b".
	Reason string
	// Time is exact to the second.
	Time time.Time
}

// Reflog returns the moves of HEAD or of a full ref name, oldest first, as far as git has kept them.
func (r *Repo) Reflog(name string) []Move {
	ref := plumbing.ReferenceName(name)
	if ref != plumbing.HEAD && !refs.ValidName(ref) {
		return nil
	}
	return parseReflog(readOptional(r.reflogPath(ref)))
}

// PrivateReflog is [Repo.Reflog] for HEAD of a sandbox git directory.
func PrivateReflog(dir string) []Move {
	return parseReflog(string(readSandboxFile(dir, "logs/HEAD", maxSandboxReflogSize)))
}

// parseReflog skips the lines that are damaged, as git does.
func parseReflog(text string) []Move {
	var moves []Move
	for line := range strings.Lines(text) {
		header, reason, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		fields := strings.SplitN(header, " ", 3)
		if len(fields) < 3 {
			continue
		}
		from, fromIsValid := refs.ParseHash(fields[0])
		to, toIsValid := refs.ParseHash(fields[1])
		if !fromIsValid || !toIsValid {
			continue
		}
		var mover object.Signature
		mover.Decode([]byte(fields[2]))
		moves = append(moves, Move{From: Hash(from), To: Hash(to), Reason: reason, Time: mover.When})
	}
	return moves
}

// Attach makes the checkout's HEAD name a branch. It touches neither the index nor the files.
func (r *Repo) Attach(branch string) error {
	lock, err := r.lock(r.gitPath("HEAD"))
	if err != nil {
		return err
	}
	defer lock.release()
	if err := lock.write([]byte(symbolicRefText(branch))); err != nil {
		return fmt.Errorf("put HEAD on %s: %w", shortBranchName(branch), err)
	}
	return lock.commit()
}
