package task

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree"
)

// A scratch is where real git runs for taskr: confined, with none of the
// settings' grants and no configuration.
type scratch struct {
	*Project
	path  string
	store *gitsafe.Store
	box   *confine.Sandbox
}

// newScratch works on a private git directory, or on a new one if that is empty.
func (p *Project) newScratch(store *gitsafe.Store, gitDir string) (*scratch, error) {
	policy, err := p.newPolicy(nil)
	if err := errors.Join(err, os.MkdirAll(p.dir+"/scratch", 0o700)); err != nil {
		return nil, err
	}
	s := &scratch{Project: p, store: store}
	if s.path, err = os.MkdirTemp(p.dir+"/scratch", ""); err != nil {
		return nil, err
	}
	layout := confine.Layout{
		Dir: s.path, Home: s.path, State: p.dir, Read: store.Dirs(),
		Env: []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C"},
	}
	if gitDir != "" {
		layout.Write, layout.Env = []string{gitDir}, append(layout.Env, "GIT_DIR="+gitDir)
	}
	if s.box, err = policy.Sandbox(layout); err != nil {
		s.close()
	}
	return s, err
}

func (s *scratch) close() { _ = worktree.RemoveAll(s.path) }

var errGit = errors.New("git in the sandbox failed")

func (s *scratch) git(ctx context.Context, c confine.Command, args ...string) (exitCode int, err error) {
	var complaint bytes.Buffer
	c.Args, c.Stderr, c.Timeout = append([]string{"git"}, args...), &capped{&complaint, 4 << 10}, cmp.Or(c.Timeout, 10*time.Minute)
	result, err := s.box.Run(ctx, c)
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%w: git %s: %s", errGit, args[0], cmp.Or(strings.TrimSpace(complaint.String()), "it did not finish"))
	}
	return result.ExitCode, err
}

// askHash runs a quick git command that prints at most one hash.
func (s *scratch) askHash(args ...string) ([]byte, error) {
	var line bytes.Buffer
	_, err := s.git(context.Background(), confine.Command{Stdout: &capped{&line, 64}, Timeout: 10 * time.Second}, args...)
	return line.Bytes(), err
}

// capped fails once it has had its fill.
type capped struct {
	io.Writer
	left int64
}

func (c *capped) Write(p []byte) (int, error) {
	if c.left -= int64(len(p)); c.left < 0 {
		return 0, gitsafe.ErrTooLarge
	}
	return c.Writer.Write(p)
}

// fetch imports a commit that exists in the scratch's git directory.
func (s *scratch) fetch(ctx context.Context, tip gitsafe.Hash, known ...gitsafe.Hash) error {
	revisions := tip.String() + "\n"
	for _, h := range known {
		revisions += "^" + h.String() + "\n"
	}
	limit := cmp.Or(s.user.Limits.Pack, 4<<30)
	reader, writer := io.Pipe()
	imported := make(chan error, 1)
	go func() {
		err := s.store.Import(reader, limit, tip, known...)
		reader.Close()
		imported <- err
	}()
	_, err := s.git(ctx, confine.Command{Stdin: strings.NewReader(revisions), Stdout: writer, Timeout: 5 * time.Minute},
		"pack-objects", "--revs", "--stdout", "--local", "--window=0", "--no-reuse-delta", "-q")
	writer.Close()
	importErr := <-imported
	if errors.Is(importErr, gitsafe.ErrTooLarge) {
		return fmt.Errorf("%w of %d bytes (limits.pack in your own settings)", importErr, limit)
	}
	if err == nil || importErr != nil && !errors.Is(importErr, io.EOF) && errors.Is(err, errGit) {
		return importErr
	}
	return err
}

// prepare gives a new scratch a git directory and the attributes of a commit,
// which name git's built-in merge drivers.
func (s *scratch) prepare(p gitsafe.Private) error {
	tree, err := treeOf(s.store, p.Head)
	if e, _ := s.store.Lookup(tree, ".gitattributes"); err == nil && e.Mode.IsFile() {
		data, _ := s.store.Blob(e.Hash)
		err = os.WriteFile(s.path+"/.gitattributes", data, 0o600)
	}
	return errors.Join(err, s.store.WritePrivate(s.path+"/.git", p))
}

// A side is one of a merge's two commits, and its label in conflict markers.
type side struct {
	label  string
	commit gitsafe.Hash
}

// mergeTrees returns the merged tree, with markers in the conflicted paths.
func (p *Project) mergeTrees(ctx context.Context, store *gitsafe.Store, ours, theirs side) (tree gitsafe.Hash, conflicts []string, err error) {
	s, err := p.newScratch(store, "")
	if err != nil {
		return tree, nil, err
	}
	defer s.close()
	refs := map[string]gitsafe.Hash{"refs/tags/" + ours.label: ours.commit, "refs/tags/" + theirs.label: theirs.commit}
	if err := s.prepare(gitsafe.Private{Head: ours.commit, Refs: refs}); err != nil {
		return tree, nil, err
	}
	var out bytes.Buffer
	code, err := s.git(ctx, confine.Command{Stdout: &out, Env: []string{"GIT_ATTR_SOURCE=HEAD"}},
		"merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours.label, theirs.label)
	fields := strings.Split(strings.TrimRight(out.String(), "\x00"), "\x00")
	const conflicted, unknownOption = 1, 129
	if code == unknownOption {
		return tree, nil, usage("this git cannot merge without a worktree", "install git 2.38 or later")
	}
	if tree.UnmarshalText([]byte(fields[0])) != nil || tree.IsZero() || err != nil && code != conflicted {
		return tree, nil, cmp.Or(err, errGit)
	}
	if conflicts = fields[1:]; code == conflicted && len(conflicts) == 0 {
		conflicts = []string{"a renamed directory"}
	}
	// A commit for git to pack: it finds it through the borrowed objects.
	carrier, err := store.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{ours.commit, theirs.commit}, Message: "merge"})
	if err != nil {
		return tree, nil, err
	}
	return tree, conflicts, s.fetch(ctx, carrier, ours.commit, theirs.commit)
}

// Diff writes what a task has changed, as git diff does, and returns its status.
func (p *Project) Diff(ctx context.Context, name string, w io.Writer, stat bool) (Status, error) {
	t, err := p.open(name)
	if err != nil {
		return Status{}, err
	}
	defer t.close()
	if err := t.refresh(); err != nil {
		return Status{}, err
	}
	s, err := p.newScratch(t.store, "")
	if err != nil {
		return Status{}, err
	}
	defer s.close()
	// With no attributes, so that a task cannot have its changes shown as binary.
	if err := t.store.WritePrivate(s.path+"/.git", gitsafe.Private{Head: t.Base}); err != nil {
		return Status{}, err
	}
	form := "--patch"
	if stat {
		form = "--stat"
	}
	_, err = s.git(ctx, confine.Command{Stdout: w}, "diff", form, "--find-renames", t.Base.String(), t.Head.String())
	return t.status(), err
}
