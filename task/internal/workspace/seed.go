package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/gatedir"
	"github.com/taskr-dev/taskr/task/internal/layer"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// A seed is the shared layer whose output a worktree gets before anything runs in it.
type seed struct {
	// layer is nil if there is none.
	layer *layer.Layer
	// setupKeys are those of the setups that then need not run, as the record has them.
	setupKeys []string
}

// hasRunNothing reports whether the task is still without the home that its first command gets.
func (t *Task) hasRunNothing() bool { return !statedir.Exists(t.dir.Sandbox().Home()) }

// findSeed may have to build the layer, or wait for that. The caller must close it.
func (t *Task) findSeed(ctx context.Context, c *config.Config) (seed, error) {
	setups := c.Gates().WithRole(gate.AsSetup)
	isShared := func(setup gate.Gate) bool { return setup.Share || len(setup.Warm) > 0 }
	if !slices.ContainsFunc(setups, isShared) || !t.hasRunNothing() {
		return seed{}, nil
	}
	keys, err := t.setupKeys(c, setups)
	if err != nil {
		return seed{}, err
	}
	t.report.Phase(event.Setup, t.record.Attempts+1)
	pool := &gatedir.Pool{Repo: t.store.Repo, Dir: t.store.Dir, User: c.User(), Events: t.store.Events}
	shared, done, err := pool.ForTask(t.dir, t.objects).LayerFor(ctx, c, gatedir.TaskSubject(t.record), t.report)
	if err != nil {
		return seed{}, fmt.Errorf("find the shared setup for %s: %w", t.name, err)
	}
	found := seed{layer: shared}
	for i, setup := range setups {
		if slices.Contains(done, setup.Name) {
			found.setupKeys = append(found.setupKeys, keys[i])
		}
	}
	return found, nil
}

// plant copies the seed into a worktree that has just been snapshotted. One that has ignored
// files of its own goes without: they may be the user's, or built from other sources.
func (tx *Tx) plant(s seed) error {
	t := tx.task
	if s.layer == nil || !t.hasRunNothing() {
		return nil
	}
	ignored, err := tx.worktree().Ignored()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(ignored, func(path string) bool { return !slices.Contains(tx.Record.Copied, path) }) {
		return nil
	}
	// The mark goes first, since any part of the output may need its paths.
	places := t.dir.Sandbox()
	if err := s.layer.MarkOfCopies().Write(places); err != nil {
		return err
	}
	if err := s.layer.CopyTo(places, tx.worktree()); err != nil {
		t.report.Notice(fmt.Sprintf("it does without the shared %s: %v", s.layer.Kind, err))
		return nil
	}
	tx.Record.SetupKey = strings.Join(s.setupKeys, " ")
	return tx.save()
}

// openLower returns the task's mark, and the layer that its caches lie over, if any.
// If that has gone, so has what setup downloaded, and setup has to run again.
func (tx *Tx) openLower() (layer.Mark, *layer.Layer, error) {
	places := tx.task.dir.Sandbox()
	mark, err := layer.ReadMark(places)
	if err == nil && mark.Layer == "" {
		return mark, nil, nil
	}
	if err == nil {
		if lower, err := (layer.Store{Repo: tx.task.store.Dir}).Open(mark.Layer); err == nil {
			return mark, lower, nil
		}
	}
	tx.Record.SetupKey = ""
	if err := tx.save(); err != nil {
		return mark, nil, err
	}
	mark = layer.Mark{HasFixedPaths: true}
	return mark, nil, mark.Write(places)
}
