package broker

import (
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// ioprioWhoProcess is IOPRIO_WHO_PROCESS of ioprio_set(2).
const ioprioWhoProcess = 1

// setPriority judges setpriority and ioprio_set. Their first argument must
// select one process, since a group or a user may include processes outside.
func (b *Broker) setPriority(r *request, oneProcess uint64) error {
	if r.args[0] != oneProcess {
		return unix.EPERM
	}
	return b.allowOwnProcess(r.intArg(1))
}

// allowOwnProcess lets a call proceed if its target is inside the sandbox.
func (b *Broker) allowOwnProcess(pid int) error {
	if pid == 0 { // the caller itself
		return errProceed
	}
	for pid > 1 {
		pid = stage.Parent(pid)
		if pid == b.reaperPID {
			return errProceed
		}
	}
	return unix.EPERM
}

// createSegment performs shmget, but gives out only System V shared memory that
// this sandbox created. PostgreSQL does not start without it.
func (b *Broker) createSegment(r *request) (id int, err error) {
	key := r.intArg(0)
	size := int(r.args[1])
	flags := r.intArg(2)
	b.mu.Lock()
	defer b.mu.Unlock()
	if key != unix.IPC_PRIVATE && !b.ownsSegmentKey(key) {
		if flags&unix.IPC_CREAT == 0 {
			return 0, unix.ENOENT
		}
		flags |= unix.IPC_EXCL // fail if the host has a segment with this key
	}
	id, err = unix.SysvShmGet(key, size, flags)
	if err != nil {
		return 0, err
	}
	b.segmentKeys[id] = key
	return id, nil
}

// ownsSegmentKey reports whether the sandbox has a segment with a key. The caller holds b.mu.
func (b *Broker) ownsSegmentKey(key int) bool {
	for _, own := range b.segmentKeys {
		if own == key {
			return true
		}
	}
	return false
}

// useSegment lets shmat and shmctl proceed on the sandbox's own segments.
func (b *Broker) useSegment(r *request) error {
	id := r.intArg(0)
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, own := b.segmentKeys[id]; !own {
		return unix.EINVAL
	}
	if r.call == unix.SYS_SHMCTL && r.intArg(1) == unix.IPC_RMID {
		b.segmentKeys[id] = unix.IPC_PRIVATE // its key is free for others now
	}
	return errProceed
}
