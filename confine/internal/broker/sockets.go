package broker

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// socket duplicates the descriptor that is the call's first argument.
func (b *Broker) socket(r *request) (int, error) {
	const pidfdThread = unix.O_EXCL
	pidfd, err := unix.PidfdOpen(int(r.tid), pidfdThread)
	if err != nil {
		return -1, err
	}
	defer unix.Close(pidfd)
	if err := b.waiting(r); err != nil {
		return -1, err
	}
	return unix.PidfdGetfd(pidfd, int(int32(r.args[0])), 0)
}

func (b *Broker) connect(r *request) {
	size := int(int32(r.args[2]))
	if size < 2 || size > 128 {
		b.answer(r, 0, unix.EINVAL)
		return
	}
	address, err := r.memory(r.args[1], size)
	fd := -1
	if err == nil {
		fd, err = b.socket(r)
	}
	if err != nil {
		b.answer(r, 0, err)
		return
	}
	finish := func() {
		err := b.connectTo(r, fd, address)
		unix.Close(fd)
		b.answer(r, 0, err)
	}
	if flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); flags&unix.O_NONBLOCK != 0 {
		finish()
	} else {
		b.busy.Go(finish)
	}
}

func (b *Broker) connectTo(r *request, fd int, raw []byte) error {
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_UNIX && len(raw) > 2:
		return b.connectUnix(r, fd, raw[2:])
	case family == unix.AF_INET && len(raw) >= unix.SizeofSockaddrInet4:
		to := &unix.SockaddrInet4{Port: int(binary.BigEndian.Uint16(raw[2:])), Addr: [4]byte(raw[4:])}
		return b.connectTCP(fd, netip.AddrFrom4(to.Addr), to.Port, to)
	case family == unix.AF_INET6 && len(raw) >= 24:
		to := &unix.SockaddrInet6{Port: int(binary.BigEndian.Uint16(raw[2:])), Addr: [16]byte(raw[8:])}
		return b.connectTCP(fd, netip.AddrFrom16(to.Addr).Unmap(), to.Port, to)
	}
	return unix.EAFNOSUPPORT
}

func (b *Broker) connectTCP(fd int, ip netip.Addr, port int, to unix.Sockaddr) error {
	if protocol, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL); protocol != unix.IPPROTO_TCP {
		return unix.ENETUNREACH
	}
	if ip.IsUnspecified() {
		// The kernel would pick the address; pick it here, so that the checked one is dialled.
		if ip.Is4() {
			ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		} else {
			ip = netip.IPv6Loopback()
		}
		if _, ok := to.(*unix.SockaddrInet4); ok {
			to = &unix.SockaddrInet4{Port: port, Addr: ip.As4()}
		} else {
			to = &unix.SockaddrInet6{Port: port, Addr: ip.As16()}
		}
	}
	target := netip.AddrPortFrom(ip, uint16(port))
	if !ip.IsLoopback() {
		b.Refused(target)
		return unix.ENETUNREACH
	}
	granted := slices.Contains(b.Ports, port) && (ip.Is6() || ip.As4() == [4]byte{127, 0, 0, 1})
	if !granted && !b.Owns(target) {
		return unix.ECONNREFUSED
	}
	return unix.Connect(fd, to)
}

func (b *Broker) connectUnix(r *request, fd int, name []byte) error {
	if name[0] == 0 {
		abstract := "@" + string(name[1:])
		b.mu.Lock()
		inode, ok := b.abstract[abstract]
		b.mu.Unlock()
		if !ok {
			return unix.ECONNREFUSED
		}
		// The name is free for anyone again once its socket has closed.
		if table, _ := os.ReadFile("/proc/net/unix"); !strings.Contains(string(table), fmt.Sprintf(" %d @", inode)) {
			return unix.ECONNREFUSED
		}
		return unix.Connect(fd, &unix.SockaddrUnix{Name: abstract})
	}
	name, _, _ = bytes.Cut(name, []byte{0})
	return b.within(r, b.Own, unix.AT_FDCWD, string(name), 0, func(path string) error {
		return unix.Connect(fd, &unix.SockaddrUnix{Name: path})
	})
}

func (b *Broker) listen(r *request) error {
	fd, err := b.socket(r)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	name, err := unix.Getsockname(fd)
	if err != nil {
		return err
	}
	var bound netip.AddrPort
	switch name := name.(type) {
	case *unix.SockaddrUnix:
		return b.listenUnix(fd, name.Name, int(int32(r.args[1])))
	case *unix.SockaddrInet4:
		bound = netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port))
	case *unix.SockaddrInet6:
		bound = netip.AddrPortFrom(netip.AddrFrom16(name.Addr).Unmap(), uint16(name.Port))
	default:
		return unix.EOPNOTSUPP
	}
	if shared, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT); shared != 0 && b.foreign(bound) {
		return unix.EADDRINUSE // it would take a share of a host server's connections
	}
	// Whatever address it bound, no other machine may connect.
	if device, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX); device != loopbackIndex {
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, loopbackIndex); err != nil {
			return err
		}
	}
	cookie, err := unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_COOKIE)
	if err != nil {
		return err
	}
	b.mu.Lock()
	b.cookies[cookie] = true
	b.mu.Unlock()
	return unix.Listen(fd, int(int32(r.args[1])))
}

func (b *Broker) listenUnix(fd int, name string, backlog int) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if strings.HasPrefix(name, "@") {
		b.mu.Lock()
		b.abstract[name] = stat.Ino
		b.mu.Unlock()
	}
	return unix.Listen(fd, backlog)
}
