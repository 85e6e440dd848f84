package task

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/worktree"
)

// A site is a gate checkout with its private home and caches, and the tree that it is to hold.
type site struct {
	*Project
	config *config
	path   string
	store  *gitsafe.Store

	// commit is the private HEAD. If it has another tree, one is made on top of it.
	commit, tree, base gitsafe.Hash
	task, target       string
	attempt            int
	// shownAs replaces the checkout's path in the logs.
	shownAs string
	work    *worktree.Dir
	release func()
}

func (p *Project) checkoutSite() string {
	return fmt.Sprintf("%s/checkouts/%s-%.4x", p.dir, slug(filepath.Base(p.repo.Root)), sha256.Sum256([]byte(p.repo.Root)))
}

func (p *Project) revisionSite(commit gitsafe.Hash) string {
	return fmt.Sprintf("%s/revs/%.8x", p.dir, commit[:])
}

func (p *Project) newSite(c *config, path, objects string) (*site, error) {
	s := &site{Project: p, config: c, path: path, target: c.repo.Branch(), shownAs: c.repo.Root}
	var err error
	if s.release, err = p.locks.Share("snapshots"); err != nil {
		return nil, err
	}
	if s.store, err = c.repo.OpenStore(objects); err != nil {
		s.release()
	}
	return s, err
}

func (p *Project) newCheckoutSite(c *config) (*site, error) {
	return p.newSite(c, p.checkoutSite(), p.checkoutSite()+"/objects")
}

// close is for a site from newSite, which keeps gc from the stores while it is open.
func (s *site) close() {
	s.store.Close()
	s.release()
}

// site returns the task's own, for its files as last settled. It shares the task's store.
func (t *handle) site(c *config) *site {
	return &site{
		Project: t.Project, config: c, path: t.path + "/gate", store: t.store, commit: t.Head, tree: t.Tree, base: t.Base,
		task: t.Name, target: t.Target, attempt: t.Attempts, shownAs: t.path + "/work",
	}
}

// currentSite is site for the task's files as they are, or for the user's index there.
func (t *handle) currentSite(c *config, staged bool) (s *site, err error) {
	var tree gitsafe.Hash
	if staged {
		tree, err = t.worktree().Staged(t.Tree)
	} else {
		tree, err = t.current()
	}
	s = t.site(c)
	s.tree = tree
	return s, err
}

func (s *site) checkoutDir() *worktree.Dir {
	return s.openDir(s.repo, s.store, s.repo.Root, s.checkoutSite()+"/snapshot", "", nil)
}

// holdCheckout makes the user's files, or their index, the tree under test.
func (s *site) holdCheckout(ctx context.Context, staged bool) (err error) {
	if s.repo.Root == "" {
		return usage("a bare repository has no files to check", "change to one of its worktrees, or give --rev")
	}
	if s.commit, err = s.repo.Ref("HEAD"); err != nil {
		return err
	}
	if s.commit.IsZero() && !staged {
		_, err := s.store.Resolve("HEAD")
		return err
	}
	head, err := treeOf(s.store, s.commit)
	if err != nil {
		return err
	}
	if s.base = s.commit; staged {
		s.tree, err = s.checkoutDir().Staged(head)
		return err
	}
	release, err := s.locks.Wait(ctx, "snapshot "+s.repo.Root)
	if err != nil {
		return err
	}
	defer release()
	s.tree, err = s.checkoutDir().SnapshotCheckout(head)
	return err
}

func (s *site) worktree() *worktree.Dir {
	if s.work == nil {
		s.work = s.openDir(s.config.repo, s.store, s.path+"/work", s.path+"/meta", s.task, s.config.copyPaths())
	}
	return s.work
}

// siteParts are what a reset removes. The state goes first, so that what is left of a site never counts as set up.
func siteParts() []string { return []string{"state.json", "meta", "work", "home", "layers"} }

// Reset implements [gate.Checkout].
func (s *site) Reset() (err error) {
	s.work = nil
	for _, path := range under(s.path, siteParts()) {
		err = errors.Join(err, worktree.RemoveAll(path))
	}
	return err
}

// Sync implements [gate.Checkout].
func (s *site) Sync() (*confine.Sandbox, error) {
	// A sync would not write again what was once left empty.
	arrived, marker := s.arrived(), s.path+"/meta/arrived"
	if known, _ := os.ReadFile(marker); string(known) != arrived {
		if err := errors.Join(s.Reset(), os.MkdirAll(s.path+"/meta", 0o700), os.WriteFile(marker, []byte(arrived), 0o600)); err != nil {
			return nil, err
		}
	}
	dir := s.worktree()
	if err := dir.Sync(s.tree); err != nil {
		return nil, err
	}
	head, err := s.head()
	if err != nil {
		return nil, err
	}
	refs, err := visibleRefs(s.repo, s.target)
	if err == nil {
		err = dir.WritePrivate(gitsafe.Private{Head: head, Refs: refs})
	}
	for _, file := range s.config.copies {
		err = errors.Join(err, file.put(dir, in(s.store, s.tree)))
	}
	if err != nil {
		return nil, err
	}
	access, err := dir.Arm(true)
	if err != nil {
		return nil, err
	}
	layout, err := s.layout(s.config, s.path, dir.Path)
	if err != nil {
		return nil, err
	}
	layout.Alias = s.insidePath()
	layout.Env = append(layout.Env, "TASKR_TASK="+s.task, fmt.Sprint("TASKR_ATTEMPT=", max(s.attempt, 1)))
	return s.config.policy.Sandbox(withAccess(layout, access))
}

func (s *site) arrived() string {
	return worktree.Arrived(worktree.Config{Repo: s.config.repo, Store: s.store, Lacking: s.lacking()})
}

// insidePath is where gates see the checkout. Some tools, such as Express's
// sendFile, skip every file below a hidden directory like ~/.local.
func (s *site) insidePath() string {
	if s.config.policy.Isolation() != confine.Full {
		return s.path + "/work"
	}
	return strings.ReplaceAll(s.path, "/.", "/_") + "/work"
}

func (s *site) head() (gitsafe.Hash, error) {
	if tree, err := treeOf(s.store, s.commit); err != nil || tree == s.tree {
		return s.commit, err
	}
	c := gitsafe.Commit{Tree: s.tree, Message: "Uncommitted changes"}
	if !s.commit.IsZero() {
		c.Parents = []gitsafe.Hash{s.commit}
	}
	return s.store.WriteCommit(c)
}

// Drift implements [gate.Checkout].
func (s *site) Drift() (bool, int, error) {
	drift, err := s.worktree().Drift()
	return drift.Tracked, drift.Strays, err
}

// Restore implements [gate.Checkout].
func (s *site) Restore() error { return s.worktree().Restore(s.tree) }

func (s *site) request(plan *gate.Plan) gate.Request {
	return gate.Request{
		Plan: plan, Policy: s.config.policy, Checkout: s, Tree: s.tree.String(), Base: s.base.String(),
		Files: s.files, Changed: s.changed, Context: s.keyContext(),
		Dir: s.path, Store: s.dir + "/verdicts", Slots: s.home + "/slots", Capacity: s.jobs(),
		LogLimit: s.user.Limits.Log, Rename: [2]string{s.insidePath(), s.shownAs},
		Report: func(r gate.Result) { s.emit(Event{Task: s.task, Gate: &r}) },
	}
}

func (s *site) files() ([]gate.File, error) {
	entries, err := s.store.Files(s.tree)
	files := make([]gate.File, len(entries))
	for i, e := range entries {
		files[i] = gate.File{Path: e.Name, ID: string(append(e.Hash[:], byte(e.Mode>>12), byte(e.Mode)))}
	}
	return files, err
}

func (s *site) changed(since string) (paths []string) {
	var tree gitsafe.Hash
	if tree.UnmarshalText([]byte(since)) != nil {
		return nil
	}
	changes, _ := s.store.Diff(tree, s.tree)
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return paths
}

// keyContext digests what a gate sees beside the tree and the policy.
func (s *site) keyContext() map[string]string {
	copies := sha256.New()
	for _, file := range s.config.copies {
		fmt.Fprintf(copies, "%q %o %x\n", file.path, file.mode, sha256.Sum256(file.data))
	}
	l, _ := s.layout(s.config, "", "")
	delete(l.Files, ".config/git/config")
	tools := fmt.Sprint(l.Caches, l.Env, l.Files, l.MavenSettings)
	for _, e := range l.Endpoints {
		tools += e.Upstream.String()
	}
	git := s.config.repo.Settings()
	return map[string]string{
		"a submodule or an LFS file": s.arrived(),
		"a copied file":              fmt.Sprintf("%x", copies.Sum(nil)),
		"the tools' settings":        fmt.Sprintf("%x", sha256.Sum256([]byte(tools))),
		"git's settings":             fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, git.AutoCRLF, git.EOL, git.Filters, git.GlobalAttributes, git.InfoAttributes))),
	}
}

// check waits until the site is free.
func (s *site) check(ctx context.Context, r gate.Request) (gate.Verdict, error) {
	release, err := s.locks.Try("site " + s.path)
	if errors.Is(err, lock.ErrHeld) {
		s.notice(s.task)("waiting for another taskr that uses the same gate checkout")
		release, err = s.locks.Wait(ctx, "site "+s.path)
	}
	if err != nil {
		return gate.Verdict{}, err
	}
	defer release()
	s.work = nil
	_ = os.Chtimes(s.path, time.Time{}, time.Now()) // for gc
	v, err := gate.Check(ctx, r)
	return v, s.config.Locate(err)
}
