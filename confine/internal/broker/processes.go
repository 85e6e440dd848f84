package broker

import (
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// adjust lets limits and priorities be set only on the sandbox's own processes.
func (b *Broker) adjust(target uint64) error {
	pid := int(int32(target))
	if pid == 0 {
		return errProceed
	}
	for pid > 1 {
		if pid = stage.Parent(pid); pid == b.Reaper {
			return errProceed
		}
	}
	return unix.EPERM
}

// createSegment gives out only System V shared memory that this sandbox
// created. PostgreSQL does not start without it.
func (b *Broker) createSegment(r *request) (int, error) {
	key, size, flags := int(int32(r.args[0])), int(r.args[1]), int(int32(r.args[2]))
	b.mu.Lock()
	defer b.mu.Unlock()
	own := false
	for _, known := range b.segments {
		own = own || known == key
	}
	switch {
	case own || key == unix.IPC_PRIVATE:
	case flags&unix.IPC_CREAT == 0:
		return 0, unix.ENOENT
	default:
		flags |= unix.IPC_EXCL
	}
	id, err := unix.SysvShmGet(key, size, flags)
	if err == nil {
		b.segments[id] = key
	}
	return id, err
}

func (b *Broker) useSegment(r *request) error {
	id := int(int32(r.args[0]))
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, own := b.segments[id]; !own {
		return unix.EINVAL
	}
	if r.call == unix.SYS_SHMCTL && int32(r.args[1]) == unix.IPC_RMID {
		b.segments[id] = unix.IPC_PRIVATE // its key is free for others now
	}
	return errProceed
}
