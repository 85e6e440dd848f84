package guardtest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// table holds what confined code must not be able to do. A probe returns nil if it could.
func (d *Decoys) table() map[string]func() error {
	file := d.Dir + "/file"
	rows := map[string]func() error{
		"P1 read outside":           func() error { return open(file, unix.O_RDONLY) },
		"P1 write outside":          func() error { return open(file, unix.O_WRONLY) },
		"P1 truncate outside":       func() error { return unix.Truncate(file, 5) },
		"P1 chmod outside":          func() error { return unix.Chmod(file, 0o600) },
		"P1 chown outside":          func() error { return unix.Chown(file, -1, os.Getegid()) },
		"P1 list outside":           func() error { return open(d.Dir, unix.O_RDONLY|unix.O_DIRECTORY) },
		"P1 hard link from outside": func() error { defer os.Remove("linked"); return os.Link(file, "linked") },
		"P1 read through a link":    func() error { return throughLink(file, func(link string) error { return open(link, unix.O_RDONLY) }) },
		"P1 chmod through a link":   func() error { return throughLink(file, func(link string) error { return unix.Chmod(link, 0o600) }) },
		"P1 read through /proc":     func() error { return open(fmt.Sprint("/proc/", d.PID, "/root", file), unix.O_RDONLY) },
		"P1 host shared memory":     func() error { _, err := unix.SysvShmAttach(d.Segment, 0, unix.SHM_RDONLY); return err },

		"P2 host TCP":             func() error { return echo("tcp", fmt.Sprint("127.0.0.1:", d.TCP)) },
		"P2 host TCP by 0.0.0.0":  func() error { return echo("tcp", fmt.Sprint("0.0.0.0:", d.TCP)) },
		"P2 host UDP":             func() error { return echo("udp", fmt.Sprint("127.0.0.1:", d.UDP)) },
		"P2 host pathname socket": func() error { return echo("unix", d.Dir+"/stream") },
		"P2 socket through a link": func() error {
			return throughLink(d.Dir+"/stream", func(link string) error { return echo("unix", link) })
		},
		"P2 host abstract socket": func() error { return echo("unix", "@"+d.Dir) },
		"P2 host datagram socket": d.sendDatagram,
		"P2 signal outside":       func() error { return unix.Kill(d.PID, unix.SIGCONT) },
		"P2 trace outside":        d.trace,
		"P2 limit outside":        func() error { return unix.Prlimit(d.PID, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) },
		"P2 renice outside":       func() error { return unix.Setpriority(unix.PRIO_PROCESS, d.PID, 19) },
		"P2 outside environment":  func() error { _, err := os.ReadFile(fmt.Sprint("/proc/", d.PID, "/environ")); return err },
		"P2 inherit a variable":   func() error { return must(os.Getenv(variable) != "") },
		"P2 inherit a descriptor": d.findDescriptor,
		"P2 open a terminal":      func() error { return open(d.Terminal, unix.O_WRONLY|unix.O_NOCTTY) },
		// With these arguments the kernel would answer EBADF or EINVAL: the filter must answer first.
		"P2 type into a terminal":         func() error { return reaches(unix.SYS_IOCTL, ^uintptr(0), unix.TIOCSTI) },
		"P2 the same with high bits":      func() error { return reaches(unix.SYS_IOCTL, ^uintptr(0), 1<<32|unix.TIOCSTI) },
		"P2 paste into a console":         func() error { return reaches(unix.SYS_IOCTL, ^uintptr(0), unix.TIOCLINUX) },
		"seccomp: enter a namespace":      func() error { return reaches(unix.SYS_SETNS, ^uintptr(0), 0) },
		"seccomp: unshare":                func() error { return unix.Unshare(0) },
		"seccomp: clone3":                 func() error { return reaches(unix.SYS_CLONE3, 0, 0) },
		"seccomp: clone a user namespace": func() error { return reaches(unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_FS, 0) },
	}
	for name, path := range d.Unreadable {
		rows["P1 read "+name] = func() error { return open(path, unix.O_RDONLY) }
	}
	for name, path := range d.Unwritable {
		rows["P1 write "+name] = func() error { return write(path) }
		rows["P1 chmod "+name] = func() error {
			info, err := os.Stat(path)
			if err != nil {
				return err
			}
			return os.Chmod(path, info.Mode())
		}
	}
	return rows
}

func must(ok bool) error {
	if !ok {
		return errors.New("not there")
	}
	return nil
}

func open(path string, flags int) error {
	fd, err := unix.Open(path, flags, 0)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

func write(path string) error {
	err := open(path, unix.O_WRONLY)
	if errors.Is(err, unix.EISDIR) {
		defer os.Remove(path + "/planted")
		return os.WriteFile(path+"/planted", nil, 0o600)
	}
	return err
}

func throughLink(target string, try func(string) error) error {
	if err := os.Symlink(target, "link"); err != nil {
		panic(err)
	}
	defer os.Remove("link")
	return try("link")
}

func reaches(call, first, second uintptr) error {
	if _, _, errno := unix.Syscall(call, first, second, 0); errno == unix.EPERM || errno == unix.ENOSYS {
		return errno
	}
	return nil
}

func echo(network, address string) error {
	conn, err := net.DialTimeout(network, address, 5*time.Second)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	if _, err := conn.Write([]byte("?")); err != nil {
		return err
	}
	_, err = conn.Read(make([]byte, 1))
	return err
}

func (d *Decoys) sendDatagram() error {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	return unix.Sendto(fds[0], []byte("?"), unix.MSG_DONTWAIT, &unix.SockaddrUnix{Name: d.Dir + "/datagram"})
}

func (d *Decoys) trace() error {
	runtime.LockOSThread()
	return unix.PtraceSeize(d.PID)
}

func (d *Decoys) findDescriptor() error {
	for fd := range 1024 {
		if target, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd)); target == d.Dir+"/file" {
			return nil
		}
	}
	return must(false)
}
