// Package sandboxgit runs real git for taskr: to merge, to print a diff, and to
// read a git directory that confined code has written.
//
// That git is confined too. It has none of the settings' grants and no
// configuration, and it can only read the repository's objects. What it makes
// comes back as a pack, which is checked like any other untrusted input.
package sandboxgit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// Git starts confined git for one repository.
type Git struct {
	Repo *gitsafe.Repo
	Dir  statedir.Repo
	// NewPolicy returns a policy with the given grants.
	NewPolicy func([]confine.Grant) (*confine.Policy, error)
	// PackLimit bounds the bytes that one import unpacks to. Zero means 4 GiB.
	PackLimit int64
}

// quickTimeout is for a command that only looks something up. Confined code can make git wait on a FIFO.
const quickTimeout = 10 * time.Second

// errGit means that git ran and gave up, as opposed to not running at all.
var errGit = errors.New("git in the sandbox failed")

// session is a sandbox for git, in a scratch directory.
type session struct {
	dir       string
	store     *gitsafe.Store
	box       *confine.Sandbox
	packLimit int64
}

// openNew returns a session with a new git directory that borrows the store's objects.
func (g *Git) openNew(store *gitsafe.Store, refs gitsafe.Private) (*session, error) {
	s, err := g.open(store, confine.Layout{})
	if err != nil {
		return nil, err
	}
	if err := store.WritePrivate(filepath.Join(s.dir, ".git"), refs); err != nil {
		s.close()
		return nil, fmt.Errorf("make a scratch git directory: %w", err)
	}
	return s, nil
}

// openExisting returns a session on a git directory that confined code has had.
func (g *Git) openExisting(store *gitsafe.Store, gitDir string) (*session, error) {
	return g.open(store, confine.Layout{Write: []string{gitDir}, Env: []string{"GIT_DIR=" + gitDir}})
}

func (g *Git) open(store *gitsafe.Store, layout confine.Layout) (*session, error) {
	policy, err := g.NewPolicy(nil)
	if err != nil {
		return nil, err
	}
	dir, err := g.Dir.NewScratch()
	if err != nil {
		return nil, err
	}
	s := &session{dir: dir, store: store, packLimit: cmp.Or(g.PackLimit, 4<<30)}
	layout.Dir = dir
	layout.Home = dir
	layout.State = string(g.Dir)
	layout.Read = store.Dirs()
	layout.Env = append(layout.Env, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C")
	s.box, err = policy.Sandbox(layout)
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) close() {
	_ = worktree.RemoveAll(s.dir) // gc takes what is left
}

// run runs git with args, and the streams and timeout of command. A status other than zero is errGit.
func (s *session) run(ctx context.Context, command confine.Command, args ...string) (exitCode int, err error) {
	var complaint bytes.Buffer
	command.Args = append([]string{"git"}, args...)
	command.Stderr = &limitedWriter{to: &complaint, left: 4 << 10}
	command.Timeout = cmp.Or(command.Timeout, 10*time.Minute)
	result, err := s.box.Run(ctx, command)
	if err != nil || result.ExitCode == 0 {
		return result.ExitCode, err
	}
	reason := cmp.Or(strings.TrimSpace(complaint.String()), "it did not finish")
	if result.Overrun.Limit != "" { // that says nothing about the repository, as errGit may
		return result.ExitCode, fmt.Errorf("git %s hit %s", args[0], result.Overrun)
	}
	return result.ExitCode, fmt.Errorf("%w: git %s: %s", errGit, args[0], reason)
}

// askHash runs a quick git command that prints one hash, or nothing.
func (s *session) askHash(ctx context.Context, args ...string) (gitsafe.Hash, error) {
	var line bytes.Buffer
	command := confine.Command{Stdout: &limitedWriter{to: &line, left: 64}, Timeout: quickTimeout}
	if _, err := s.run(ctx, command, args...); err != nil {
		return gitsafe.Hash{}, err
	}
	var hash gitsafe.Hash
	if err := hash.UnmarshalText(bytes.TrimSpace(line.Bytes())); err != nil {
		return gitsafe.Hash{}, fmt.Errorf("read the answer of git %s: %w", args[0], err)
	}
	return hash, nil
}

// limitedWriter fails once it has been given more than left bytes.
type limitedWriter struct {
	to   io.Writer
	left int64
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	w.left -= int64(len(p))
	if w.left < 0 {
		return 0, gitsafe.ErrTooLarge
	}
	return w.to.Write(p)
}
