package gate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A slot is the right to run one gate. It consists of locked files, so closing
// them frees it, and so does the death of its holder.
type slot []*os.File

func (s slot) release() {
	for _, file := range s {
		file.Close()
	}
}

// Under a total limit on memory, each gate also shares the lock "room", and a gate that
// runs again has it alone. That gate first takes "door", so that no others come in meanwhile.
const (
	roomLock = "room"
	doorLock = "door"
)

// waitForSlot bounds the gates that all processes run at once.
func (c *check) waitForSlot(ctx context.Context, j *job) (slot, error) {
	taken, err := c.takeSlot(ctx, j)
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("take a slot for %s: %w", j.gate.Name, err)
	}
	return taken, err
}

func (c *check) takeSlot(ctx context.Context, j *job) (slot, error) {
	dir := slotDir(c.request.Slots)
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return nil, err
	}
	count := max(c.request.Capacity, c.request.Jobs, 1)
	if c.request.Policy.Limits().TotalMemory == 0 {
		return c.keepTrying(ctx, j, func() (slot, error) { return dir.lockAnyOf(count) })
	}
	if j.reruns == 0 {
		return c.keepTrying(ctx, j, func() (slot, error) { return dir.enterBesideOthers(count) })
	}
	// It has been alone among the gates, so agents or commands hold the memory.
	if j.reruns > 1 {
		c.report(Result{Name: j.gate.Name, Status: Waiting})
		if err := j.result.Limit.AwaitRoom(ctx); err != nil {
			return nil, err
		}
	}
	door, err := c.keepTrying(ctx, j, func() (slot, error) { return dir.lock(doorLock, unix.LOCK_EX) })
	if err != nil {
		return nil, err
	}
	defer door.release()
	return c.keepTrying(ctx, j, func() (slot, error) { return dir.lock(roomLock, unix.LOCK_EX) })
}

// The search for a free slot is repeated after pauses that grow by a step each time.
const (
	slotPauseStep = 2 * time.Millisecond
	maxSlotPause  = 100 * time.Millisecond
	// quietSlotTries take about a tenth of a second. A shorter wait is not reported.
	quietSlotTries = 10
)

func (c *check) keepTrying(ctx context.Context, j *job, try func() (slot, error)) (slot, error) {
	var pause time.Duration
	for tries := 0; ; tries++ {
		if taken, err := try(); !errors.Is(err, errTaken) {
			return taken, err
		}
		if tries == quietSlotTries {
			c.report(Result{Name: j.gate.Name, Status: Waiting})
		}
		pause = min(pause+slotPauseStep, maxSlotPause)
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

var errTaken = errors.New("the slot is taken")

// A slotDir holds the locks. Its methods do not wait.
type slotDir string

func (d slotDir) enterBesideOthers(count int) (slot, error) {
	door, err := d.lock(doorLock, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer door.release()
	room, err := d.lock(roomLock, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	own, err := d.lockAnyOf(count)
	if err != nil {
		room.release()
		return nil, err
	}
	return append(own, room...), nil
}

// lockAnyOf tries the files that are named 0 to count-1.
func (d slotDir) lockAnyOf(count int) (slot, error) {
	for number := range count {
		if taken, err := d.lock(strconv.Itoa(number), unix.LOCK_EX); !errors.Is(err, errTaken) {
			return taken, err
		}
	}
	return nil, errTaken
}

func (d slotDir) lock(name string, how int) (slot, error) {
	file, err := os.OpenFile(filepath.Join(string(d), name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
	if err == nil {
		return slot{file}, nil
	}
	file.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errTaken
	}
	return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
}
