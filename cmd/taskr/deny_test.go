package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// denyVariable lists the kernel features that landlock/taskr takes away: userns, landlock and getfd.
const denyVariable = "TASKR_TEST_DENY"

// execWithout executes taskr under a seccomp filter that denies features, as
// a container's profile or an older kernel does. It returns only on failure.
func execWithout(features []string) error {
	var program []unix.SockFilter
	for _, feature := range features {
		switch feature {
		case "userns":
			program = append(program, failCallWithFlag(unix.SYS_CLONE, unix.CLONE_NEWUSER, unix.EPERM)...)
			program = append(program, failCallWithFlag(unix.SYS_UNSHARE, unix.CLONE_NEWUSER, unix.EPERM)...)
			program = append(program, failCall(unix.SYS_CLONE3, unix.ENOSYS)...) // a filter cannot read its flags
		case "landlock":
			program = append(program, failCall(unix.SYS_LANDLOCK_CREATE_RULESET, unix.ENOSYS)...)
		case "getfd":
			program = append(program, failCall(unix.SYS_PIDFD_GETFD, unix.EPERM)...)
		default:
			return fmt.Errorf("%s names the unknown feature %q", denyVariable, feature)
		}
	}
	program = append(program, unix.SockFilter{Code: bpfReturn, K: unix.SECCOMP_RET_ALLOW})

	runtime.LockOSThread() // the filter binds only this thread, which must be the one that executes
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	filter := &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(filter))); errno != 0 {
		return fmt.Errorf("install the filter: %w", errno)
	}
	return syscall.Exec(binary(), os.Args, os.Environ())
}

// BPF instructions. A test that fails skips the next Jf instructions.
const (
	bpfLoad     = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	bpfIfEqual  = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	bpfIfAnyBit = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
	bpfReturn   = unix.BPF_RET | unix.BPF_K
)

// Offsets in the kernel's struct seccomp_data.
const (
	callNumberOffset    = 0
	firstArgumentOffset = 16
)

func failCall(call uint32, errno unix.Errno) []unix.SockFilter {
	return []unix.SockFilter{
		{Code: bpfLoad, K: callNumberOffset},
		{Code: bpfIfEqual, K: call, Jf: 1},
		{Code: bpfReturn, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
	}
}

func failCallWithFlag(call, flag uint32, errno unix.Errno) []unix.SockFilter {
	return []unix.SockFilter{
		{Code: bpfLoad, K: callNumberOffset},
		{Code: bpfIfEqual, K: call, Jf: 3},
		{Code: bpfLoad, K: firstArgumentOffset},
		{Code: bpfIfAnyBit, K: flag, Jf: 1},
		{Code: bpfReturn, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
	}
}
