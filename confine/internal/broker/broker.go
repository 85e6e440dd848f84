// Package broker answers the system calls that seccomp hands over when a
// sandbox has no namespaces.
//
// Where a call's argument lies in memory, another thread could change it after
// the check. The broker therefore copies it once and performs the call itself.
// It lets the kernel go on only with calls that it judges by registers alone.
//
// An error of the broker's becomes the errno of the confined call, so errors
// here are plain errnos with no added text.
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
	// SocketDirs are the directories whose unix sockets it may connect to.
	SocketDirs []string
	// Writable are the paths whose modes and owners it may change.
	Writable []string
	// Ports are the ports of the host's loopback that it may connect to.
	Ports []int
	// Refused is told of each attempt to connect beyond the loopback.
	Refused func(netip.AddrPort)
}

// Broker serves one sandbox.
type Broker struct {
	config    Config
	reaperPID int // every confined process descends from this one

	listener   *os.File
	listenerFD int
	busy       sync.WaitGroup

	mu              sync.Mutex
	listenerCookies map[uint64]bool   // the sandbox's TCP listeners, by SO_COOKIE
	abstractInodes  map[string]uint64 // its abstract unix listeners, by name
	segmentKeys     map[int]int       // its shared memory, by id
	diagSocket      int               // 0 until it is first needed, -1 if it is unusable
}

// request is struct seccomp_notif.
type request struct {
	id   uint64
	tid  uint32
	_    uint32 // flags
	call int32
	_    uint32 // architecture
	_    uint64 // instruction pointer
	args [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// errProceed is the answer that lets the kernel perform the call after all.
var errProceed = errors.New("the kernel performs the call")

// CanTakeSockets returns an error if the broker may not duplicate another
// process's descriptors. It would then refuse every connect and listen.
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
	return &Broker{
		config:          config,
		listenerCookies: map[uint64]bool{},
		abstractInodes:  map[string]uint64{},
		segmentKeys:     map[int]int{},
	}
}

// Start serves a seccomp listener until the last confined process has ended.
// The sandbox's processes are the descendants of the reaper.
func (b *Broker) Start(listener, reaperPID int) {
	b.reaperPID = reaperPID
	b.listenerFD = listener
	b.listener = os.NewFile(uintptr(listener), "seccomp")
	// Waking the broker on the caller's CPU saves a migration in each direction.
	// It works without that too.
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
	for id := range b.segmentKeys {
		_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) // the sandbox may have removed it
	}
	if b.diagSocket > 0 {
		unix.Close(b.diagSocket)
		b.diagSocket = -1
	}
}

func (b *Broker) serve() {
	for {
		r := new(request)
		// From Linux 6.11 on this also returns once the filter has no user left.
		errno := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(r))
		if errno == 0 {
			b.dispatch(r)
		} else if b.sandboxEnded() {
			return
		}
	}
}

// sandboxEnded reports whether the listener has been hung up. With no events
// asked for, poll reports nothing else.
func (b *Broker) sandboxEnded() bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(b.listenerFD)}}, 0)
	return err == nil && ready > 0
}

// dispatch judges a call and answers it.
func (b *Broker) dispatch(r *request) {
	switch r.call {
	case unix.SYS_CONNECT:
		b.connect(r) // it may answer later, from another goroutine
	case unix.SYS_LISTEN:
		b.answer(r, 0, b.listen(r))
	case unix.SYS_SHMGET:
		id, err := b.createSegment(r)
		b.answer(r, id, err)
	case unix.SYS_SHMAT, unix.SYS_SHMCTL:
		b.answer(r, 0, b.useSegment(r))
	case unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETATTR,
		unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER:
		b.answer(r, 0, b.allowOwnProcess(r.intArg(0)))
	case unix.SYS_SETPRIORITY:
		b.answer(r, 0, b.setPriority(r, unix.PRIO_PROCESS))
	case unix.SYS_IOPRIO_SET:
		b.answer(r, 0, b.setPriority(r, ioprioWhoProcess))
	default:
		b.answer(r, 0, b.changeModeOrOwner(r))
	}
}

// answer ends a call with a value or an error.
func (b *Broker) answer(r *request, value int, err error) {
	reply := response{id: r.id}
	switch {
	case err == nil:
		reply.value = int64(value)
	case errors.Is(err, errProceed):
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	default:
		errno, isErrno := errors.AsType[unix.Errno](err)
		if !isErrno {
			errno = unix.EACCES
		}
		reply.errno = -int32(errno)
	}
	_ = b.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) // the caller may have been killed
}

// checkStillWaiting confirms that the caller still exists. If it does, what was
// read under its thread id was not from another process that reused the id.
func (b *Broker) checkStillWaiting(r *request) error {
	errno := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&r.id))
	if errno != 0 {
		return unix.ESRCH
	}
	return nil
}

func (b *Broker) ioctl(op uintptr, arg unsafe.Pointer) unix.Errno {
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(b.listenerFD), op, uintptr(arg))
		if errno != unix.EINTR {
			return errno
		}
	}
}

// intArg returns an argument of C type int, of which the kernel reads only the low 32 bits.
func (r *request) intArg(index int) int { return int(int32(r.args[index])) }

// readMemory copies up to size bytes of the caller's, stopping at an unmapped page.
func (r *request) readMemory(address uint64, size int) ([]byte, error) {
	data := make([]byte, size)
	local := []unix.Iovec{{Base: &data[0], Len: uint64(size)}}
	remote := []unix.RemoteIovec{{Base: uintptr(address), Len: size}}
	n, err := unix.ProcessVMReadv(int(r.tid), local, remote, 0)
	if err != nil {
		return nil, err
	}
	return data[:n], nil
}
