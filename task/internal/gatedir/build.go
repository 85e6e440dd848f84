package gatedir

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/layer"
)

// This file builds shared layers, each once. A layer only saves time, so whoever
// cannot have one does without, and meets any fault in a checkout of their own.

// A recipe says which layers would do, and how to build one from the base.
type recipe struct {
	kind layer.Kind
	// key is the same for all layers that differ only in their commit.
	key    string
	setups []string
	serves func(layer.Manifest) bool
}

// failureMemory is how long a failed build is not tried again on the same tree. Its cause may have been the network.
const failureMemory = 10 * time.Minute

// obtain returns an open layer, or nil. Its only error is that of ctx.
func (s *layerSearch) obtain(ctx context.Context, r recipe) (*layer.Layer, error) {
	found, err := s.findOrBuild(ctx, r)
	if ctx.Err() != nil {
		found.Close()
		return nil, ctx.Err()
	}
	if found != nil && found.Failure != "" {
		found.Close()
		s.user.report.Notice(fmt.Sprintf("the %s is not shared: %s", r.kind, found.Failure))
		return nil, nil
	}
	if err != nil && r.kind != layer.Checkout {
		s.user.report.Notice(fmt.Sprintf("the %s is not shared: %v", r.kind, err))
	}
	return found, nil
}

func (s *layerSearch) findOrBuild(ctx context.Context, r recipe) (*layer.Layer, error) {
	answers := func(m layer.Manifest) bool {
		switch {
		case m.Failure == "":
			return r.serves(m)
		case m.IsLasting:
			return s.isInherited(m)
		default:
			return m.Tree == s.base.Tree && time.Since(m.Frozen) < failureMemory
		}
	}
	if found, err := s.find(r.key, answers); err != nil || found != nil {
		return found, err
	}
	dir := s.user.dir
	if r.kind != layer.Checkout {
		// The user may be trying a task's commits on a branch of their own.
		if guest, err := dir.unlandedCommit(s.base.Commit); err != nil || !guest.IsZero() {
			return nil, err
		}
	}
	held, err := dir.pool.Dir.BuildLock(r.key, string(r.kind)).Wait(ctx, s.user.report.Notice)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	if found, err := s.find(r.key, answers); err != nil || found != nil {
		return found, err
	}
	return s.build(ctx, r)
}

// find opens the newest layer under a key that is wanted. It returns nil if there is none.
func (s *layerSearch) find(key string, wanted func(layer.Manifest) bool) (*layer.Layer, error) {
	store := s.user.dir.pool.layers()
	candidates, err := store.List(key)
	if err != nil {
		return nil, err
	}
	for _, candidate := range candidates {
		if !wanted(candidate.Manifest) {
			continue
		}
		if opened, err := store.Open(candidate.Dir.Name()); err == nil { // or else it is being removed
			return opened, nil
		}
	}
	return nil, nil
}

func (s *layerSearch) build(ctx context.Context, r recipe) (*layer.Layer, error) {
	pool := s.user.dir.pool
	store := pool.layers()
	draft, err := store.Begin(r.key, layer.Manifest{Kind: r.kind, Commit: s.base.Commit, Tree: s.base.Tree})
	if err != nil {
		return nil, err
	}
	err = s.fillDraft(ctx, r, draft)
	if err == nil {
		err = store.Freeze(draft)
	}
	if err != nil {
		store.Abandon(draft)
		return nil, err
	}
	if err := store.Trim(pool.User.SharedLimit()); err != nil {
		s.user.report.Notice("old shared layers could not be removed: " + err.Error())
	}
	return draft, nil
}

// fillDraft uses the new layer as a gate checkout of the base, which sees no task's own objects, name or files.
func (s *layerSearch) fillDraft(ctx context.Context, r recipe, draft *layer.Layer) error {
	user := s.user
	objects, err := user.config.Checkout().OpenStore("")
	if err != nil {
		return err
	}
	defer objects.Close()
	dir := &Dir{pool: user.dir.pool, path: draft.Dir.Gates(), objects: objects, original: user.config.Checkout().Root}
	files := &checkout{dir: dir, path: dir.path, config: user.config, subject: s.base, report: user.report}
	defer files.close()

	if r.kind != layer.Checkout {
		if err := s.runSetups(ctx, r, files, draft); err != nil || draft.Failure != "" {
			return err
		}
	}
	// This removes what the commands left that is not ignored. The second time it records the directories' status.
	for range 2 {
		if err := files.worktree().Sync(s.base.Tree); err != nil {
			return err
		}
	}
	if r.kind == layer.Checkout {
		return nil
	}
	return files.describeOutput(draft)
}

// runSetups notes in the draft which setups' output it has, or else why it has failed.
func (s *layerSearch) runSetups(ctx context.Context, r recipe, files *checkout, draft *layer.Layer) error {
	request, err := files.request(files.config.Gates())
	if err != nil {
		return err
	}
	request.Report = files.report.Gate
	request.Fill = func(ctx context.Context, _ gate.Reuse) (gate.Origin, error) {
		origin, err := s.beginDraft(ctx, r, files)
		files.report.Notice(fmt.Sprintf("making the shared %s of %.12s, which later runs begin from; its logs are in %s", r.kind, s.base.Commit, files.path.Logs()))
		return origin, err
	}
	origin, failures, err := gate.RunSetups(ctx, request, gate.Setups{Names: r.setups, Warm: r.kind == layer.Build})
	if err != nil {
		return err
	}
	if len(failures) > 0 {
		draft.Failure = fmt.Sprintf("%s failed on %.12s; its log is %s", failures[0].Name, s.base.Commit, failures[0].Log)
		return nil
	}
	draft.Setups = origin.Outputs
	for _, name := range r.setups {
		if r.kind == layer.Setup && origin.Outputs[name] == "" {
			draft.Failure = name + " leaves files that git does not ignore; add them to .gitignore"
		}
	}
	return nil
}

// beginDraft gives a build the output of the one before, or else that of the shared setups.
func (s *layerSearch) beginDraft(ctx context.Context, r recipe, files *checkout) (gate.Origin, error) {
	mark := layer.Mark{HasFixedPaths: true}
	if err := files.restart(mark); err != nil || r.kind != layer.Build {
		return gate.Origin{}, err
	}
	previous, err := s.find(r.key, s.canBuildOn)
	if err == nil && previous == nil {
		previous, err = s.setupLayer(ctx, s.baseKeys)
	}
	if err != nil || previous == nil {
		return gate.Origin{}, err
	}
	defer previous.Close()
	err = files.copyOutput(previous)
	if err == nil {
		err = previous.CopyCachesTo(files.path.Sandbox())
	}
	if err != nil {
		files.report.Notice("the shared build begins from nothing: " + err.Error())
		return gate.Origin{}, files.restart(mark)
	}
	return originOf(previous), nil
}

// describeOutput completes the manifest of a layer in which commands have run.
func (c *checkout) describeOutput(draft *layer.Layer) error {
	if err := c.refreshOutputLists(draft.Setups); err != nil {
		return err
	}
	ignored, err := c.worktree().Ignored()
	if err != nil {
		return err
	}
	copied := c.config.CopyPaths()
	draft.Output = slices.DeleteFunc(ignored, func(path string) bool { return slices.Contains(copied, path) })
	if c.config.Policy().Isolation() == confine.Full {
		return nil
	}
	unmovable, err := draft.NotePaths()
	if unmovable != "" {
		draft.Failure = fmt.Sprintf("%q holds an absolute path, which only isolation full can keep the same", unmovable)
		draft.IsLasting = true
	}
	return err
}
