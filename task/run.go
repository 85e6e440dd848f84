package task

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/protect"
)

// RunOptions describe a command in a snapshot of the checkout.
type RunOptions struct {
	ExecOptions
	// Apply carries the command's changes back, if it succeeds. Approve allows those to protected paths.
	Apply, Approve bool
}

// Run runs a command, after setup, in a copy of the checkout as it stands, or of
// the task that the project was opened in.
func (p *Project) Run(ctx context.Context, o RunOptions) (result confine.Result, err error) {
	if p.inside != "" {
		return p.runInTask(ctx, o)
	}
	c, err := p.config(p.repo)
	if err != nil {
		return result, err
	}
	s, err := p.newCheckoutSite(c)
	if err != nil {
		return result, err
	}
	defer s.close()
	if err := s.holdCheckout(ctx, false); err != nil {
		return result, err
	}
	return s.run(ctx, o)
}

func (p *Project) runInTask(ctx context.Context, o RunOptions) (result confine.Result, err error) {
	if o.Apply {
		return result, usage("--apply is for your checkout, and this is task "+p.inside, "change its files with `taskr exec "+p.inside+" -- CMD`")
	}
	t, c, err := p.openToRun(p.inside)
	if err != nil {
		return result, err
	}
	defer t.close()
	s, err := t.currentSite(c, false)
	if err != nil {
		return result, err
	}
	s.path = fmt.Sprint(p.dir, "/revs/", t.id, ".", t.Created.UnixMilli())
	return s.run(ctx, o)
}

func (s *site) run(ctx context.Context, o RunOptions) (result confine.Result, err error) {
	release, err := s.moveAside()
	if err != nil {
		return result, err
	}
	defer release()
	box, failed, err := gate.Prepare(ctx, s.request(s.config.Plan))
	if err != nil {
		return result, s.config.Locate(err)
	}
	if failed != nil {
		return result, failure("setup failed:\n"+gate.Tail(failed.Log, 4<<10), "its log is "+failed.Log)
	}
	var before gitsafe.Hash // with what setup wrote
	if o.Apply {
		if before, err = s.worktree().Snapshot(s.tree); err != nil {
			return result, err
		}
	}
	result, err = o.run(ctx, s.config, box, s.subdirectory(s.shownAs, in(s.store, s.tree)), "gate")
	if err != nil || !o.Apply {
		return result, err
	}
	if result.ExitCode != 0 {
		s.notice("")("the command failed, so nothing is applied")
		return result, nil
	}
	return result, s.apply(before, o.Approve)
}

// moveAside takes a directory that no other run has, since one may be a server that never ends.
func (s *site) moveAside() (release func(), err error) {
	for i := 0; ; i++ {
		path := fmt.Sprint(s.path, ".run", i)
		if release, err = s.locks.Try("site " + path); !errors.Is(err, lock.ErrHeld) {
			s.path = path
			return release, err
		}
	}
}

func (s *site) apply(before gitsafe.Hash, approve bool) error {
	tree, err := s.worktree().Snapshot(before)
	if err != nil {
		return err
	}
	for _, path := range s.worktree().ChangedSubmodules() {
		s.notice("")("the changes inside the submodule " + path + " are not applied")
	}
	changes, err := s.store.Diff(before, tree)
	if err != nil {
		return err
	}
	if paths := protect.Paths(s.store, tree, changes, protectPatterns(s.repo, s.config)); len(paths) > 0 && !approve {
		return refusal("nothing is applied: the command changed protected paths: "+strings.Join(paths, ", "), "look at them in "+s.path+"/work, then run it again with --approve")
	}
	written := map[string]bool{}
	for _, change := range changes {
		written[change.Path] = true
	}
	skipped, err := s.checkoutDir().Apply(s.tree, tree, func(path string) bool { return written[path] })
	if err != nil {
		return err
	}
	s.notice("")(fmt.Sprintf("applied %d of %d changed files", len(changes)-len(skipped), len(changes)))
	if len(skipped) > 0 {
		return refusal("you changed these meanwhile, so they are left as they are: "+strings.Join(skipped, ", "), "run the command again")
	}
	return nil
}
