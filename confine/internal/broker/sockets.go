package broker

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Sizes and offsets in the kinds of struct sockaddr.
const (
	familySize     = 2 // every address begins with its family
	maxAddressSize = 128
	portOffset     = 2
	inet4IPOffset  = 4
	inet6IPOffset  = 8
	minInet6Size   = 24 // the scope id at its end is optional
)

func loopback4() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// takeSocket duplicates the descriptor that is the call's first argument.
func (b *Broker) takeSocket(r *request) (int, error) {
	const pidfdThread = unix.O_EXCL // PIDFD_THREAD
	pidfd, err := unix.PidfdOpen(int(r.tid), pidfdThread)
	if err != nil {
		return -1, err
	}
	defer unix.Close(pidfd)
	if err := b.checkStillWaiting(r); err != nil {
		return -1, err
	}
	return unix.PidfdGetfd(pidfd, r.intArg(0), 0)
}

// connect performs and answers a connect call. A blocking socket gets a
// goroutine, so that the sandbox's other calls do not wait for it.
func (b *Broker) connect(r *request) {
	address, err := r.readSocketAddress()
	if err != nil {
		b.answer(r, 0, err)
		return
	}
	fd, err := b.takeSocket(r)
	if err != nil {
		b.answer(r, 0, err)
		return
	}
	finish := func() {
		err := b.connectTo(r, fd, address)
		unix.Close(fd)
		b.answer(r, 0, err)
	}
	if isNonblocking(fd) {
		finish()
	} else {
		b.busy.Go(finish)
	}
}

// readSocketAddress copies the struct sockaddr of a connect call.
func (r *request) readSocketAddress() ([]byte, error) {
	size := r.intArg(2)
	if size < familySize || size > maxAddressSize {
		return nil, unix.EINVAL
	}
	address, err := r.readMemory(r.args[1], size)
	if err != nil {
		return nil, err
	}
	if len(address) < familySize { // the rest lies in an unmapped page
		return nil, unix.EFAULT
	}
	return address, nil
}

func isNonblocking(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	return err == nil && flags&unix.O_NONBLOCK != 0
}

func (b *Broker) connectTo(r *request, fd int, address []byte) error {
	family := binary.NativeEndian.Uint16(address)
	var ip netip.Addr
	switch {
	case family == unix.AF_UNIX && len(address) > familySize:
		return b.connectUnix(r, fd, address[familySize:])
	case family == unix.AF_INET && len(address) >= unix.SizeofSockaddrInet4:
		ip = netip.AddrFrom4([4]byte(address[inet4IPOffset:]))
	case family == unix.AF_INET6 && len(address) >= minInet6Size:
		ip = netip.AddrFrom16([16]byte(address[inet6IPOffset:])).Unmap()
	default:
		return unix.EAFNOSUPPORT
	}
	port := binary.BigEndian.Uint16(address[portOffset:])
	return b.connectTCP(fd, family, netip.AddrPortFrom(loopbackIfUnspecified(ip), port))
}

// loopbackIfUnspecified replaces 0.0.0.0 and ::, for which the kernel would pick
// an address. Picking it here makes the checked address the one that is dialled.
func loopbackIfUnspecified(ip netip.Addr) netip.Addr {
	switch {
	case !ip.IsUnspecified():
		return ip
	case ip.Is4():
		return loopback4()
	default:
		return netip.IPv6Loopback()
	}
}

// connectTCP connects to a granted port of the loopback or to the sandbox's own listener.
func (b *Broker) connectTCP(fd int, family uint16, target netip.AddrPort) error {
	protocol, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	if err != nil || protocol != unix.IPPROTO_TCP {
		return unix.ENETUNREACH
	}
	ip := target.Addr()
	port := int(target.Port())
	if !ip.IsLoopback() {
		b.config.Refused(target)
		return unix.ENETUNREACH
	}
	// A granted port is granted at ::1 and 127.0.0.1, not in the rest of 127.0.0.0/8.
	isLocalhost := ip.Is6() || ip == loopback4()
	granted := isLocalhost && slices.Contains(b.config.Ports, port)
	if !granted && !b.Owns(target) {
		return unix.ECONNREFUSED
	}
	if family == unix.AF_INET {
		return unix.Connect(fd, &unix.SockaddrInet4{Port: port, Addr: ip.As4()})
	}
	return unix.Connect(fd, &unix.SockaddrInet6{Port: port, Addr: ip.As16()})
}

// connectUnix connects to a unix socket of the sandbox's own.
func (b *Broker) connectUnix(r *request, fd int, name []byte) error {
	if name[0] == 0 {
		return b.connectAbstract(fd, "@"+string(name[1:]))
	}
	socket := callerPath{dirFD: unix.AT_FDCWD, name: cString(name)}
	return b.withFileBelow(r, b.config.SocketDirs, socket, func(path string) error {
		return unix.Connect(fd, &unix.SockaddrUnix{Name: path})
	})
}

func (b *Broker) connectAbstract(fd int, name string) error {
	b.mu.Lock()
	inode, own := b.abstractInodes[name]
	b.mu.Unlock()
	// Once the sandbox's socket has closed, a host process may take its name.
	if !own || !abstractSocketExists(inode) {
		return unix.ECONNREFUSED
	}
	return unix.Connect(fd, &unix.SockaddrUnix{Name: name})
}

func abstractSocketExists(inode uint64) bool {
	table, err := os.ReadFile("/proc/net/unix")
	return err == nil && strings.Contains(string(table), fmt.Sprintf(" %d @", inode))
}

// listen performs a listen call, and records the socket as the sandbox's own.
func (b *Broker) listen(r *request) error {
	fd, err := b.takeSocket(r)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	bound, err := unix.Getsockname(fd)
	if err != nil {
		return err
	}
	backlog := r.intArg(1)
	switch bound := bound.(type) {
	case *unix.SockaddrUnix:
		return b.listenUnix(fd, bound.Name, backlog)
	case *unix.SockaddrInet4:
		ip := netip.AddrFrom4(bound.Addr)
		return b.listenTCP(fd, netip.AddrPortFrom(ip, uint16(bound.Port)), backlog)
	case *unix.SockaddrInet6:
		ip := netip.AddrFrom16(bound.Addr).Unmap()
		return b.listenTCP(fd, netip.AddrPortFrom(ip, uint16(bound.Port)), backlog)
	default:
		return unix.EOPNOTSUPP
	}
}

func (b *Broker) listenTCP(fd int, bound netip.AddrPort, backlog int) error {
	reusePort, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT)
	if err != nil {
		return err
	}
	if reusePort != 0 && b.hostListensAt(bound) {
		return unix.EADDRINUSE // it would take a share of a host server's connections
	}
	if err := bindToLoopback(fd); err != nil {
		return err
	}
	cookie, err := unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_COOKIE)
	if err != nil {
		return err
	}
	b.mu.Lock()
	b.listenerCookies[cookie] = true
	b.mu.Unlock()
	return unix.Listen(fd, backlog)
}

// bindToLoopback keeps other machines from connecting, whatever address the socket has bound.
func bindToLoopback(fd int) error {
	// Setting the interface a second time needs a capability.
	index, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX)
	if err == nil && index == loopbackIndex {
		return nil
	}
	return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, loopbackIndex)
}

func (b *Broker) listenUnix(fd int, name string, backlog int) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if strings.HasPrefix(name, "@") {
		b.mu.Lock()
		b.abstractInodes[name] = stat.Ino
		b.mu.Unlock()
	}
	return unix.Listen(fd, backlog)
}
