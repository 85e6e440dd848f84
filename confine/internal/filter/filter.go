// Package filter holds the seccomp programs and installs them.
//
// Two programs are stacked. The first allows the system calls that are known
// to be harmless and answers ENOSYS to all others, so a call that a newer
// kernel adds stays closed. The second refuses calls by their arguments, or
// hands them to the broker. libseccomp compiles both in ./gen.
package filter

import (
	"embed"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

//go:generate go run -tags seccompgen ./gen

//go:embed programs/*.bpf
var programs embed.FS

// Kind selects the second program.
type Kind string

const (
	// Full is for a process that has namespaces of its own.
	Full Kind = "full"
	// Brokered is for a process without them. It has no datagram sockets.
	Brokered Kind = "brokered"
	// BrokeredDatagram leaves datagram sockets to Landlock, from ABI 10 on.
	BrokeredDatagram Kind = "brokered-datagram"
)

// Install filters the calling thread, which must have no_new_privs set.
// For the brokered kinds it returns the notification descriptor.
func Install(kind Kind) (listener int, err error) {
	if _, err := load("allow", 0); err != nil {
		return -1, err
	}
	if kind == Full {
		_, err = load(string(kind), 0)
		return -1, err
	}
	// Without WAIT_KILLABLE_RECV a signal would restart a call that the broker has already performed.
	return load(string(kind), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
}

func load(name string, flags uintptr) (int, error) {
	code, err := programs.ReadFile("programs/" + name + "-" + runtime.GOARCH + ".bpf")
	if err != nil {
		return -1, fmt.Errorf("no seccomp program for %s", runtime.GOARCH)
	}
	program := unix.SockFprog{
		Len:    uint16(len(code) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(&code[0])),
	}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, fmt.Errorf("install the seccomp filter: %w", errno)
	}
	return int(fd), nil
}
