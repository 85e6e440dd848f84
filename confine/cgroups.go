package confine

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"

	"github.com/taskr-dev/taskr/confine/internal/cgroup"
	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// ownCgroups is made by the first run that has a limit, and lasts as long as this process.
var ownCgroups processCgroups

// processCgroups is a tree of cgroups, with the keeper that removes it once its channel is closed.
type processCgroups struct {
	mu     sync.Mutex
	tree   *cgroup.Tree
	keeper stage.Channel
}

func (c *processCgroups) open(ctx context.Context, place cgroup.Place) (*cgroup.Tree, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tree != nil && c.tree.Exists() {
		return c.tree, nil
	}
	if c.tree != nil { // the user has stopped the scope, say
		c.tree.Close()
		c.keeper.Close()
		c.tree = nil
	}
	pid, keeper, err := startKeeper()
	if err != nil {
		return nil, fmt.Errorf("start the keeper of the cgroups: %w", err)
	}
	tree, err := place.Open(ctx, pid)
	if err != nil {
		keeper.Close()
		return nil, err
	}
	_ = keeper.Send(stage.Message{Kind: stage.Keep, Text: tree.Dir()}) // if it is dead, the next taskr removes the tree
	c.tree = tree
	c.keeper = keeper
	return tree, nil
}

func (c *processCgroups) heldMemory() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tree == nil {
		return 0
	}
	return c.tree.HeldMemory()
}

func startKeeper() (pid int, control stage.Channel, err error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, 0, err
	}
	defer null.Close()
	control, guestControl, err := stage.Pair()
	if err != nil {
		return 0, 0, err
	}
	defer guestControl.Close()
	attr := stageAttr([]uintptr{null.Fd(), null.Fd(), null.Fd(), uintptr(guestControl)})
	pid, err = syscall.ForkExec(ownExecutable, []string{stage.KeeperName}, attr)
	if err != nil {
		control.Close()
		return 0, 0, err
	}
	go awaitExit(pid)
	return pid, control, nil
}

// limit makes the run's cgroup, and moves the runner into it.
func (r *run) limit(ctx context.Context, runner int) error {
	place, err := r.policy.placeFor(r.limits)
	if err != nil {
		return err
	}
	if err := r.enterCgroup(ctx, place, runner); err != nil {
		return limitError(err)
	}
	return nil
}

func (r *run) enterCgroup(ctx context.Context, place cgroup.Place, runner int) error {
	tree, err := ownCgroups.open(ctx, place)
	if err != nil {
		return err
	}
	r.cgroup, err = tree.NewRun(ctx, cgroup.Limits(r.limits))
	if err != nil {
		return err
	}
	r.onCleanUp(r.cgroup.Remove)
	if r.command.EndsAtLimit {
		if err := r.cgroup.KillTogether(); err != nil {
			return err
		}
	}
	return r.cgroup.Adopt(ctx, runner)
}

// overrun asks the cgroup which limit the run has hit.
func (r *run) overrun() Overrun {
	switch r.cgroup.Hit() {
	case cgroup.HitMemory:
		return Overrun{Limit: MemoryLimit, Value: r.limits.Memory, IsOwn: r.limits.Memory != r.policy.limits.Memory}
	case cgroup.HitTotalMemory:
		return Overrun{Limit: TotalMemoryLimit, Value: r.cgroup.Total(), Beside: r.cgroup.MemoryBeside()}
	case cgroup.HitProcesses:
		return Overrun{Limit: ProcessLimit, Value: r.limits.Processes}
	default:
		return Overrun{}
	}
}
