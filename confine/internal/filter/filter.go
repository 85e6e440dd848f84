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

// Program names one of the embedded programs.
type Program string

const (
	// allowList is the first program of every sandbox.
	allowList Program = "allow"
	// full is for a process that has namespaces of its own.
	full Program = "full"
	// Brokered is for a process without namespaces. It refuses datagram sockets.
	Brokered Program = "brokered"
	// BrokeredDatagram is Brokered, but leaves datagram sockets to Landlock,
	// which can judge them from ABI 10 on.
	BrokeredDatagram Program = "brokered-datagram"
)

// InstallFull filters the calling thread of a sandbox with namespaces.
// The thread must have no_new_privs set.
func InstallFull() error {
	if _, err := install(allowList, 0); err != nil {
		return err
	}
	_, err := install(full, 0)
	return err
}

// InstallBrokered filters the calling thread of a sandbox without namespaces,
// and returns the descriptor on which the broker receives its calls.
// The thread must have no_new_privs set.
func InstallBrokered(program Program) (listener int, err error) {
	if _, err := install(allowList, 0); err != nil {
		return -1, err
	}
	// Without WAIT_KILLABLE_RECV a signal would restart a call that the broker has already performed.
	return install(program, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
}

// install adds a program to the calling thread, and returns what seccomp(2) returned.
func install(program Program, flags uintptr) (int, error) {
	code, err := programs.ReadFile(fmt.Sprintf("programs/%s-%s.bpf", program, runtime.GOARCH))
	if err != nil {
		return -1, fmt.Errorf("no seccomp program for %s", runtime.GOARCH)
	}
	header := unix.SockFprog{
		Len:    uint16(len(code) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(&code[0])),
	}
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&header)))
	if errno != 0 {
		return -1, fmt.Errorf("install the seccomp filter: %w", errno)
	}
	return int(result), nil
}
