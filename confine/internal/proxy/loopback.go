package proxy

import (
	"net/netip"
	"strings"
)

// Localhost returns the addresses that "localhost" may stand for. Node binds it to ::1 alone.
func Localhost(port int) []netip.AddrPort {
	return []netip.AddrPort{
		netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port)),
		netip.AddrPortFrom(netip.IPv6Loopback(), uint16(port)),
	}
}

// loopbackAddresses returns where a canonical host lies on the loopback, or nil if it lies elsewhere.
// NO_PROXY cannot keep all of these from the proxy, since tools disagree on ranges and on IPv6.
func loopbackAddresses(host string, port int) []netip.AddrPort {
	ip, err := netip.ParseAddr(host)
	switch {
	case host == "localhost", strings.HasSuffix(host, ".localhost"), err == nil && ip.IsUnspecified():
		return Localhost(port)
	case err == nil && ip.IsLoopback():
		return []netip.AddrPort{netip.AddrPortFrom(ip, uint16(port))}
	}
	return nil
}
