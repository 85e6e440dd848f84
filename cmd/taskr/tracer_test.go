package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A call is a system call that a thread is about to make.
type call struct {
	thread int
	number uint64
	args   [6]uint64
}

// trace runs a command under ptrace, and asks stop before each system call of
// its own threads. Child processes are not followed. Once stop returns true,
// the command is killed without making that call. The command's streams must
// be files or nil, since nothing waits for copies of them.
func trace(cmd *exec.Cmd, stop func(call) bool) (unix.WaitStatus, error) {
	runtime.LockOSThread() // only the thread that started the command may trace it
	defer runtime.UnlockOSThread()

	// In a group of its own, its threads can be awaited apart from the test's other children.
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Setpgid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	defer cmd.Process.Release() //nolint:errcheck // it only closes a descriptor

	t := tracer{pid: cmd.Process.Pid, stop: stop}
	var failure error
	for {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-t.pid, &status, unix.WALL, nil)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return 0, fmt.Errorf("wait for the traced threads: %w", err)
		case !status.Stopped() && thread == t.pid: // the first thread's end is reported last
			return status, failure
		case !status.Stopped() || t.killed:
			continue
		}
		// ESRCH means that another thread has ended the process meanwhile.
		if err := t.resume(thread, status.StopSignal()); err != nil && !errors.Is(err, unix.ESRCH) {
			failure = errors.Join(fmt.Errorf("trace thread %d: %w", thread, err), t.kill())
		}
	}
}

type tracer struct {
	pid        int
	stop       func(call) bool
	configured bool
	killed     bool
}

// atSystemCall is the signal of a stop at the entry or the exit of a system call.
const atSystemCall = unix.SIGTRAP | 0x80

// resume lets a stopped thread run on to its next stop, or kills the process.
func (t *tracer) resume(thread int, signal unix.Signal) error {
	if !t.configured {
		t.configured = true
		const options = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_EXITKILL
		if err := unix.PtraceSetOptions(thread, options); err != nil {
			return err
		}
	}
	switch signal {
	case atSystemCall:
		c, entering, err := currentCall(thread)
		if err != nil {
			return err
		}
		if entering && t.stop(c) {
			return t.kill()
		}
		return unix.PtraceSyscall(thread, 0)
	case unix.SIGTRAP, unix.SIGSTOP: // ptrace's own: an execution, or a new thread
		return unix.PtraceSyscall(thread, 0)
	}
	return unix.PtraceSyscall(thread, int(signal))
}

func (t *tracer) kill() error {
	t.killed = true
	return unix.Kill(t.pid, unix.SIGKILL)
}

// currentCall returns the system call at which a thread has stopped. It is filled in only when entering.
func currentCall(thread int) (c call, entering bool, err error) {
	var info struct { // the kernel's struct ptrace_syscall_info
		op     uint8
		_      [23]byte // the architecture, and the instruction and stack pointers
		number uint64
		args   [6]uint64
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	if errno != 0 {
		return call{}, false, errno
	}
	return call{thread: thread, number: info.number, args: info.args}, info.op == unix.PTRACE_SYSCALL_INFO_ENTRY, nil
}

// word reads the eight bytes at an address of the thread. They are zero where nothing is mapped.
func (c call) word(address uint64) (word [8]byte) {
	if _, err := unix.PtracePeekData(c.thread, uintptr(address), word[:]); err != nil {
		return [8]byte{}
	}
	return word
}

// text reads the string that an argument points to.
func (c call) text(arg int) string {
	var text []byte
	skip := c.args[arg] % 8 // aligned words never reach into the next page
	for address := c.args[arg] - skip; ; address += 8 {
		word := c.word(address)
		part, _, ended := bytes.Cut(word[skip:], []byte{0})
		text = append(text, part...)
		if ended {
			return string(text)
		}
		skip = 0
	}
}

// file returns the path of the descriptor in an argument, or "" if it is not open.
func (c call) file(arg int) string {
	link := fmt.Sprintf("/proc/%d/fd/%d", c.thread, int32(c.args[arg]))
	if int32(c.args[arg]) == unix.AT_FDCWD {
		link = fmt.Sprintf("/proc/%d/cwd", c.thread)
	}
	path, err := os.Readlink(link)
	if err != nil {
		return ""
	}
	return path
}

// pathAt returns the path that a directory descriptor and the name in the next argument lead to.
func (c call) pathAt(arg int) string {
	name := c.text(arg + 1)
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(c.file(arg), name)
}
