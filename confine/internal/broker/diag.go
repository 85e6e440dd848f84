package broker

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// The loopback is the first interface of every network namespace.
const loopbackIndex = 1

// Owns reports whether a connection to address would reach the sandbox's own listener.
func (b *Broker) Owns(address netip.AddrPort) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	cookie, ok := b.listenerAt(address)
	return ok && b.cookies[cookie]
}

func (b *Broker) foreign(address netip.AddrPort) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	cookie, ok := b.listenerAt(address)
	return ok && !b.cookies[cookie]
}

// listenerAt asks sock_diag(7) which socket would accept a connection.
func (b *Broker) listenerAt(address netip.AddrPort) (cookie uint64, ok bool) {
	if b.diag == 0 {
		b.diag, _ = unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	}
	// A netlink header, then struct inet_diag_req_v2.
	var query [unix.NLMSG_HDRLEN + 56]byte
	native := binary.NativeEndian
	native.PutUint32(query[0:], uint32(len(query)))
	native.PutUint16(query[4:], unix.SOCK_DIAG_BY_FAMILY)
	native.PutUint16(query[6:], unix.NLM_F_REQUEST)
	body := query[unix.NLMSG_HDRLEN:]
	body[0], body[1] = unix.AF_INET6, unix.IPPROTO_TCP
	if address.Addr().Is4() {
		body[0] = unix.AF_INET
	}
	id := body[8:]
	binary.BigEndian.PutUint16(id, address.Port())
	copy(id[4:], address.Addr().AsSlice())
	native.PutUint32(id[36:], loopbackIndex)
	native.PutUint64(id[40:], ^uint64(0)) // any cookie
	if _, err := unix.Write(b.diag, query[:]); err != nil {
		return 0, false
	}
	// A netlink header, then struct inet_diag_msg.
	var reply [1024]byte
	const cookieOffset = unix.NLMSG_HDRLEN + 4 + 40
	n, err := unix.Read(b.diag, reply[:])
	if err != nil || n < cookieOffset+8 || native.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return 0, false
	}
	return native.Uint64(reply[cookieOffset:]), true
}
