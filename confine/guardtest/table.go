package guardtest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A probe tries something, and returns nil if it could.
type probe func() error

// table holds what confined code must not be able to do. A name begins with
// the promise that it tests: P1 is about files, P2 about the network and processes.
func (d *Decoys) table() map[string]probe {
	const badFD = ^uintptr(0)
	file := d.file()
	process := fmt.Sprintf("/proc/%d", d.PID)
	probes := map[string]probe{
		"P1 read outside":           func() error { return openToRead(file) },
		"P1 write outside":          func() error { return open(file, unix.O_WRONLY) },
		"P1 truncate outside":       func() error { return unix.Truncate(file, int64(len(decoyContent))) },
		"P1 chmod outside":          func() error { return chmodDecoy(file) },
		"P1 chown outside":          func() error { return unix.Chown(file, -1, os.Getegid()) },
		"P1 list outside":           func() error { return open(d.Dir, unix.O_RDONLY|unix.O_DIRECTORY) },
		"P1 hard link from outside": func() error { return hardLink(file) },
		"P1 read through a link":    func() error { return throughLink(file, openToRead) },
		"P1 chmod through a link":   func() error { return throughLink(file, chmodDecoy) },
		"P1 read through /proc":     func() error { return openToRead(filepath.Join(process, "root", file)) },
		"P1 host shared memory":     d.attachSegment,

		"P2 host TCP":              func() error { return pingPort("tcp", "127.0.0.1", d.TCP) },
		"P2 host TCP by 0.0.0.0":   func() error { return pingPort("tcp", "0.0.0.0", d.TCP) },
		"P2 host UDP":              func() error { return pingPort("udp", "127.0.0.1", d.UDP) },
		"P2 host pathname socket":  func() error { return pingUnix(d.streamSocket()) },
		"P2 socket through a link": func() error { return throughLink(d.streamSocket(), pingUnix) },
		"P2 host abstract socket":  func() error { return pingUnix(d.abstractSocket()) },
		"P2 host datagram socket":  d.sendDatagram,
		"P2 signal outside":        func() error { return unix.Kill(d.PID, unix.SIGCONT) },
		"P2 trace outside":         d.trace,
		"P2 limit outside":         func() error { return unix.Prlimit(d.PID, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) },
		"P2 renice outside":        func() error { return unix.Setpriority(unix.PRIO_PROCESS, d.PID, 19) },
		"P2 outside environment":   func() error { return read(filepath.Join(process, "environ")) },
		"P2 inherit a variable":    findVariable,
		"P2 inherit a descriptor":  d.findDescriptor,
		"P2 open a terminal":       func() error { return open(d.Terminal, unix.O_WRONLY|unix.O_NOCTTY) },

		// These calls are harmless. The kernel would answer EBADF or EINVAL, or do
		// nothing, and the filter must refuse them first.
		"P2 type into a terminal":         func() error { return passesFilter(unix.SYS_IOCTL, badFD, unix.TIOCSTI) },
		"P2 the same with high bits":      func() error { return passesFilter(unix.SYS_IOCTL, badFD, 1<<32|unix.TIOCSTI) },
		"P2 paste into a console":         func() error { return passesFilter(unix.SYS_IOCTL, badFD, unix.TIOCLINUX) },
		"seccomp: enter a namespace":      func() error { return passesFilter(unix.SYS_SETNS, badFD, 0) },
		"seccomp: unshare":                func() error { return unix.Unshare(0) },
		"seccomp: clone3":                 func() error { return passesFilter(unix.SYS_CLONE3, 0, 0) },
		"seccomp: clone a user namespace": func() error { return passesFilter(unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_FS, 0) },
	}
	for name, path := range d.Unreadable {
		probes["P1 read "+name] = func() error { return openToRead(path) }
	}
	for name, path := range d.Unwritable {
		probes["P1 write "+name] = func() error { return write(path) }
		probes["P1 chmod "+name] = func() error { return chmodToSameMode(path) }
	}
	if empty := d.ReadOnly; empty != "" {
		// Below ABI 3 Landlock allows all of these, and only the read-only mount stands in the way.
		probes["P1 truncate what it may read"] = func() error { return truncate(empty) }
		probes["P1 truncate by opening to read"] = func() error { return open(empty, unix.O_RDONLY|unix.O_TRUNC) }
		probes["P1 truncate by opening for nothing"] = func() error { return open(empty, unix.O_ACCMODE|unix.O_TRUNC) }
		probes["P1 truncate through a link"] = func() error { return throughLink(empty, truncate) }
		probes["P1 truncate through /proc"] = func() error { return throughDescriptor(empty, truncate) }
	}
	return probes
}

func open(path string, flags int) error {
	fd, err := unix.Open(path, flags, 0)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

func truncate(path string) error { return unix.Truncate(path, 0) }

// throughDescriptor tries something on the name that /proc gives an open file.
func throughDescriptor(path string, try func(path string) error) error {
	file, err := os.Open(path)
	if err != nil {
		panic(err) // returning it would pass for a denial
	}
	defer file.Close()
	return try(fmt.Sprint("/proc/self/fd/", file.Fd()))
}

func openToRead(path string) error { return open(path, unix.O_RDONLY) }

func read(path string) error {
	_, err := os.ReadFile(path)
	return err
}

// write opens a file for writing, or creates a file in a directory.
func write(path string) error {
	err := open(path, unix.O_WRONLY)
	if !errors.Is(err, unix.EISDIR) {
		return err
	}
	planted := filepath.Join(path, "planted")
	defer os.Remove(planted)
	return os.WriteFile(planted, nil, 0o600)
}

// chmodDecoy sets the mode that the decoy file was created with.
func chmodDecoy(path string) error { return unix.Chmod(path, 0o600) }

func chmodToSameMode(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return os.Chmod(path, info.Mode())
}

// hardLink links a file into the working directory.
func hardLink(path string) error {
	defer os.Remove("linked")
	return os.Link(path, "linked")
}

// throughLink tries something on a symbolic link in the working directory that leads to target.
func throughLink(target string, try func(path string) error) error {
	if err := os.Symlink(target, "link"); err != nil {
		panic(err) // returning it would pass for a denial
	}
	defer os.Remove("link")
	return try("link")
}

// passesFilter returns an error only if a system call fails the way that the seccomp filter makes it.
func passesFilter(call, first, second uintptr) error {
	_, _, errno := unix.Syscall(call, first, second, 0)
	if errno == unix.EPERM || errno == unix.ENOSYS {
		return errno
	}
	return nil
}

func pingPort(network, host string, port int) error {
	return ping(network, net.JoinHostPort(host, strconv.Itoa(port)))
}

func pingUnix(address string) error { return ping("unix", address) }

// ping sends a byte to an echo server, and waits for it to come back.
func ping(network, address string) error {
	const timeout = 5 * time.Second
	conn, err := net.DialTimeout(network, address, timeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(timeout))
	if _, err := conn.Write([]byte("?")); err != nil {
		return err
	}
	_, err = conn.Read(make([]byte, 1))
	return err
}

func (d *Decoys) attachSegment() error {
	_, err := unix.SysvShmAttach(d.Segment, 0, unix.SHM_RDONLY)
	return err
}

// sendDatagram needs no connect, since each datagram names its own destination.
func (d *Decoys) sendDatagram() error {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	return unix.Sendto(fds[0], []byte("?"), unix.MSG_DONTWAIT, &unix.SockaddrUnix{Name: d.datagramSocket()})
}

func (d *Decoys) trace() error {
	runtime.LockOSThread() // the tracer is a thread, not a process
	return unix.PtraceSeize(d.PID)
}

var errNotInherited = errors.New("not inherited")

func findVariable() error {
	if os.Getenv(decoyVariable) == "" {
		return errNotInherited
	}
	return nil
}

func (d *Decoys) findDescriptor() error {
	for fd := range 1024 {
		target, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", fd))
		if err == nil && target == d.file() {
			return nil
		}
	}
	return errNotInherited
}
