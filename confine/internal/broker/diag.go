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
	cookie, found := b.listenerAt(address)
	return found && b.listenerCookies[cookie]
}

// hostListensAt reports whether a connection to address would reach a listener
// that is not the sandbox's.
func (b *Broker) hostListensAt(address netip.AddrPort) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	cookie, found := b.listenerAt(address)
	return found && !b.listenerCookies[cookie]
}

// listenerAt asks sock_diag(7) which socket would accept a connection. The
// cookie identifies a socket and is never reused. The caller holds b.mu.
func (b *Broker) listenerAt(address netip.AddrPort) (cookie uint64, found bool) {
	if b.diagSocket == 0 {
		fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
		if err != nil {
			fd = -1
		}
		b.diagSocket = fd
	}
	if _, err := unix.Write(b.diagSocket, diagQuery(address)); err != nil {
		return 0, false
	}
	var reply [1024]byte
	n, err := unix.Read(b.diagSocket, reply[:])
	if err != nil {
		return 0, false
	}
	return cookieInReply(reply[:n])
}

// Sizes and offsets in the structures of linux/netlink.h and linux/inet_diag.h.
const (
	headerType  = 4 // in nlmsghdr
	headerFlags = 6

	querySize     = 56 // inet_diag_req_v2
	queryFamily   = 0
	queryProtocol = 1
	querySocketID = 8

	replySocketID = 4 // in inet_diag_msg

	idPort      = 0 // in inet_diag_sockid
	idAddress   = 4
	idInterface = 36
	idCookie    = 40
	cookieSize  = 8
)

// diagQuery builds the request for the TCP socket at an address of the loopback.
func diagQuery(address netip.AddrPort) []byte {
	const anyCookie = ^uint64(0)
	native := binary.NativeEndian

	message := make([]byte, unix.NLMSG_HDRLEN+querySize)
	native.PutUint32(message, uint32(len(message)))
	native.PutUint16(message[headerType:], unix.SOCK_DIAG_BY_FAMILY)
	native.PutUint16(message[headerFlags:], unix.NLM_F_REQUEST)

	query := message[unix.NLMSG_HDRLEN:]
	query[queryFamily] = unix.AF_INET6
	if address.Addr().Is4() {
		query[queryFamily] = unix.AF_INET
	}
	query[queryProtocol] = unix.IPPROTO_TCP

	id := query[querySocketID:]
	binary.BigEndian.PutUint16(id[idPort:], address.Port())
	copy(id[idAddress:], address.Addr().AsSlice())
	native.PutUint32(id[idInterface:], loopbackIndex)
	native.PutUint64(id[idCookie:], anyCookie)
	return message
}

// cookieInReply returns the cookie of the socket that a reply describes. Where
// there is no such socket, the reply is an error message.
func cookieInReply(reply []byte) (cookie uint64, found bool) {
	const offset = unix.NLMSG_HDRLEN + replySocketID + idCookie
	native := binary.NativeEndian
	if len(reply) < offset+cookieSize || native.Uint16(reply[headerType:]) != unix.SOCK_DIAG_BY_FAMILY {
		return 0, false
	}
	return native.Uint64(reply[offset:]), true
}
