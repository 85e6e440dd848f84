package main

import (
	endian "encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// A point is the moment before taskr changes a file: the nth time that it
// makes some change, such as "rename tasks/t/record.json". Points come from
// tracing its system calls, so the binary needs no hook, and a new write is a
// new point by itself.
type point struct {
	change string
	nth    int
}

func (p point) String() string { return fmt.Sprintf("%s #%d", p.change, p.nth) }

// pointsOf runs taskr to its end, which must be a success, and returns the points that it passed.
func pointsOf(r *gittest.Repo, program string, args ...string) []point {
	r.Helper()
	var points []point
	followPoints(r, program, args, func(p point) bool {
		points = append(points, p)
		return false
	})
	return points
}

// killAt runs taskr and kills it at a point. It reports false if taskr succeeded without coming there.
func killAt(r *gittest.Repo, at point, program string, args ...string) (killed bool) {
	r.Helper()
	return followPoints(r, program, args, func(p point) bool { return p == at })
}

func followPoints(r *gittest.Repo, program string, args []string, stop func(point) bool) (killed bool) {
	r.Helper()
	output, err := os.Create(filepath.Join(r.TempDir(), "output"))
	r.Must(err)
	defer output.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir = r.Dir
	cmd.Env = r.Env
	cmd.Stdout = output
	cmd.Stderr = output

	repo, err := filepath.EvalSymlinks(r.Dir)
	r.Must(err)
	seen := map[string]int{}
	status, err := trace(cmd, func(c call) bool {
		operation, path := changeBy(c)
		name, ours := stableName(repo, path)
		if !ours {
			return false
		}
		change := operation + " " + name
		seen[change]++
		killed = stop(point{change, seen[change]})
		return killed
	})
	if errors.Is(err, unix.EPERM) {
		gittest.Lacks(r, "ptrace: "+err.Error())
	}
	r.Must(err)
	if !killed && status != 0 {
		text, _ := os.ReadFile(output.Name()) // only for the message
		r.Fatalf("taskr %q ended with wait status %#x:\n%s", args, status, text)
	}
	return killed
}

// changeBy returns what a system call does to which file. The path is empty
// for one that changes none. These are the calls that Go makes on Linux.
func changeBy(c call) (operation, path string) {
	const changesFile = unix.O_CREAT | unix.O_TRUNC
	switch c.number {
	case unix.SYS_OPENAT:
		if c.args[2]&changesFile != 0 {
			return "create", c.pathAt(0)
		}
	case unix.SYS_OPENAT2:
		flags := c.word(c.args[2]) // the first field of struct open_how
		if endian.NativeEndian.Uint64(flags[:])&changesFile != 0 {
			return "create", c.pathAt(0)
		}
	case unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITE64, unix.SYS_SENDFILE:
		return "write", c.file(0)
	case unix.SYS_COPY_FILE_RANGE, unix.SYS_SPLICE:
		return "write", c.file(2)
	case unix.SYS_FTRUNCATE:
		return "truncate", c.file(0)
	case unix.SYS_FCHMOD:
		return "chmod", c.file(0)
	case unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2:
		return "chmod", c.pathAt(0)
	case unix.SYS_MKDIRAT:
		return "mkdir", c.pathAt(0)
	case unix.SYS_UNLINKAT:
		if c.args[2]&unix.AT_REMOVEDIR != 0 {
			return "rmdir", c.pathAt(0)
		}
		return "remove", c.pathAt(0)
	case unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2:
		return "rename", c.pathAt(2)
	case unix.SYS_LINKAT:
		return "link", c.pathAt(2)
	case unix.SYS_SYMLINKAT:
		return "symlink", c.pathAt(1)
	}
	return "", ""
}

var (
	// repoState matches the part of a path that leads to a repository's state.
	repoState = regexp.MustCompile(`^\.\./state/repos/[^/]+/`)
	// varying matches what differs from run to run or from file to file: a
	// loose object, a word of crypto/rand.Text, a hash, and a number.
	varying = regexp.MustCompile(`\b[0-9a-f]{2}(/[0-9a-f]{38})?$|[A-Za-z2-7]{26}|[0-9a-f]{8,}|[0-9]+`)
)

// stableName shortens the path of one of the user's files to a name that is
// the same in every run: "tasks/t/work/d/*", ".git/objects/*". It reports false
// for any other path, such as a pipe's.
func stableName(repo, path string) (name string, ours bool) {
	name, err := filepath.Rel(repo, path)
	if err != nil || strings.HasPrefix(name, "../../") {
		return "", false
	}
	return varying.ReplaceAllString(repoState.ReplaceAllString(name, ""), "*"), true
}

// samplePoints picks up to n points, each of another change. A change that is
// made once is thus as likely as one that is made for every file.
func samplePoints(points []point, n int, seed uint64) []point {
	counts := map[string]int{}
	for _, p := range points {
		counts[p.change] = p.nth
	}
	dice := rand.New(rand.NewPCG(seed, 0))
	changes := slices.Sorted(maps.Keys(counts))
	dice.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
	var sample []point
	for _, change := range changes[:min(n, len(changes))] {
		sample = append(sample, point{change, 1 + dice.IntN(counts[change])})
	}
	return sample
}

// The record is written before the branch exists, so a kill between the two leaves only the record.
func TestKillComesJustBeforeItsPoint(t *testing.T) {
	const branch = "git for-each-ref --format='%(refname)' refs/heads/taskr"
	r := newRepo(t, "full")
	r.Commit()
	if !killAt(r, point{"rename .git/refs/heads/taskr/t", 1}, binary(), "start", "t", "--no-agent") {
		t.Fatal("the branch was never written")
	}
	r.Want("", branch)
	r.Sh("test -s .git/refs/heads/taskr/t.lock; test -s ../state/repos/*/tasks/t/record.json")

	if killAt(r, point{"rename nothing", 1}, binary(), "start", "u", "--no-agent") {
		t.Fatal("it was killed at a point that it does not have")
	}
	r.Sh(branch + " | grep taskr/u")
}
