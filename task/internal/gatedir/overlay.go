package gatedir

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/layer"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// This file begins a gate checkout from a shared layer: as an overlay of it or, failing that, with copies.

// fill gives a checkout that was just reset the best layer that reuse allows, if there is one.
func (c *checkout) fill(ctx context.Context, reuse gate.Reuse) (gate.Origin, error) {
	shared, err := c.findLayer(ctx, reuse)
	if err != nil || shared == nil {
		return gate.Origin{}, err
	}
	defer shared.Close()
	err = c.beginAsOverlay(shared)
	if err != nil && shared.Kind != layer.Checkout {
		err = c.beginWithCopies(shared)
		if err != nil {
			c.report.Notice(fmt.Sprintf("the gates do without the shared %s: %v", shared.Kind, err))
		}
	}
	if err != nil {
		return gate.Origin{}, c.Reset()
	}
	return originOf(shared), nil
}

func originOf(shared *layer.Layer) gate.Origin {
	return gate.Origin{Outputs: shared.Setups, Warm: shared.Kind == layer.Build}
}

// restart empties the checkout, and gives it a mark.
func (c *checkout) restart(mark layer.Mark) error {
	if err := c.Reset(); err != nil {
		return err
	}
	if err := c.resetIfFetched(); err != nil {
		return err
	}
	return mark.Write(c.path.Sandbox())
}

func (c *checkout) beginAsOverlay(shared *layer.Layer) error {
	mark := layer.Mark{Layer: shared.Dir.Name(), IsOverlay: true, HasFixedPaths: shared.Kind != layer.Checkout}
	if err := c.restart(mark); err != nil {
		return err
	}
	if err := c.attach(); err != nil {
		return err
	}
	// An overlay shows each file with the status that it has in the layer, so what is known of those holds here.
	if err := copyOwnFile(shared.Dir.Gates().Sandbox().StatCache(), c.path.Sandbox().StatCache()); err != nil {
		return err
	}
	return c.copyOutputLists(shared)
}

func (c *checkout) beginWithCopies(shared *layer.Layer) error {
	if err := c.restart(shared.MarkOfCopies()); err != nil {
		return err
	}
	return c.copyOutput(shared)
}

// copyOutput writes the subject's files into an empty checkout, and copies a layer's output and home there.
func (c *checkout) copyOutput(shared *layer.Layer) error {
	if err := c.worktree().Sync(c.subject.Tree); err != nil {
		return err
	}
	if err := shared.CopyTo(c.path.Sandbox(), c.worktree()); err != nil {
		return err
	}
	if err := c.copyOutputLists(shared); err != nil {
		return err
	}
	return c.refreshOutputLists(shared.Setups)
}

func (c *checkout) copyOutputLists(shared *layer.Layer) error {
	for setup := range shared.Setups {
		if err := copyOwnFile(shared.Dir.Gates().OutputList(setup), c.path.OutputList(setup)); err != nil {
			return err
		}
	}
	return nil
}

// refreshOutputLists brings the lists of some setups up to date with the directories, and adds no file.
func (c *checkout) refreshOutputLists(setups map[string]string) error {
	never := time.Now().Add(time.Hour)
	for setup := range setups {
		if err := c.NoteOutput(setup, never); err != nil {
			return fmt.Errorf("note the output of %s: %w", setup, err)
		}
	}
	return nil
}

// copyOwnFile copies one of the files in which taskr describes a checkout.
func copyOwnFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return statedir.WriteFile(to, data, 0o600)
}

// attach opens the layer that the checkout's mark names, and mounts the overlays.
// It fails if the layer has gone, and package gate then begins the checkout anew.
func (c *checkout) attach() error {
	if c.lower != nil {
		return nil
	}
	places := c.path.Sandbox()
	mark, err := layer.ReadMark(places)
	c.mark = mark
	if err != nil || mark.Layer == "" {
		return err
	}
	c.lower, err = c.dir.pool.layers().Open(mark.Layer)
	if err != nil || !mark.IsOverlay {
		return err
	}
	lower := c.lower.Dir.Gates().Sandbox()
	scratch := places.OverlayScratch()
	overlays := []confine.Overlay{{Dir: places.Work(), Lower: lower.Work(), Scratch: scratch.Work()}}
	err = os.MkdirAll(places.Work(), 0o777)
	if err == nil && c.lower.Kind != layer.Checkout {
		overlays = append(overlays, confine.Overlay{Dir: places.Home(), Lower: lower.Home(), Scratch: scratch.Home()})
		err = os.MkdirAll(places.Home(), 0o700)
	}
	if err == nil {
		c.overlays, err = c.config.Policy().Mount(overlays...)
	}
	if err != nil {
		c.close()
	}
	return err
}

// close undoes attach.
func (c *checkout) close() {
	c.work = nil
	c.overlays.Close()
	c.overlays = nil
	c.lower.Close()
	c.lower = nil
	c.mark = layer.Mark{}
}

// workPath is where this process finds the files as gates see them.
func (c *checkout) workPath() string { return c.overlays.Path(c.path.Sandbox().Work()) }
