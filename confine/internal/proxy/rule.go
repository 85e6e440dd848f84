package proxy

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Rule is one network grant.
type Rule struct {
	host  string // a name, an address, "*.suffix" or "*"
	ports []int
}

// ParseRule reads HOST or HOST:PORT. A bare host means ports 443 and 80.
func ParseRule(text string) (Rule, error) {
	r := Rule{host: text, ports: []int{443, 80}}
	if host, port, err := net.SplitHostPort(text); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return r, errors.New("write a host or HOST:PORT, with no scheme or path, and a port from 1 to 65535")
		}
		r = Rule{host, []int{int(number)}}
	}
	r.host = canonical(r.host)
	if _, err := netip.ParseAddr(r.host); err != nil && r.host != "*" && !isName(strings.TrimPrefix(r.host, "*.")) {
		return r, errors.New("write a host such as pkgs.example.com, *.example.org or localhost:5432")
	}
	return r, nil
}

// LocalPorts returns the ports if the rule names the host's own loopback.
func (r Rule) LocalPorts() []int {
	if r.host == "localhost" || r.host == "127.0.0.1" || r.host == "::1" {
		return r.ports
	}
	return nil
}

func (r Rule) names(host string, port int) bool {
	return r.host == host && slices.Contains(r.ports, port)
}

func (r Rule) covers(host string, port int) bool {
	suffix, wild := strings.CutPrefix(r.host, "*")
	return r.names(host, port) || wild && strings.HasSuffix(host, suffix) && slices.Contains(r.ports, port)
}

func canonical(host string) string {
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return ip.Unmap().WithZone("").String()
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func isName(host string) bool {
	foreign := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_' }
	for label := range strings.SplitSeq(host, ".") {
		if label == "" || label[0] == '-' || strings.ContainsFunc(label, foreign) {
			return false
		}
	}
	return len(host) <= 253
}

// public reports whether an address lies beyond this machine and its networks.
func public(ip netip.Addr) bool {
	ip = ip.Unmap()
	if b := ip.As16(); netip.MustParsePrefix("64:ff9b::/96").Contains(ip) {
		ip = netip.AddrFrom4([4]byte(b[12:]))
	}
	reserved := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(ip) }
	return ip.IsGlobalUnicast() && !ip.IsPrivate() &&
		!slices.ContainsFunc([]string{"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "240.0.0.0/4", "::/96", "fec0::/10", "64:ff9b:1::/48"}, reserved)
}
