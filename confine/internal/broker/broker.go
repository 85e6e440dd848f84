// Package broker answers the system calls that seccomp hands over when a
// sandbox has no namespaces.
//
// Where a call's argument lies in memory, another thread could change it after
// the check. The broker therefore copies it once and performs the call itself.
// It lets the kernel go on only with calls that it judges by registers alone.
package broker

import (
	"errors"
	"net/netip"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Config says what belongs to the sandbox.
type Config struct {
	Reaper   int      // every confined process descends from this one
	Own      []string // directories whose sockets it may reach
	Writable []string // paths whose modes it may change
	Ports    []int    // loopback ports of the host that it may reach
	Refused  func(netip.AddrPort)
}

// Broker serves one sandbox.
type Broker struct {
	Config
	listener *os.File
	fd       int
	busy     sync.WaitGroup

	mu       sync.Mutex
	cookies  map[uint64]bool   // its TCP listeners
	abstract map[string]uint64 // its abstract listeners' inodes, by name
	segments map[int]int       // its shared memory's keys, by id
	diag     int
}

// request is struct seccomp_notif.
type request struct {
	id   uint64
	tid  uint32
	_    uint32
	call int32
	_    uint32
	_    uint64
	args [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

var errProceed = errors.New("the kernel performs the call")

// CanTakeSockets reports whether the broker can reach a caller's sockets.
// If not, it refuses every connect and listen.
func CanTakeSockets() error {
	pidfd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return err
	}
	defer unix.Close(pidfd)
	fd, err := unix.PidfdGetfd(pidfd, pidfd, 0)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

// New returns a broker that has no sandbox yet.
func New(config Config) *Broker {
	return &Broker{Config: config, cookies: map[uint64]bool{}, abstract: map[string]uint64{}, segments: map[int]int{}}
}

// Start serves a seccomp listener until the last confined process has ended.
func (b *Broker) Start(listener int) {
	b.fd, b.listener = listener, os.NewFile(uintptr(listener), "seccomp")
	// Waking the broker on the caller's CPU saves a migration in each direction.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	b.busy.Go(b.serve)
}

// Close releases what the sandbox left. Its processes must have ended.
func (b *Broker) Close() {
	if b.listener == nil {
		return
	}
	b.busy.Wait()
	b.listener.Close()
	b.mu.Lock()
	defer b.mu.Unlock()
	for id := range b.segments {
		_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	}
	if b.diag > 0 {
		unix.Close(b.diag)
		b.diag = -1
	}
}

func (b *Broker) serve() {
	for {
		r := new(request)
		// From Linux 6.11 on this also returns once the filter has no user left.
		if errno := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(r)); errno != 0 {
			state := []unix.PollFd{{Fd: int32(b.fd)}}
			if n, _ := unix.Poll(state, 0); n > 0 {
				return
			}
			continue
		}
		if r.call == unix.SYS_CONNECT {
			b.connect(r)
			continue
		}
		value, err := b.perform(r)
		b.answer(r, value, err)
	}
}

func (b *Broker) perform(r *request) (int, error) {
	switch r.call {
	case unix.SYS_LISTEN:
		return 0, b.listen(r)
	case unix.SYS_SHMGET:
		return b.createSegment(r)
	case unix.SYS_SHMAT, unix.SYS_SHMCTL:
		return 0, b.useSegment(r)
	case unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETATTR, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER:
		return 0, b.adjust(r.args[0])
	case unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET:
		const ioprioProcess = 1
		if r.call == unix.SYS_SETPRIORITY && r.args[0] != unix.PRIO_PROCESS || r.call == unix.SYS_IOPRIO_SET && r.args[0] != ioprioProcess {
			return 0, unix.EPERM
		}
		return 0, b.adjust(r.args[1])
	}
	return 0, b.changeOwnership(r)
}

func (b *Broker) answer(r *request, value int, err error) {
	reply := response{id: r.id, value: int64(value)}
	if errors.Is(err, errProceed) {
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if err != nil {
		errno := unix.EACCES
		errors.As(err, &errno)
		reply.value, reply.errno = 0, -int32(errno)
	}
	_ = b.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply))
}

// waiting confirms that the caller still exists, so that what was read under
// its id was not another process's.
func (b *Broker) waiting(r *request) error {
	if b.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&r.id)) != 0 {
		return unix.ESRCH
	}
	return nil
}

func (b *Broker) ioctl(op uintptr, arg unsafe.Pointer) unix.Errno {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(b.fd), op, uintptr(arg)); errno != unix.EINTR {
			return errno
		}
	}
}

// memory copies up to size bytes of the caller's, stopping at an unmapped page.
func (r *request) memory(address uint64, size int) ([]byte, error) {
	data := make([]byte, size)
	local := []unix.Iovec{{Base: &data[0], Len: uint64(size)}}
	n, err := unix.ProcessVMReadv(int(r.tid), local, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
	return data[:max(n, 0)], err
}
