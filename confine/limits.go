package confine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/confine/internal/cgroup"
)

// Limits are enforced by the kernel, through cgroup v2. Zero is no limit, and with none no cgroup is touched.
type Limits struct {
	// Memory is in bytes, for one run with its services and temporary files.
	Memory int64 `json:"memory,omitempty"`
	// Processes bounds the processes and threads of one run.
	Processes int64 `json:"processes,omitempty"`
	// TotalMemory is in bytes, for all limited runs of this user in all processes.
	TotalMemory int64 `json:"total_memory,omitempty"`
}

// Limit names one of the [Limits].
type Limit string

// The limits.
const (
	MemoryLimit      Limit = "memory"
	ProcessLimit     Limit = "processes"
	TotalMemoryLimit Limit = "total_memory"
)

// Overrun says which limit a run has hit. It is zero if there was none.
type Overrun struct {
	Limit Limit `json:"name"`
	Value int64 `json:"value"`
	// IsOwn means that the limit was the command's, and not the policy's.
	IsOwn bool `json:"own,omitempty"`
	// Beside is the memory that other runs held, if the limit was the total.
	Beside int64 `json:"beside,omitempty"`
}

// String names the limit as the settings do.
func (o Overrun) String() string {
	switch {
	case o.Limit == ProcessLimit:
		return fmt.Sprintf("limits.processes (%d)", o.Value)
	case o.IsOwn:
		return fmt.Sprintf("its own memory limit (%s)", formatSize(o.Value))
	}
	return fmt.Sprintf("limits.%s (%s)", o.Limit, formatSize(o.Value))
}

func formatSize(bytes int64) string {
	const mebibyte, gibibyte = 1 << 20, 1 << 30
	if bytes >= gibibyte {
		return fmt.Sprintf("%g GiB", math.Round(float64(bytes)/gibibyte*100)/100)
	}
	return fmt.Sprintf("%d MiB", bytes/mebibyte)
}

// WasCrowded reports whether the run was killed for the total while others held a tenth of that or more.
func (o Overrun) WasCrowded() bool { return o.Limit == TotalMemoryLimit && o.Beside >= o.Value/10 }

// DeservesRerun reports whether a run that has had so many reruns should get another.
// The first needs no crowd, since the others may have ended in the same moment.
func (o Overrun) DeservesRerun(reruns int) bool {
	const maxReruns = 3
	return o.Limit == TotalMemoryLimit && (reruns == 0 || (o.WasCrowded() && reruns < maxReruns))
}

// AwaitRoom waits until the other runs have given up half of the memory that they
// held. Some never end, so it waits for two minutes at most.
func (o Overrun) AwaitRoom(ctx context.Context) error {
	const patience = 2 * time.Minute
	giveUp := time.After(patience)
	for o.WasCrowded() && ownCgroups.heldMemory() > o.Beside/2 {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-giveUp:
			return nil
		case <-time.After(tick):
		}
	}
	return nil
}

// Limits returns those that hold for every run.
func (p *Policy) Limits() Limits { return p.limits }

// limitsFor lowers the policy's limits by a command's own.
func (p *Policy) limitsFor(c Command) Limits {
	limits := p.limits
	if c.Memory > 0 && (limits.Memory == 0 || c.Memory < limits.Memory) {
		limits.Memory = c.Memory
	}
	return limits
}

// placeFor finds where limits can be enforced, and changes nothing.
func (p *Policy) placeFor(limits Limits) (cgroup.Place, error) {
	opensCgroups := func(g Grant) bool { return g.Kind == kindWrite && overlapsAny(g.Value, []string{cgroup.Mount}) }
	if i := slices.IndexFunc(p.grants, opensCgroups); i >= 0 {
		return cgroup.Place{}, limitError(&cgroup.Error{
			Cause:  "with the write grant on " + p.grants[i].Value + " confined code could lift them",
			Remedy: "remove that grant",
		})
	}
	place, err := cgroup.Find(p.userEnv["XDG_RUNTIME_DIR"], cgroup.Limits(limits))
	if err != nil {
		return place, limitError(err)
	}
	return place, nil
}

func limitError(err error) *SetupError {
	remedy := "try again"
	if known, ok := errors.AsType[*cgroup.Error](err); ok {
		remedy = known.Remedy
	}
	return &SetupError{
		Cause:  "the limits on memory and processes cannot be enforced: " + err.Error(),
		Remedy: remedy + "\nor do without: remove memory, processes and total_memory from [limits], and memory from the gates",
	}
}
