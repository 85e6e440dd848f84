package cgroup

import (
	"context"
	"fmt"
)

// setTotal also lifts a total that is no longer in the settings. It sets each value only once,
// so that a process which has run for long does not bring back what the user has changed since.
func (t *Tree) setTotal(ctx context.Context, bytes int64) error {
	want := int64(noLimit)
	if bytes > 0 {
		want = wholePages(bytes)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if want == t.total {
		return nil
	}
	if err := t.changeTotal(ctx, want); err != nil {
		return err
	}
	t.total = want
	return nil
}

func (t *Tree) changeTotal(ctx context.Context, want int64) error {
	present := t.all().number("memory.max")
	if present == want || (present == 0 && want == noLimit) { // without the controller there is no such file
		return nil
	}
	// The kernel would kill runs until they fit. The tenth is for its own memory, such as page tables.
	if held := t.HeldMemory(); want < present && held > want-want/10 {
		return &Error{
			Cause:  fmt.Sprintf("your runs hold %d MiB now, so a total of %d MiB would kill some", held>>20, want>>20),
			Remedy: "wait for them, end some with `taskr stop`, or raise limits.total_memory",
		}
	}
	if t.systemd == nil {
		return t.all().set("memory.max", want)
	}
	if err := t.systemd.limitSlice(ctx, want); err != nil {
		return err
	}
	if !eventually(func() bool { return t.all().number("memory.max") == want }) {
		return fmt.Errorf("systemd has accepted the total, and %s does not hold it", t.all().file("memory.max"))
	}
	return nil
}
