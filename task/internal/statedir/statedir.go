// Package statedir names everything that taskr stores: each path below
// TASKR_HOME, each ref, and each lock. The names are stored state, which later
// releases must find again. docs/architecture.md has the table.
package statedir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/lock"
)

// Home is TASKR_HOME, as an absolute path without links.
type Home string

// Keys is the directory that `taskr login` writes.
func (h Home) Keys() string { return filepath.Join(string(h), "keys") }

// Slots is the directory of the locks by which all processes share the gates' jobs.
func (h Home) Slots() string { return filepath.Join(string(h), "slots") }

// TrustFile is the file whose existence says that the user has accepted a text of grants.
func (h Home) TrustFile(grants string) string {
	return filepath.Join(string(h), "trust", fmt.Sprintf("%x", sha256.Sum256([]byte(grants))))
}

func (h Home) repos() string { return filepath.Join(string(h), "repos") }

// MoveLock is held while a repository that has moved takes over its state.
func (h Home) MoveLock() lock.Lock {
	return lock.New(filepath.Join(string(h), "locks"), "move", "another taskr that is following a repository to its new path")
}

// Locate reports whether a path without links lies in some repository's state.
// If it lies in a task's directory, it returns that too.
func (h Home) Locate(path string) (task Task, inState bool) {
	rest, inState := Below(h.repos(), path)
	if !inState {
		return "", false
	}
	parts := strings.Split(rest, "/")
	if len(parts) < 3 || parts[1] != tasksDir {
		return "", true
	}
	return Task(filepath.Join(h.repos(), parts[0], tasksDir, parts[2])), true
}

// Repo is the directory of one repository's state.
type Repo string

const tasksDir = "tasks"

func (r Repo) join(names ...string) string {
	return filepath.Join(string(r), filepath.Join(names...))
}

// Tasks is the directory that holds each task's.
func (r Repo) Tasks() string { return r.join(tasksDir) }

// Task returns the directory of the task with a name.
func (r Repo) Task(name string) Task { return Task(r.join(tasksDir, TaskID(name))) }

// Queues holds a directory for each batch that is under way, with a file for each task that it has yet to finish.
func (r Repo) Queues() string { return r.join("queues") }

// Removing is where a task's directory is while it is being removed.
func (r Repo) Removing() string { return r.join("removing") }

// Removed is where the remains of a task's directory wait for `taskr restore`.
func (r Repo) Removed() string { return r.join("removed") }

// Journal is the file that describes a landing while it changes the user's files.
func (r Repo) Journal() string { return r.join("landing.json") }

// MissingObjects is the directory that notes the objects which a checkout had to do without.
func (r Repo) MissingObjects() string { return r.join("lacking") }

// Passes is the directory of the clean passes.
func (r Repo) Passes() string { return r.join("verdicts") }

// Scratch holds a directory for each run of confined git, and for each dry run.
func (r Repo) Scratch() string { return r.join("scratch") }

// IsDiskFull reports whether there is too little room left for a small snapshot. It
// tries, since free blocks say nothing of a quota.
func (r Repo) IsDiskFull() bool {
	const room = 1 << 20
	fd, err := unix.Open(string(r), unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return IsNoSpace(err)
	}
	defer unix.Close(fd)
	return IsNoSpace(unix.Fallocate(fd, 0, 0, room))
}

// IsNoSpace reports whether an error is that of a full disk or quota.
func IsNoSpace(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// NewScratch makes a directory below [Repo.Scratch], which the caller is to remove.
func (r Repo) NewScratch() (string, error) {
	if err := os.MkdirAll(r.Scratch(), 0o700); err != nil {
		return "", fmt.Errorf("make a scratch directory: %w", err)
	}
	path, err := os.MkdirTemp(r.Scratch(), "")
	if err != nil {
		return "", fmt.Errorf("make a scratch directory: %w", err)
	}
	return path, nil
}

// GateDirRoots are the directories that hold the gate checkouts which belong to no task.
func (r Repo) GateDirRoots() []string { return []string{r.join("checkouts"), r.join("revs")} }

// CheckoutGates is where the gates check the user's checkout at root.
func (r Repo) CheckoutGates(root string) GateDir {
	return GateDir(r.join("checkouts", uniqueName(filepath.Base(root), root)))
}

// RevisionGates is where the gates check a commit.
func (r Repo) RevisionGates(commit gitsafe.Hash) GateDir {
	return GateDir(r.join("revs", fmt.Sprintf("%.8x", commit[:])))
}

// uniqueName is a readable name, followed by a digest of what it stands for.
func uniqueName(name, identity string) string {
	return fmt.Sprintf("%s-%.4x", slug(name), sha256.Sum256([]byte(identity)))
}

// slug makes a name short, and safe as one element of a path.
func slug(name string) string {
	const (
		maxLength = 48
		allowed   = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	)
	plain := strings.Map(func(r rune) rune {
		if strings.ContainsRune(allowed, r) {
			return r
		}
		return '-'
	}, name)
	return plain[:min(len(plain), maxLength)]
}
