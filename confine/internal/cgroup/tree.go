package cgroup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Tree holds the runs of one taskr process. It is safe for concurrent use.
type Tree struct {
	group group
	// systemd is nil if the tree was made directly. Then lock tells others that it is in use.
	systemd *systemd
	lock    *os.File
	runs    atomic.Int64

	mu sync.Mutex // guards total
	// total is the last that this process has set, and zero before the first.
	total int64
}

// Open makes a tree. Keeper is a process that lives as long as this one. systemd
// needs it to keep the scope, and it is to call [Remove] in the end.
func (p Place) Open(ctx context.Context, keeper int) (*Tree, error) {
	t := &Tree{}
	var err error
	if p.bus != "" {
		err = t.openScope(ctx, p.bus, keeper)
	} else {
		err = t.openDirectly(p.top)
	}
	if err == nil {
		err = t.group.handDown()
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func newTreeName() string { return "taskr-" + strings.ToLower(rand.Text()[:12]) + ".scope" }

// Dir is for [Remove].
func (t *Tree) Dir() string { return string(t.group) }

// Exists is false once somebody has removed the tree.
func (t *Tree) Exists() bool { return unix.Access(t.Dir(), unix.F_OK) == nil }

// Close releases this process's hold on the tree.
func (t *Tree) Close() {
	if t.systemd != nil {
		t.systemd.conn.Close()
	}
	if t.lock != nil {
		t.lock.Close()
	}
}

// Remove kills all in a tree, and removes it. In a scope it kills the keeper too, and systemd does the rest.
func Remove(dir string) {
	group(dir).destroy()
	_ = os.Remove(string(group(dir).parent())) // it stays while it has other trees
}

func (t *Tree) helpers() group { return t.group.child("helpers") }

// all is the cgroup around all of the user's runs.
func (t *Tree) all() group { return t.group.parent() }

// HeldMemory is what all of the user's runs hold, without the files that are merely cached.
func (t *Tree) HeldMemory() int64 { return t.all().heldMemory() }

func (t *Tree) openDirectly(top group) error {
	if err := prepareTop(top); err != nil {
		return err
	}
	all := top.child(fmt.Sprint("taskr-", os.Geteuid()))
	removeAbandoned(all)
	// Another taskr may remove what is made here, until it is locked.
	const tries = 10
	var err error
	for range tries {
		t.group = all.child(newTreeName())
		if err = t.makeAndLock(); err == nil {
			return all.handDown()
		}
	}
	return err
}

func (t *Tree) makeAndLock() error {
	if err := os.MkdirAll(t.Dir(), 0o755); err != nil {
		return err
	}
	lock, err := tryLock(t.group)
	if err != nil {
		return err
	}
	if err := os.Mkdir(string(t.helpers()), 0o755); err != nil {
		lock.Close()
		return err
	}
	t.lock = lock
	return nil
}

func tryLock(g group) (*os.File, error) {
	dir, err := os.Open(string(g))
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		dir.Close()
		return nil, fmt.Errorf("lock %s: %w", g, err)
	}
	return dir, nil
}

// removeAbandoned removes the trees of processes that were killed along with their keepers.
func removeAbandoned(all group) {
	for _, tree := range all.children() {
		if lock, err := tryLock(tree); err == nil {
			tree.destroy()
			lock.Close()
		}
	}
}

// prepareTop hands the controllers down. Only the machine's root can do that while it has processes,
// so those of a container's root first move into a cgroup below it. The container's limits still hold there.
func prepareTop(top group) error {
	var err error
	eventually(func() bool {
		err = top.handDown()
		if !errors.Is(err, unix.EBUSY) {
			return true
		}
		err = moveProcesses(top, top.child("init"))
		return err != nil
	})
	return err
}

func moveProcesses(from, to group) error {
	if err := os.MkdirAll(string(to), 0o755); err != nil {
		return err
	}
	for _, pid := range from.words("cgroup.procs") {
		if pid == "0" {
			return fmt.Errorf("%s has processes from outside this container", from)
		}
		if err := to.write("cgroup.procs", pid); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}
