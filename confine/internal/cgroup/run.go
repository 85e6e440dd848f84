package cgroup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"time"
)

// Run is the cgroup of one confined run.
type Run struct {
	tree  *Tree
	group group
	// totalHits is how often the total had been hit before the run.
	totalHits int64
	// kills have been noticed, and beside is what other runs held at the last.
	kills, beside int64
}

// NewRun makes a cgroup with the limits, each of which it reads back.
func (t *Tree) NewRun(ctx context.Context, limits Limits) (*Run, error) {
	r := &Run{tree: t, group: t.group.child(fmt.Sprint("run-", t.runs.Add(1)))}
	if err := os.Mkdir(string(r.group), 0o755); err != nil {
		return nil, err
	}
	if err := r.limit(ctx, limits); err != nil {
		r.Remove()
		return nil, err
	}
	r.totalHits = t.totalHits()
	return r, nil
}

func (r *Run) limit(ctx context.Context, limits Limits) error {
	if controller := r.group.lacks(limits.controllers()); controller != "" {
		return fmt.Errorf("the cgroup %s does not have the %s controller", r.group, controller)
	}
	if err := r.tree.setTotal(ctx, limits.TotalMemory); err != nil {
		return err
	}
	if limits.Processes > 0 {
		if err := r.group.set("pids.max", limits.Processes); err != nil {
			return err
		}
	}
	if limits.Memory > 0 {
		if err := r.group.set("memory.max", wholePages(limits.Memory)); err != nil {
			return err
		}
	}
	if limits.Memory == 0 && limits.TotalMemory == 0 {
		return nil
	}
	// Otherwise a run would go on past its limit, and bring the machine to a crawl. A kernel without swap has no such file.
	if err := r.group.set("memory.swap.max", 0); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (t *Tree) totalHits() int64 { return t.all().counters("memory.events.local")["oom"] }

// KillTogether has the kernel kill all of the run when memory runs out, and not just its largest process.
func (r *Run) KillTogether() error {
	if r.group.lacks([]string{memory}) != "" {
		return nil
	}
	return r.group.set("memory.oom.group", 1)
}

// Adopt moves a process in. Whatever it starts from then on is limited.
func (r *Run) Adopt(ctx context.Context, pid int) error {
	err := r.group.adopt(pid)
	if errors.Is(err, fs.ErrPermission) && r.tree.systemd != nil {
		err = r.tree.systemd.attach(ctx, r.group, pid)
	}
	if err != nil {
		return err
	}
	if found, err := groupOf(strconv.Itoa(pid)); err != nil || found != r.group {
		return errors.Join(fmt.Errorf("the sandbox is not in %s", r.group), err)
	}
	return nil
}

// Release moves a process of taskr's own out again.
func (r *Run) Release(pid int) error { return r.tree.helpers().adopt(pid) }

// Hit says which limit a run has met.
type Hit int

// The limits that can be hit.
const (
	HitNothing Hit = iota
	HitMemory
	HitTotalMemory
	HitProcesses
)

// Hit returns the limit for which the kernel has killed a process of the run, or has refused it one.
func (r *Run) Hit() Hit {
	events := r.group.counters("memory.events")
	wasKilled := events["oom_kill"] > 0
	switch {
	case wasKilled && events["oom"] > 0:
		return HitMemory
	case wasKilled && r.tree.totalHits() > r.totalHits:
		return HitTotalMemory
	case r.HasHitProcesses():
		return HitProcesses
	}
	return HitNothing
}

// HasHitProcesses asks for the run's own limit. Older kernels also count what a cgroup above has refused.
func (r *Run) HasHitProcesses() bool {
	if r.group.counters("pids.events")["max"] == 0 {
		return false
	}
	limit := r.group.number("pids.max")
	peak := r.group.number("pids.peak") // zero before Linux 6.1
	return limit != noLimit && (peak == 0 || peak >= limit)
}

// Total is the limit for all runs that holds now. Another taskr may have set it.
func (r *Run) Total() int64 { return r.tree.all().number("memory.max") }

// PeakMemory includes cached files. It is zero without the controller.
func (r *Run) PeakMemory() int64 { return r.group.number("memory.peak") }

// CPUTime is that of all processes that have been in the run.
func (r *Run) CPUTime() time.Duration {
	return time.Duration(r.group.counters("cpu.stat")["usage_usec"]) * time.Microsecond
}

// NoticeKills is to be called often. A run may go on after a kill, until those that crowded it have ended.
func (r *Run) NoticeKills() {
	if kills := r.group.counters("memory.events")["oom_kill"]; kills > r.kills {
		r.kills = kills
		r.beside = max(r.tree.HeldMemory()-r.group.heldMemory(), 0)
	}
}

// MemoryBeside is what the user's other runs held when a process of this one was last killed for the total.
// They may have been killed in the same moment, but held at least the part of the total that this run never had.
func (r *Run) MemoryBeside() int64 {
	r.NoticeKills()
	return max(r.beside, r.Total()-r.PeakMemory())
}

// Remove kills whatever is left in the cgroup, and removes it.
func (r *Run) Remove() { r.group.destroy() }
